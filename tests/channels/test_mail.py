"""Mail through a server with TLS and a logon. Each recipient has its own delivery."""

import asyncio

import pytest

from events.model import types as e
from tests.channels.alerts import send
from tests.fakes.mail import PASSWORD, MailServer
from tests.rig import DUMPS

GOOD, BAD = "basis@example.com", "typo@example.com"
NO_SUCH_USER = "550 5.1.1 No such user here"
FOUND = "DEV100: 1 new dump found"


@pytest.fixture
async def server(authority):
    async with MailServer(authority.serving("127.0.0.1")) as server:
        yield server


async def mail_to(rig, server, to, pace="false"):
    table = f'[channels.mail]\ntype = "apprise"\nurl = "{server.address(to)}"\npace = {pace}'
    rig.configure(tables=table)
    await (rig.reload() if rig.service else rig.start(DUMPS))


async def a_dump_and(rig, seconds):
    rig.sap.add_dumps()
    await rig.call("trigger")
    await rig.wait(seconds, step=60)


@pytest.mark.parametrize("mode", ["starttls", "ssl"])
async def test_a_mail_goes_over_tls_after_a_logon(authority, mode):
    async with MailServer(authority.serving("127.0.0.1"), mode) as server:
        assert (await send("apprise", server.address(GOOD))).outcome == "delivered"
    [(recipient, mail)] = server.mails
    assert (recipient, mail["Importance"]) == (GOOD, "high")


async def test_a_wrong_password_and_an_unknown_authority_are_named(server, monkeypatch):
    attempt = await send("apprise", server.address(GOOD, password="SECRET-wrong"))
    assert attempt.outcome == "failed" and 'refused the logon: "535' in attempt.detail
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "not trusted" in (await send("apprise", server.address(GOOD))).detail


async def test_one_on_copy_gets_one_mail_however_many_are_sent(server):
    await send("apprise", server.address(f"{GOOD},b@example.com&cc=boss@example.com"))
    assert sorted(to for to, _ in server.mails) == ["b@example.com", GOOD, "boss@example.com"]


@pytest.mark.parametrize(
    ("answer", "outcome"), [("552 Too big", "refused"), ("451 Later", "failed")]
)
async def test_the_servers_answer_to_the_message_is_quoted(server, answer, outcome):
    server.data_answer = f"{answer} for {PASSWORD}"
    attempt = await send("apprise", server.address(GOOD))
    assert attempt.outcome == outcome and f'"{answer} for …"' in attempt.detail


@pytest.mark.parametrize("to", [f"{GOOD},{BAD}", f"{BAD},{GOOD}", f"{GOOD}&cc={BAD}"])
async def test_a_bad_address_is_one_problem_and_the_other_gets_each_alert_once(rig, server, to):
    server.answers[BAD] = NO_SUCH_USER
    await mail_to(rig, server, to)
    await a_dump_and(rig, 1800)
    await rig.restart()
    await a_dump_and(rig, 0)
    title = f"Alerts do not reach {BAD} on channel mail"
    assert server.subjects(GOOD) == [FOUND, title, FOUND]
    [problem] = [alert for alert in rig.alerts() if alert["kind"] == "problem"]
    assert NO_SUCH_USER in problem["body"]
    assert len([tried for tried in rig.events(e.DeliveryTried) if tried.channel == "mail"]) < 40


@pytest.mark.parametrize("mended", [f"{GOOD},right@example.com", GOOD])
async def test_a_corrected_address_gets_what_was_owed_and_the_others_nothing_again(
    rig, server, mended
):
    server.answers[BAD] = NO_SUCH_USER
    await mail_to(rig, server, f"{GOOD},{BAD}")
    await a_dump_and(rig, 120)
    await mail_to(rig, server, mended)
    assert server.subjects(GOOD).count(FOUND) == 1
    assert server.subjects("right@example.com").count(FOUND) == (mended != GOOD)
    assert rig.titles()[-1] == f"Nothing more is owed to {BAD} on channel mail"
    assert (rig.state.pending, rig.state.health) == ({}, {})


async def test_one_that_is_told_to_come_back_later_gets_all_beside_one_that_never_will(rig, server):
    server.answers = {BAD: NO_SUCH_USER}
    await mail_to(rig, server, f"{GOOD},{BAD},slow@example.com")
    await a_dump_and(rig, 0)
    server.answers["slow@example.com"] = "450 Greylisted"
    for _ in range(3):
        await a_dump_and(rig, 0)
    del server.answers["slow@example.com"]
    await rig.wait(900)
    assert (
        server.subjects("slow@example.com").count(FOUND) == server.subjects(GOOD).count(FOUND) == 4
    )
    assert [alert["kind"] for alert in rig.alerts()].count("problem") == 1


async def test_a_change_of_recipient_is_in_the_audit_without_the_password(rig, server):
    await mail_to(rig, server, GOOD)
    await mail_to(rig, server, "other@example.com")
    changes = [
        row["text"] for row in (await rig.call("timeline")) if row["type"] == "settings-changed"
    ]
    assert f"mail to {GOOD}" in changes[-1] and "mail to other@example.com" in changes[-1]
    assert PASSWORD not in str(await rig.call("events"))


@pytest.mark.parametrize("to", [f"{GOOD},oncall", f"{GOOD}&cc=oncall", f"{GOOD}&bcc=oncall"])
async def test_what_is_no_mail_address_is_named_and_holds_up_nobody(rig, server, to):
    await mail_to(rig, server, to)
    await a_dump_and(rig, 600)
    assert server.subjects(GOOD) == [FOUND, "Alerts do not reach oncall on channel mail"]
    assert '"oncall" is no mail address' in str(await rig.call("doctor")).replace("\\", "")


async def test_one_whose_filter_refuses_the_text_gets_a_plainer_one(rig, server):
    async def filter(envelope):
        is_caught = envelope.rcpt_tos == [BAD] and b"ZERODIVIDE" in envelope.content
        return "554 Content rejected" if is_caught else None

    server.on_data = filter
    await mail_to(rig, server, f"{GOOD},{BAD}")
    await a_dump_and(rig, 3600)
    assert server.subjects(GOOD).count(FOUND) == server.subjects(BAD).count(FOUND) == 1


async def test_an_attempt_that_runs_out_of_time_says_whom_it_has_reached(server):
    never = asyncio.Event()

    async def hang_after_one(envelope):
        if server.mails:
            await never.wait()

    server.on_data = hang_after_one
    attempt = await send("apprise", server.address(f"{GOOD},{BAD}"), timeout=3)
    assert (attempt.outcome, attempt.reached) == ("partial", (server.mails[0][0],))
    never.set()


async def test_when_paced_a_recipient_that_returns_gets_all_that_it_missed_as_one_mail(rig, server):
    server.answers[BAD] = "450 Mailbox full"
    await mail_to(rig, server, f"{GOOD},{BAD}", pace="true")
    for program in ("ZA", "ZB", "ZC"):
        rig.sap.add_dumps(program=program)
        await rig.call("trigger")
    del server.answers[BAD]
    await rig.wait(600, step=60)
    assert server.subjects(GOOD) == [FOUND] * 3
    assert (server.subjects(BAD), rig.state.pending) == ([f"{FOUND} (+2 more)"], {})
