"""Questions are answered at once, and change nothing."""

import pytest

from events.model.times import DAY, HOUR
from heartbeat.checks.builtin import Builtin, named
from heartbeat.checks.catalog import CATALOG
from heartbeat.checks.scans import SPOOL_ERRORS
from heartbeat.language import grammar, lexicon, phrases
from tests.incidents.night import add_idoc, open_titles
from tests.language.test_sentences import gist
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
