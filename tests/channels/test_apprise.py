import asyncio
import email
import email.policy
import json
import socket
import subprocess
import sys
import threading

import pytest
from aiosmtpd.smtp import SMTP

from events.model.alert import Attempt
from heartbeat.channels.blocking import BlockingChannel
from heartbeat.channels.markup import inert
from tests.channels.alerts import alert, channel, send

MARKUP = "<!channel> <at>Bob</at> @everyone [pay](http://x) **bold** _it_ `code` &lt;b&gt;"


class Mailbox(list):
    async def handle_DATA(self, server, session, envelope):
        self.append(envelope)
        return "250 OK"

    def mail(self):
        [envelope] = self
        return email.message_from_bytes(envelope.content, policy=email.policy.default)


@pytest.fixture
async def mailbox():
    box, loop = Mailbox(), asyncio.get_running_loop()
    server = await loop.create_server(lambda: SMTP(box, hostname="test"), "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    box.url = f"mailto://127.0.0.1:{port}?from=heartbeat@example.com&to=ops@example.com"
    yield box
    server.close()


def as_json(hook):
    return hook.url.replace("http", "json")


async def test_a_mail_arrives_as_plain_text_with_the_headline_as_its_subject(mailbox):
    body = f"Größe überschritten\n{MARKUP}"
    assert (await send("apprise", mailbox.url, alert(body=body))).outcome == "delivered"
    assert mailbox[0].rcpt_tos == ["ops@example.com"]
    assert mailbox.mail()["Subject"] == "DEV100: 2 new dumps found"
    assert mailbox.mail().get_content_type() == "text/plain"
    assert mailbox.mail().get_content().splitlines() == body.splitlines()


async def test_an_html_mail_shows_tags_as_text(mailbox):
    await send("apprise", mailbox.url + "&format=html", alert(body="<b>x</b>"))
    assert "&lt;b&gt;x" in mailbox.mail().get_body(["html"]).get_content()


@pytest.mark.parametrize("title", ["x\r\nBcc: a@example.com", "=?utf-8?q?x=0D=0ABcc:_a?="])
async def test_a_title_cannot_add_a_mail_header(mailbox, title):
    await send("apprise", mailbox.url, alert(title=title))
    assert mailbox[0].rcpt_tos == ["ops@example.com"]
    assert "Bcc" not in mailbox.mail()
    assert "\n" not in mailbox.mail()["Subject"]


@pytest.mark.parametrize(
    "address",
    ["json://{}/", "json://{}/?format=markdown", "mmost://{}/token", "ntfy://{}/ops?mode=private"],
)
async def test_neither_title_nor_body_can_carry_markup_or_a_mention(hook, address):
    url = address.format(hook.url.split("/")[2])
    attempt = await send("apprise", url, alert(title=MARKUP, body=MARKUP))
    sent = json.dumps(hook.received, ensure_ascii=False)
    assert attempt.outcome == "delivered"
    assert sent.count("everyone") == 2
    for acting in ("<!", "<at", "@everyone", "](", "**", "_it_", "`", "&lt;", "github"):
        assert acting not in sent


def test_ordinary_sap_text_is_left_as_it_is():
    text = "DEV100: Dumps\n- TIME_OUT in /BIC/Z_LOAD=====CP (a < b, c <> d) R&D [x] #4"
    assert inert(text) == text


@pytest.mark.parametrize(
    ("status", "outcome"), [(400, "refused"), (401, "failed"), (503, "failed")]
)
async def test_a_status_means_what_it_does_for_a_webhook(hook, status, outcome):
    hook.status = status
    attempt = await send("apprise", as_json(hook))
    assert (attempt.outcome, len(hook.attempts)) == (outcome, 1)
    assert str(status) in attempt.detail


async def test_a_redirect_is_not_followed(hook):
    hook.script, hook.headers = [307], {"Location": hook.url}
    assert (await send("apprise", as_json(hook))).outcome == "failed"
    assert len(hook.attempts) == 1


async def test_priority_and_kind_set_the_severity(hook):
    for changes in ({}, {"priority": "medium"}, {"kind": "recovery"}, {"kind": "reminder"}):
        await send("apprise", as_json(hook), alert(**changes))
    assert [sent["type"] for sent in hook.received] == ["failure", "warning", "success", "info"]


async def test_a_body_too_long_for_the_service_is_cut_to_fit(hook):
    await send("apprise", as_json(hook), alert(body="word " * 20_000))
    assert 0 < len(hook.received[0]["message"]) <= 32_768


async def test_two_addresses_in_one_channel_are_refused_with_the_remedy(hook):
    attempt = await send("apprise", f"{as_json(hook)}, {as_json(hook)}")
    assert "channel of its own" in attempt.detail


async def test_a_send_that_outlives_its_attempt_is_neither_repeated_nor_joined_by_others():
    release, sent = threading.Event(), []

    def deliver(sending):
        release.wait()
        sent.append(sending.alert.id)
        return Attempt("delivered")

    slow = BlockingChannel(deliver, 0.02)
    for id in ("a1", "a1", "a2"):
        assert (await slow.send(alert(id=id))).outcome == "failed"
    release.set()
    for id in ("a1", "a2"):
        while (await slow.send(alert(id=id))).outcome != "delivered":
            pass
    assert sent == ["a1", "a2"]


def test_a_blocked_send_does_not_hold_up_the_exit():
    code = (
        "import asyncio, sys; from tests.channels.alerts import send\n"
        "async def main():\n"
        "    sending = asyncio.create_task(send('apprise', sys.argv[1]))\n"
        "    await asyncio.to_thread(input)\n"
        "asyncio.run(main())"
    )
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(60)
        url = f"json://127.0.0.1:{mute.getsockname()[1]}/?rto=3600"
        with subprocess.Popen([sys.executable, "-c", code, url], stdin=subprocess.PIPE) as process:
            try:
                with mute.accept()[0]:
                    process.communicate(b"\n", timeout=60)
            finally:
                process.kill()
    assert process.returncode == 0


def as_ntfy(hook, topics="ops", options=""):
    return f"ntfy://{hook.url.split('/')[2]}/{topics}?mode=private{options}"


async def test_retry_after_and_the_receivers_reason_come_through(hook):
    hook.status, hook.headers, hook.text = 429, {"Retry-After": "30"}, '{"error": "Slow down"}'
    attempt = await send("apprise", as_ntfy(hook))
    assert (attempt.retry_after, attempt.detail) == (
        30,
        'The receiver answered HTTP 429: "Slow down"',
    )


async def test_priority_is_mapped_unless_the_address_sets_one(hook):
    for priority in ("high", "medium", "low"):
        await send("apprise", as_ntfy(hook), alert(priority=priority))
    await send("apprise", as_ntfy(hook, options="&priority=max"), alert(priority="low"))
    sent = [attempt.headers.get("X-Priority") for attempt in hook.attempts]
    assert sent == ["high", None, "low", "max"]


async def test_of_two_topics_only_the_one_that_failed_is_sent_it_again(hook):
    hook.script = [200, 403]
    opened = channel("apprise", as_ntfy(hook, "SECRETone/SECRETtwo"))
    first = await opened.send(alert())
    assert (first.outcome, first.missed[0].lasting) == ("partial", True)
    assert "SECRET" not in repr(first)
    assert (await opened.send(alert(), first.reached)).outcome == "delivered"
    assert sorted(sent["topic"] for sent in hook.received) == ["SECRETone", "SECRETtwo"]


async def test_a_service_with_a_limit_gets_whole_lines(hook):
    lines = [f"- {n} {'word ' * 200}end" for n in range(50)]
    await send("apprise", as_json(hook), alert(body="\n".join(lines)))
    *shown, more = hook.received[0]["message"].splitlines()
    assert (shown, more) == (lines[: len(shown)], f"- and {50 - len(shown)} more")


async def test_a_message_that_the_address_has_split_arrives_in_full(hook):
    await send("apprise", as_ntfy(hook, options="&overflow=split"), alert(body="word " * 5000))
    assert sum(sent["message"].count("word") for sent in hook.received) == 5000


async def test_a_sign_on_page_is_no_delivery_but_for_a_receiver_of_ones_own(hook):
    hook.text = "<!DOCTYPE html><html>Sign in</html>"
    attempt = await send("apprise", as_ntfy(hook))
    assert attempt.outcome == "failed" and "Sign in" in attempt.detail
    assert (await send("apprise", as_json(hook))).outcome == "delivered"


async def test_a_slow_receiver_has_all_of_the_channels_timeout(hook):
    hook.answering.clear()
    asyncio.get_running_loop().call_later(0.3, hook.answering.set)
    assert (await send("apprise", f"{as_json(hook)}?rto=0.01", timeout=30)).outcome == "delivered"


def test_an_address_still_leads_to_its_page_and_holds_no_markup():
    address = "https://wiki.example/_layouts/~basis/run_book?x=1&y=2"
    assert inert(f"Runbook: {address}") == (
        "Runbook: https://wiki.example/%5Flayouts/%7Ebasis/run_book?x=1&y=2"
    )
