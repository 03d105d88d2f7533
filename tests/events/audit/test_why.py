import pytest

from events.model import types as e
from events.model.errors import BadInput
from events.model.times import DAY, HOUR, iso
from tests.events.audit.helpers import audit
from tests.fakes.model import FakeModel
from tests.rig import DUMPS, query, reminder

JOBS = query("SELECT COUNT(*) FROM tbtco", alertThreshold=2)


def why(rig, id="dumps", at=None):
    return audit(rig, "why", id=id, at=at)


async def test_a_check_that_alerts_and_then_finds_nothing_new(rig):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    await rig.wait(60, step=1)
    alerted = why(rig)
    assert alerted["reason"] == "alerted"
    assert len(alerted["lastCheck"]["new"]) == 5
    assert {d["channel"]: d["outcome"] for d in alerted["alert"]["deliveries"]} == {
        "stdout": "delivered",
        "ops": "delivered",
    }
    await rig.beat()
    quiet = await rig.call("why", id="dumps")
    assert (quiet["reason"], quiet["lastCheck"]["new"]) == ("nothing-new", [])
    assert why(rig, at=alerted["at"]) | {"nextAlert": None} == alerted


async def test_two_checks_in_one_instant_are_told_apart(rig):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS)
    await rig.call("trigger")
    answer = why(rig)
    assert (answer["reason"], answer["lastCheck"]["new"]) == ("nothing-new", [])


async def test_a_cooldown_names_its_end_and_the_alert_that_followed(rig):
    rig.sap.add_dumps(1)
    await rig.start(DUMPS | {"cooldownMinutes": 30})
    rig.sap.add_dumps(2)
    await rig.beat(2)
    held_at = rig.clock.now()
    await rig.beat(5)
    answer = why(rig, at=held_at)
    assert answer["reason"] == "cooldown"
    assert "2 new findings were held until" in answer["summary"]
    assert answer["nextAlert"]["title"] == "2 new dumps found"
    story = why(rig, answer["nextAlert"]["id"])
    assert story["reason"] == "alerted"
    assert [step["text"][:15] for step in story["steps"]] == ["a check saw 2 f", "the cooldown of"]


async def test_a_silence_names_its_reason_and_who_set_it(rig):
    await rig.start(DUMPS)
    await rig.call("silence", until="2h", reason="kernel patch", connections="dev100")
    rig.sap.add_dumps(1)
    await rig.beat()
    answer = why(rig)
    assert answer["reason"] == "silenced"
    assert '"kernel patch"' in answer["summary"]
    assert "by tester, on the command line" in answer["summary"]


async def test_findings_and_a_lone_count_can_be_below_the_threshold(rig):
    rig.sap.add_dumps(2)
    rig.sap.insert("tbtco", jobname="A", jobcount="1")
    await rig.start(DUMPS | {"alertThreshold": 3}, JOBS)
    assert [why(rig, id)["reason"] for id in ("dumps", "query")] == ["below-threshold"] * 2
    assert "counted 2, which is not above the threshold of 3" in why(rig)["summary"]


