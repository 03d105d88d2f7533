"""Questions are answered at once, and change nothing."""

import pytest

from events.model.schedule_words import as_schedule
from events.model.times import DAY, HOUR
from heartbeat import operations
from heartbeat.checks.builtin import Builtin, named
from heartbeat.checks.catalog import CATALOG
from heartbeat.checks.scans import SPOOL_ERRORS
from heartbeat.language import grammar, lexicon, phrases
from heartbeat.language.choosing import fields_of
from tests.incidents.night import add_idoc, open_titles
from tests.language.test_sentences import PHRASES, ask, gist
from tests.rig import DUMPS, check


def dump(sap, ago, program):
    sap.add_dumps(1, program=program, at=sap.now() - ago)


async def test_a_look_has_its_period_and_filters_and_leaves_the_alert_whole(rig):
    await rig.start(DUMPS)
    for ago, program in ((60, "ZNOW"), (16 * HOUR, "ZLAST_NIGHT"), (3 * DAY, "ZOLD")):
        dump(rig.sap, ago, program)

    async def seen(check, **period):
        (found,) = await rig.call("look", check={"type": "dumps"} | check, **period)
        return [finding["summary"].split()[2] for finding in found["findings"]]

    assert await seen({}) == ["ZNOW", "ZLAST_NIGHT"]
    assert await seen({}, since="today") == ["ZNOW"]
    assert await seen({}, since="yesterday", until="yesterday") == ["ZLAST_NIGHT"]
    assert await seen({"exclude": "ZL*"}, since="4 days") == ["ZNOW", "ZOLD"]
    assert rig.alerts() == [] and await rig.task_ids() == ["dumps"]
    await rig.wait(300)
    assert "Why" in rig.alerts()[0]["body"]


async def test_a_period_cuts_a_backlog_down(rig):
    add_idoc(rig.sap, ago=HOUR)
    add_idoc(rig.sap, ago=9 * DAY)
    await rig.start()
    for period, count in (({}, 2), ({"since": "today"}, 1)):
        (found,) = await rig.call("look", check={"type": "idocs-error"}, **period)
        assert found["count"] == count


async def test_a_system_that_is_only_watched_to_answer_tells_of_its_outage(rig):
    await rig.start(check("reachable"))
    assert await rig.beat(2) == []
    rig.sap.outage = "down"
    await rig.wait(HOUR)
    assert len(await open_titles(rig)) == 1 and rig.alerts()[0]["kind"] == "problem"


@pytest.mark.parametrize("declared", lexicon.spoken_checks(), ids=lambda declared: declared.type)
def test_every_check_can_be_said(declared):
    said = {"transport": "DEVK900001", "name": "ZJOB", "by": "by 06:00"}
    needed = " ".join(said[field.name] for field in declared.fields if field.required)
    assert gist(f"watch {declared.type} {needed} on DEV").split()[:3] == [
        *("watch", "dev100", declared.type)
    ]


SAID = {
    "name": ("named ZNAME", "ZNAME"),
    "exclude": ("except ZOTHER", "ZOTHER"),
    "user": ("of user ANNA", "ANNA"),
    "error": ("with error TIME_OUT", "TIME_OUT"),
    "program": ("in program ZPROG", "ZPROG"),
    "partner": ("from partner SHOP", "SHOP"),
    "function": ("with function Z_SEND", "Z_SEND"),
    "destination": ("to destination CRM_01", "CRM_01"),
    "subobject": ("with subobject INBOUND", "INBOUND"),
    "userType": ("of type B", "B"),
    "transport": ("DEVK900001", "DEVK900001"),
    "olderThan": ("older than 3 hours", "3h"),
    "within": ("within 5 days", "5d"),
    "by": ("by 06:00", "06:00"),
    "percent": ("over 70%", "70"),
    "moreThan": ("more than 7", "7"),
    "for": ("for over 10 minutes", "10m"),
    "status": ("in status 51", "51"),
    "source": ("via RFC", "rfc"),
}


@pytest.mark.parametrize("declared", lexicon.spoken_checks(), ids=lambda declared: declared.type)
def test_every_filter_can_be_said(declared):
    said = dict(SAID)
    if declared.type == "idocs-stuck":
        said["status"] = ("in status 64", "64")
    if "percent" in fields_of(declared):
        said["for"] = ("over 70% for 10 minutes", "10m")
    required = [field.name for field in declared.fields if field.required]
    for field in fields_of(declared):
        words = " ".join(said[name][0] for name in dict.fromkeys([*required, field]))
        assert f" {field}={said[field][1]}" in gist(f"watch {declared.type} {words} on DEV"), words


@pytest.mark.parametrize(
    "schedule",
    [
        "daily at 08:00 and 16:30",
        "every mon 09:00 and fri 17:00",
        "on weekdays at 07:30",
        "on the 1st and 15th at 09:00",
        "on the last weekday of the month at 17:00",
        "on the second saturday of each month at 22:00",
        "on the first day of the quarter at 09:00",
        "every 31 december at 18:00",
        "hourly at :15",
        "every monday at 09:00 Asia/Tokyo",
    ],
)
def test_every_kind_of_schedule_can_be_said(schedule):
    meant = as_schedule(schedule)
    assert as_schedule(ask(f"check number ranges on PRD {schedule}").task["schedule"]) == meant
    assert as_schedule(ask(f"run the dump task {schedule}").task["schedule"]) == meant
    assert as_schedule(ask(f"remind me {schedule} to go").task["schedule"]) == meant


def test_every_action_can_be_said():
    said = {ask(sentence).action for sentence, meaning in PHRASES if meaning not in "?-"}
    assert set(operations.actions()) - said == {"get_watchlist"}  # which is list_tasks in full


def test_a_new_check_can_be_said_with_no_change_to_the_grammar(monkeypatch):
    def forget():
        for cached in (grammar._parser, phrases._readers, phrases._label):
            cached.cache_clear()

    sessions = Builtin(
        "batch-input",
        "Sessions with errors (SM35)",
        "input sessions",
        "custom",
        (SPOOL_ERRORS,),
        named("session groups"),
    )
    monkeypatch.setitem(CATALOG, sessions.type, sessions)
    forget()
    try:
        assert gist("anything in SM35 on PRD?") == "look prd100 batch-input"
        assert gist("watch failed input sessions of group PAY on PRD") == (
            "watch prd100 batch-input name=PAY"
        )
        assert "checkType=batch-input" in gist("remove the SM35 watch")
    finally:
        monkeypatch.undo()
        forget()
