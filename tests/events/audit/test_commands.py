"""The audit commands, on the log of format 1."""

import csv
import hashlib
import json
import sqlite3
from contextlib import closing

import pytest
from lxml import html

from events.audit.coverage import Coverage
from events.audit.history import History, Period
from events.store.reader import read_log
from heartbeat.operations.audit import TYPES
from tests.events.audit.helpers import audit, command
from tests.events.upgrade import released
from tests.rig import DUMPS, reminder


@pytest.fixture
def ask(tmp_path):
    released.every_event(tmp_path)

    def ask(*words):
        done = command(tmp_path, *words)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout) if "--json" in words else done.stdout

    return ask


def test_the_log_of_format_1_holds_every_event_and_can_be_checked_from_its_lines(ask):
    head, types = bytes(32), set()
    for line in ask("events").split("\n")[:-1]:
        event = json.loads(line)
        head = hashlib.sha256(head + b"{" + line[line.index('"type"') :].encode()).digest()
        assert head.hex() == event["hash"]
        types.add(event["type"])
    assert types == set(released.tags())
    assert f"Head: {head.hex()}" in ask("verify", "--head", head.hex())


def test_every_type_of_event_is_documented():
    page = (released.FOLDER.parents[3] / "docs" / "log.md").read_text(encoding="utf-8")
    assert [name for name in TYPES if f"| `{name}` |" not in page] == []


def test_replay_shows_the_watchlist_and_status_as_they_were(ask):
    early = ask("replay", "--at", "3 March 2026 09:02", "--json")
    assert [task["id"] for task in early["tasks"]] == ["dumps", "reminder"]
    assert early["status"]["state"] == "active"
    assert "stopped" in ask("replay", "--at", "3 March 2026 10:30")


def test_the_timeline_of_a_task_holds_what_bears_on_it_and_no_other_task(ask):
    text = ask("replay", "dumps", "--from", "3 March 2026")
    for part in ("a cooldown held 1", "cooldownMinutes 20 -> 0", "auto-paused", "had crashed"):
        assert part in text
    entries = ask("replay", "dumps", "--json")
    assert {entry["taskId"] for entry in entries} == {"dumps", None}


def test_why_and_what_if_read_as_text(ask):
    assert ": cooldown\n" in ask("why", "dumps", "--at", "2026-03-03T08:12Z")
    assert "would have raised 1 alert" in ask("replay", "--set", "cooldownMinutes=600", "dumps")


def test_alerts_are_filtered(ask):
    def titles(*words):
        return [alert["title"] for alert in ask("alerts", "--json", *words)]

    assert titles("--task", "dumps", "--text", "time_out") == ["1 new dump found"]
    assert titles("--on", "DEV", "--kind", "recovery") == ["DEV100 can be checked again"]
    assert titles("--from", "2026-03-03 09:05", "--to", "2026-03-03 09:05") == [
        "Reminder: Call Basis"
    ]
    assert titles("--limit", "2") == titles()[-2:]


def test_coverage_tells_checked_from_silenced_blind_paused_and_down(tmp_path):
    with read_log(released.every_event(tmp_path)) as reader:
        period = Period(released.BEGINS, released.BEGINS + 6300)
        strip = Coverage(History(reader), period).strips["dev100"]
    assert [(s.kind, round((s.end - s.start) / 60)) for s in strip.stretches] == [
        ("checked", 20),
        ("silenced", 10),
        ("checked", 5),
        ("blind", 30),
        ("checked", 5),
        ("paused", 5),
        ("checked", 5),
        ("down", 25),
    ]


async def test_text_stays_text_in_a_spreadsheet_and_in_the_report(rig, tmp_path):
    words = '<script>alert("x")</script> \x1b[2J ü'
    await rig.start(reminder("2027-03-26T14:00:00Z", id="=1+1", description=words))
    for name in ("out.csv", "out.html"):
        assert command(tmp_path, "alerts", "-o", tmp_path / name).returncode == 0
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["taskId"], row["title"][-1]) == ("'=1+1", "ü")
    page = html.parse(tmp_path / "out.html").getroot()
    assert page.xpath("//script | //link | //*[@src or @href]") == []
    assert '<script>alert("x")</script>' in page.text_content()
    assert "\x1b" not in row["title"] + page.text_content()


async def test_the_raw_log_is_paged(rig):
    await rig.start(DUMPS)
    await rig.beat(3)
    first = await rig.call("events", limit=5)
    assert first + audit(rig, "events", after=first[-1]["position"]) == audit(rig, "events")
    assert [event["type"] for event in audit(rig, "events", type="task-added")] == ["task-added"]


def test_with_no_log_the_history_is_empty_and_nothing_is_created(tmp_path):
    assert command(tmp_path, "alerts", "--json").stdout == "[]\n"
    assert command(tmp_path, "events").stdout == ""
    assert "no-such-task" in command(tmp_path, "why", "dumps").stdout
    assert command(tmp_path, "archive", "--before", "today").returncode == 1
    assert list(tmp_path.iterdir()) == []


def test_a_copy_is_read_with_log_and_a_newer_format_is_refused_untouched(ask, tmp_path):
    copy = tmp_path / "copy.db"
    head = ask("backup", copy, "--json")["head"]
    assert ask("verify", "--log", copy, "--json")["head"] == head
    with closing(sqlite3.connect(copy)) as db:
        db.execute("PRAGMA user_version = 3")
    before = copy.read_bytes()
    done = command(tmp_path, "alerts", "--log", copy)
    assert (done.returncode, "has format 3" in done.stderr) == (1, True)
    assert copy.read_bytes() == before