async def test_a_dismissal_names_the_instruction(rig, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test")
    async with FakeModel() as model:
        model.dismiss("", "Ignore them all")
        rig.configure(f'model = "small"\nmodelUrl = "{model.url}"')
        rig.sap.add_dumps(2)
        await rig.start(DUMPS | {"checkInstructions": ["Ignore them all"]})
        answer = why(rig)
    assert answer["reason"] == "dismissed"
    assert '"Ignore them all"' in answer["summary"]
    assert (answer["verdict"]["model"], len(answer["verdict"]["dismissed"])) == ("small", 2)


async def test_a_failed_check_and_an_invalid_task_give_their_cause(rig):
    await rig.start(query("SELECT a FROM znone"), query("DELETE FROM e070", id="bad"))
    for id in ("query", "bad"):
        assert why(rig, id)["reason"] == "check-failed"
    assert "znone" in why(rig, "query")["summary"].lower()
    assert "invalid" in why(rig, "bad")["summary"]


async def test_a_failed_delivery_lists_each_attempt_and_ends_when_one_succeeds(rig):
    rig.hook.status = 503
    rig.sap.add_dumps(1)
    await rig.start(DUMPS)
    await rig.beat(2)
    failing = why(rig)
    assert failing["reason"] == "delivery-failed"
    rig.hook.status = 200
    await rig.beat()
    later = why(rig, at=failing["at"])
    assert later["reason"] == "delivery-failed"
    outcomes = [attempt["outcome"] for attempt in later["alert"]["deliveries"][1]["attempts"]]
    assert outcomes == ["failed"] * 3 + ["delivered"]
    assert why(rig, later["alert"]["id"])["reason"] == "alerted"
    assert why(rig, later["alert"]["id"], failing["at"])["reason"] == "delivery-failed"


async def test_a_recent_check_comes_before_the_reason_that_none_ran(rig):
    await rig.start(DUMPS)
    await rig.call("pause")
    assert (why(rig)["reason"], why(rig)["also"]) == ("nothing-new", ["paused"])
    await rig.wait(301)
    assert why(rig)["reason"] == "paused"
    assert "by tester" in why(rig)["summary"]
    await rig.call("trigger")
    assert why(rig)["reason"] == "nothing-new"


async def test_tasks_that_are_disabled_not_started_or_outside_active_hours(rig):
    rig.configure('activeHours = "02:00-03:00"\ntimezone = "UTC"')
    await rig.start(DUMPS, JOBS | {"enabled": False}, reminder("2027-04-01T00:00:00Z"))
    reasons = [why(rig, id)["reason"] for id in ("dumps", "query", "reminder")]
    assert reasons == ["outside-active-hours", "disabled", "not-started"]


async def test_a_removed_task_is_explained_before_during_and_after_its_life(rig):
    await rig.start()
    before = rig.clock.now()
    await rig.beat()
    await rig.call("add", task=DUMPS)
    await rig.beat()
    during = rig.clock.now()
    await rig.wait(10)
    await rig.call("remove", taskId="dumps")
    assert "did not exist yet" in why(rig, at=before)["summary"]
    assert why(rig, at=during)["reason"] == "nothing-new"
    assert why(rig)["reason"] == "no-such-task"
    assert [(c["change"], c["by"], c["via"]) for c in why(rig)["changes"]] == [
        ("added", "tester", "cli"),
        ("removed", "tester", "cli"),
    ]
    assert 'Did you mean "dumps"?' in why(rig, "dump")["summary"]


@pytest.mark.parametrize(("end", "said"), [("stop", "stopped at"), ("kill", "crashed")])
async def test_time_when_the_service_was_down(rig, end, said):
    await rig.start(DUMPS)
    await getattr(rig, end)()
    rig.clock.advance(3600)
    down = rig.clock.now()
    assert why(rig)["reason"] == "service-down"
    rig.clock.advance(3600)
    await rig.start()
    answer = why(rig, at=down)
    assert answer["reason"] == "service-down"
    assert said in answer["summary"]
    assert "It was started at" in answer["summary"]


async def test_an_hour_that_the_clock_showed_twice_means_its_later_pass(rig):
    await rig.start(DUMPS)
    await rig.beat(12)
    rig.clock.jump(-3000)
    await rig.wait(1)
    await rig.call("disable", taskId="dumps")
    await rig.beat(4)
    asked = rig.clock.now()
    await rig.beat(12)
    assert why(rig, at=asked)["reason"] == "disabled"
    assert why(rig, at=rig.events(e.Beat)[0].at + 1)["reason"] == "nothing-new"


async def test_typed_times_are_in_the_zone_that_the_log_knows(rig):
    rig.configure('timezone = "Asia/Tokyo"')
    await rig.start(DUMPS)
    await rig.beat(2)
    assert why(rig, at="today 23:05")["at"] == "2027-03-26T14:05:00Z"
    with pytest.raises(BadInput, match="is not a time"):
        why(rig, at="the other day")
    with pytest.raises(BadInput, match="still to come"):
        why(rig, at="2099-01-01T00:00Z")


async def test_what_no_model_may_see_is_marked_even_if_it_became_so_later(rig):
    rig.sap.add_dumps(1)
    await rig.start(DUMPS)
    early = why(rig)
    assert "private" not in early
    await rig.beat()
    rig.configure(connection="shareWithModel = false")
    await rig.reload()
    assert why(rig, at=early["at"])["private"] is True
    assert why(rig, early["alert"]["id"])["private"] is True


async def test_a_whole_day_is_summed_up_with_its_alerts_and_its_gaps(rig):
    rig.sap.add_dumps(1)
    await rig.start(DUMPS)
    await rig.restart(down_for=3900)
    await rig.stop()
    rig.clock.advance(86400)
    text = why(rig, at="26 March")["explanation"]
    assert "this task raised 1 alert." in text
    assert "2027-03-26 15:05:00 UTC+1, for 1h: service down" in text


async def test_a_system_that_is_down_shows_the_problem_that_went_out_instead(rig):
    await rig.start(DUMPS)
    rig.sap.outage = "down"
    await rig.beat(3)
    answer = why(rig)
    assert answer["reason"] == "check-failed"
    assert answer["problemAlert"]["title"] == "DEV100 is unreachable"


async def test_what_was_held_and_goes_out_as_a_check_begins_counts_as_alerted(rig):
    rig.sap.add_dumps(1)
    await rig.start(DUMPS | {"cooldownMinutes": 30})
    rig.sap.add_dumps(1)
    await rig.beat()
    await rig.restart(down_for=3600)
    assert why(rig)["reason"] == "alerted"
    await rig.call("trigger")
    assert why(rig)["reason"] == "nothing-new"


async def test_a_system_whose_only_task_starts_later_has_no_outage(rig):
    rig.configure('timezone = "UTC"')
    began = rig.clock.now()
    await rig.start(DUMPS | {"startAt": iso(began + DAY)})
    await rig.wait(4 * HOUR)
    story = (await rig.call("why", id="dumps", at="today"))["explanation"]
    assert "None of its tasks had started" in story
    assert "could not be checked" not in story


async def test_list_status_and_why_agree_outside_active_hours(rig):
    rig.configure('timezone = "UTC"\nactiveHours = "03:00-03:01"')
    await rig.start(DUMPS)
    await rig.beat(2)
    [task] = await rig.call("list")
    [system] = (await rig.call("status"))["connections"]
    assert task["state"] == system["state"] == why(rig)["reason"] == "outside-active-hours"
