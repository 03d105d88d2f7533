import io
import sys

import pytest

from heartbeat.channels.console import Console, render
from heartbeat.channels.desktop import Desktop, has_desktop
from tests.channels.alerts import alert


def test_an_alert_is_printed_as_a_headline_and_an_indented_body():
    assert render(alert()).splitlines() == [
        "2027-03-26 14:00:00 UTC [high] DEV100: 2 new dumps found",
        "    DEV100: Dumps",
        "    - TIME_OUT in ZREPORT_1",
    ]
    assert "[reminder]" in render(alert(kind="reminder"))


def test_no_text_can_steer_the_terminal_or_pass_for_another_alert():
    text = "a\x1b[2J\x9b1m\x07\rb\u202e\nc"
    lines = render(alert(title=text, body=text)).split("\n")
    assert all(line.isprintable() for line in lines)
    assert all(line.startswith("    ") for line in lines[1:])


async def test_the_console_survives_a_windows_code_page():
    stream = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    assert (await Console(stream).send(alert(title="Größe 日本"))).outcome == "delivered"
    assert "Größe ??" in stream.buffer.getvalue().decode("cp1252")


async def test_a_closed_stream_fails_the_attempt():
    stream = io.StringIO()
    stream.close()
    assert (await Console(stream).send(alert())).outcome == "failed"


@pytest.fixture
def notify_send(tmp_path, monkeypatch):
    if sys.platform != "linux":
        pytest.skip("the stand-in for notify-send is for Linux")
    program = tmp_path / "notify-send"
    program.write_text('#!/bin/sh\nprintf "%s\\n" "$@" > "$0.out"\nexit ${EXIT_CODE:-0}\n')
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("DISPLAY", ":0")
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    return tmp_path / "notify-send.out"


async def test_a_pop_up_takes_text_as_neither_options_nor_tags(notify_send):
    message = alert(title="--help", connection=None, body="<b>\\074")
    assert (await Desktop().send(message)).outcome == "delivered"
    assert notify_send.read_text().splitlines()[-3:] == ["--", "--help", "&lt;b&gt;\\\\074"]


async def test_a_pop_up_that_was_not_shown_is_a_failure(notify_send, monkeypatch):
    monkeypatch.setenv("EXIT_CODE", "1")
    assert (await Desktop().send(alert())).outcome == "failed"


async def test_without_a_desktop_the_pop_up_is_skipped(notify_send, monkeypatch):
    monkeypatch.delenv("DISPLAY")
    assert not has_desktop()
    assert (await Desktop().send(alert())).outcome == "skipped"
