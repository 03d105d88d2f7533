"""The address that a chat hands out works as it is."""

import json

import pytest

from heartbeat.channels.fitting import fitted
from tests.channels.alerts import alert, send
from tests.channels.test_apprise import MARKUP
from tests.fakes.chats import ADDRESSES, OTHER_FORMS

each_service = pytest.mark.parametrize("address", ADDRESSES.values(), ids=list(ADDRESSES))


def jobs(count, length=0):
    name = "ZBILLING_RUN_NORTH_EUROPE" + "X" * length
    return [
        f"- {name}_{n} aborted at 2027-03-26 15:04 UTC+1, scheduled by BATCH" for n in range(count)
    ]


@pytest.mark.parametrize("type", ["webhook", "apprise"])
@pytest.mark.parametrize("address", [*ADDRESSES.values(), *OTHER_FORMS])
async def test_a_pasted_address_gets_a_readable_message(chats, address, type):
    assert (await send(type, f" {address}\n")).outcome == "delivered"
    [shown] = chats.shown
    lines = shown.replace("*", "").splitlines()
    assert lines == ["DEV100: 2 new dumps found", "DEV100: Dumps", "- TIME_OUT in ZREPORT_1"]
    assert chats.targets[0].startswith("/" + address.split("/", 3)[3])


@each_service
async def test_ten_failed_jobs_arrive_whole(chats, address):
    await send("webhook", address, alert(body="\n".join(jobs(10, length=50))))
    assert chats.shown[0].splitlines()[1:] == jobs(10, length=50)


async def test_teams_under_the_address_of_apprise_gets_them_whole_too(chats):
    address = "workflows://prod-1.westeurope.logic.azure.com:443/0a/SECRET"
    await send("apprise", address, alert(body="\n".join(jobs(10, length=50))))
    assert chats.shown[0].replace("\\", "").splitlines()[1:] == jobs(10, length=50)


@each_service
async def test_past_a_real_limit_whole_lines_go_and_the_rest_is_counted(chats, address):
    lines = jobs(200, length=300)
    body = "\n".join([*lines, "- and 7 more", "Note: instructions not applied."])
    assert (await send("webhook", address, alert(body=body))).outcome == "delivered"
    _, *shown, more, note = chats.shown[0].splitlines()
    assert shown == lines[: len(shown)] and shown
    assert (more, note) == (f"- and {207 - len(shown)} more", "Note: instructions not applied.")


@pytest.mark.parametrize(
    ("body", "limit", "expected"),
    [
        ("Head\n- 5 x A\n- 30 x B\n- 2 x C\nNote", 32, "Head\n- 5 x A\n- and 32 more\nNote"),
        ("Head\n- one thing\nA long note at the end", 20, "Head\n- and 1 more"),
        ("One line of many words", 15, "One line of …"),
        ("Word", 1, "…"),
    ],
)
def test_a_body_is_never_cut_inside_a_word(body, limit, expected):
    assert fitted(body, lambda text: len(text) <= limit) == expected


@each_service
async def test_text_from_sap_mentions_nobody(chats, address):
    await send("webhook", address, alert(title=MARKUP, body=MARKUP))
    for acting in ("<!", "<at", "@everyone", "](", "**bold", "_it_", "`"):
        assert acting not in chats.shown[0]


@pytest.mark.parametrize(
    ("address", "status", "said", "outcome", "quoted"),
    [
        (ADDRESSES["Slack"], 410, "channel_is_archived", "failed", "channel_is_archived"),
        (ADDRESSES["Slack"], 400, "invalid_payload", "refused", "invalid_payload"),
        (ADDRESSES["Slack"], 200, '{"ok":false,"error":"invalid_auth"}', "failed", "invalid_auth"),
        (OTHER_FORMS[2], 200, "Delivery failed with HTTP error 429", "failed", "error 429"),
        (ADDRESSES["Google Chat"], 200, "<html><p>Sign in</p></html>", "failed", '"Sign in"'),
        (OTHER_FORMS[2], 200, '{"error": {"message": "Off"}}', "failed", "Off"),
        (ADDRESSES["Google Chat"], 200, "Blocked by policy", "failed", "Blocked by policy"),
        (ADDRESSES["Discord"], 200, "Blocked by policy", "failed", "Blocked by policy"),
        (ADDRESSES["Discord"], 403, "<html>Attack detected</html>", "refused", "Attack detected"),
        (ADDRESSES["Discord"], 404, '{"message": "Unknown Webhook"}', "failed", "Unknown Webhook"),
    ],
)
async def test_delivered_means_that_the_service_says_so(
    chats, address, status, said, outcome, quoted
):
    chats.answer = (status, said)
    attempt = await send("webhook", address)
    assert attempt.outcome == outcome and quoted in attempt.detail


@each_service
async def test_a_reason_is_quoted_less_the_address(chats, address):
    chats.answer = (403, json.dumps({"error": {"message": f"No access to {address}"}}))
    detail = (await send("webhook", address)).detail
    assert "No access to" in detail and "SECRET" not in detail


async def test_the_service_can_be_named_where_the_address_does_not_show_it(chats, hook):
    assert (await send("webhook", hook.url, service="slack")).outcome == "delivered"
    assert hook.received[0]["text"].startswith("*DEV100: 2 new dumps found*")
    await send("webhook", ADDRESSES["Microsoft Teams"], service="json")
    assert (len(chats.targets), chats.shown) == (1, [])
