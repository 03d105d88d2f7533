"""Rules 5 to 7 and 9, and supervision."""

import asyncio
from itertools import pairwise

import pytest

from events.model import types as e
from events.model.errors import Failure
from tests.fakes.webhook import FakeWebhook
from tests.rig import DUMPS, query, reminder

DOWN, BACK = "DEV100 is unreachable", "DEV100 can be checked again"


@pytest.mark.parametrize(
    ("outage", "title"), [("down", DOWN), ("sso", "DEV100 could not be checked")]
)
async def test_three_failed_beats_are_one_problem_and_the_next_success_one_recovery(
    rig, outage, title
):
    await rig.start(DUMPS)
    rig.sap.outage = outage
    assert await rig.beat(2) == []
    assert (await rig.call("show", taskId="dumps"))["lastResult"].startswith("Could not check")
    assert await rig.beat(5) == [title]
    rig.sap.add_dumps(at=rig.clock.now() - 1800)
    rig.sap.outage = None
    assert await rig.beat() == [BACK, "1 new dump found"]


async def test_a_connection_pauses_alone_probes_slowly_and_resumes_by_itself(rig):
    qa = await rig.add_system("qa100")
    rig.configure("maxConsecutiveErrors = 4")
    rig.sap.outage = "down"
    await rig.start(DUMPS, DUMPS | {"id": "qa", "connectionId": "qa100"})
    assert await rig.beat(3) == [DOWN, "DEV100 is auto-paused"]
    qa.add_dumps()
    assert await rig.beat(9) == ["1 new dump found"]
    assert rig.state.health["connection:dev100"].errors == 4 + 3
    rig.sap.outage = None
    assert await rig.beat(3) == [BACK]
    assert (await rig.call("status"))["connections"][0]["state"] == "ok"


async def test_a_failing_task_alerts_and_pauses_on_its_own(rig):
    rig.configure("maxConsecutiveErrors = 4")
    await rig.start(DUMPS, query("SELECT a FROM znew"))
    rig.sap.add_dumps()
    assert await rig.beat(3) == ["1 new dump found", "Could not check: Rows", "Auto-paused: Rows"]
    rig.sap.execute("CREATE TABLE ZNEW (A CHAR(1))")
    await rig.call("resume", id="query")
    assert rig.titles() == ["Checked again: Rows"]


async def test_an_invalid_task_is_one_problem_at_once_and_the_others_run(rig):
    rig.sap.add_dumps()
    await rig.start(DUMPS | {"id": "lost", "connectionId": "dev10"}, DUMPS)
    problem, finding = rig.alerts()
    assert 'no connection "dev10"' in problem["body"] and 'mean "dev100"' in problem["body"]
    assert finding["kind"] == "finding"
    await rig.restart()
    assert await rig.beat(4) == []
    assert (await rig.call("trigger"))["failed"] == 1


async def test_a_changed_password_costs_one_logon_and_one_alert_across_restarts(rig):
    await rig.start(
        *(query(f"SELECT trkorr FROM e070 WHERE as4user = '{n}'", f"t{n}") for n in range(10))
    )
    rig.sap.password = "changed"
    rig.sap.expire_sessions(400)
    assert await rig.beat(5) == ["DEV100 refused the logon"]
    await rig.restart()
    await rig.call("resume")
    assert (await rig.call("trigger"))["failed"] == 10
    assert (await rig.beat(5), rig.sap.refused_logons) == ([], 1)
    rig.sap.password = "demo"
    await rig.call("resume", id="DEV100")
    assert rig.titles() == [BACK]


@pytest.mark.parametrize("status", [400, 403])
async def test_an_expired_session_is_renewed_and_counts_as_no_error(rig, status):
    await rig.start(query("SELECT trkorr FROM e070"))
    rig.sap.expire_sessions(status)
    await rig.beat()
    assert (rig.sap.logons, rig.state.health) == (2, {})


async def test_a_system_that_hangs_times_out_and_delays_no_other(rig):
    qa = await rig.add_system("qa100")
    rig.configure(connection='timeout = "0.5s"')
    await rig.start(DUMPS | {"id": "qa", "connectionId": "qa100"}, DUMPS)
    await rig.beat()
    qa.outage = "hang"
    rig.sap.add_dumps()
    await rig.beat()
    found, timeout = rig.events(e.Checked)[-1], rig.events(e.Checked | e.Beat)[-1]
    assert (found.task, timeout.connection, timeout.fault.kind) == ("dumps", "qa100", "timeout")


async def test_a_feed_that_hides_dumps_is_a_problem_and_they_come_from_the_table(rig):
    rig.sap.add_dumps(3, at=rig.clock.now() - 3600)
    rig.sap.dump_rights = False
    await rig.start(DUMPS)
    assert await rig.beat(2) == ["DEV100 is hiding its dumps", "3 new dumps found"]
    rig.sap.dump_rights = True
    assert await rig.beat() == ["DEV100 is showing its dumps again"]


async def test_a_dead_channel_is_retried_under_one_id_and_delays_no_other(rig):
    async with FakeWebhook() as pager:
        rig.configure(tables=f'[channels.pager]\ntype = "webhook"\nurl = "{pager.url}"')
        pager.status = 503
        rig.sap.add_dumps()
        await rig.start(DUMPS)
        assert rig.titles() == ["1 new dump found"]
        await rig.wait(600, step=1)
        pager.status = 200
        await rig.wait(60, step=1)
        assert (rig.titles(), pager.received) == ([], rig.hook.received)
        assert len({attempt.json["id"] for attempt in pager.attempts}) == 1
        times = [event.at for event in rig.events(e.DeliveryTried) if event.channel == "pager"]
        assert [b - a for a, b in pairwise(times[:8])] == [1, 2, 4, 8, 16, 32, 60]


async def test_a_channel_down_for_a_quarter_hour_is_reported_to_the_others(rig):
    async with FakeWebhook() as pager:
        rig.configure(tables=f'[channels.pager]\ntype = "webhook"\nurl = "{pager.url}"')
        pager.status = 401
        await rig.start(reminder("2027-03-26T14:00:00Z"))
        assert (await rig.beat(4))[1:] == ["Channel pager is not taking alerts"]
        pager.status = 200
        assert await rig.beat() == ["Channel pager is taking alerts again"]
        assert [alert["kind"] for alert in pager.received] == ["reminder"]


async def test_a_message_that_chokes_the_receiver_does_not_block_those_behind_it(rig):
    rig.hook.script = [500, 500, 500, 200, 500]
    await rig.start(*(reminder("2027-03-26T14:00:00Z", id, description=id) for id in "ab"))
    await rig.wait(3, step=1)
    assert rig.titles() == ["Reminder: b"]
    await rig.wait(60, step=1)
    assert rig.titles() == ["Reminder: a"]


async def test_retry_after_is_obeyed(rig):
    rig.hook.script, rig.hook.headers = [429], {"Retry-After": "200"}
    await rig.start(reminder("2027-03-26T14:00:00Z"))
    await rig.wait(199, step=10)
    assert len(rig.hook.attempts) == 1
    await rig.wait(1)
    assert len(rig.hook.received) == 1


async def test_what_a_renamed_channel_was_owed_goes_to_its_successor(rig):
    rig.hook.status = 503
    await rig.start(reminder("2027-03-26T14:00:00Z"))
    rig.hook.status = 200
    settings = rig.workspace.settings
    settings.write_text(settings.read_text().replace("channels.ops", "channels.basis"))
    await rig.reload()
    assert rig.titles() == ["Reminder: Call Basis"]


async def test_a_channel_takes_only_what_its_route_names(rig):
    rig.configure(tables='priorities = ["high"]\nconnections = "dev*"')
    rig.sap.add_dumps()
    await rig.start(DUMPS, DUMPS | {"id": "urgent", "priority": "high"})
    assert [alert["taskId"] for alert in rig.alerts()] == ["urgent"]


@pytest.mark.parametrize(
    "actor",
    [
        lambda context: context.scheduler,
        lambda context: context.notifier,
        lambda context: context.agent,
        lambda context: context.journal,
        lambda context: context.watchers["dumps"],
        lambda context: context.connections["dev100"],
    ],
)
async def test_a_failed_actor_is_restarted_and_nothing_is_lost_or_repeated(rig, actor):
    rig.sap.add_dumps(5)
    await rig.start(DUMPS, reminder("2027-03-26T14:02:00Z"))
    rig.alerts()
    rig.break_actor(actor(rig.service.context))
    await rig.wait(1)
    rig.sap.add_dumps(2)
    await rig.wait(300, step=60)
    assert rig.titles() == ["Reminder: Call Basis", "2 new dumps found"]
    assert rig.service.health_problem() is None


async def test_health_fails_while_the_scheduler_is_silent(rig):
    await rig.start(DUMPS)
    rig.service.context.scheduler.actor_inbox.actor.on_stop()  # its timer is lost, so it hangs
    await rig.wait(31)
    assert rig.service.health_problem() == "The Scheduler has stalled."


async def test_while_the_log_cannot_be_written_nothing_is_sent_and_then_all_is(rig):
    await rig.start(DUMPS)
    await rig.service.context.log._db.execute("PRAGMA query_only = ON")
    rig.sap.add_dumps(2)
    assert await rig.beat() == []
    assert "readonly database" in rig.service.health_problem()
    with pytest.raises(Failure, match="Cannot use the log"):
        await rig.call("pause")
    await rig.wait(1)
    assert (rig.titles(), rig.service.health_problem()) == (["2 new dumps found"], None)


async def test_a_trigger_during_a_check_waits_for_a_fresh_one(rig):
    await rig.start(DUMPS)
    results = await asyncio.gather(rig.call("trigger"), rig.call("trigger", taskId="dumps"))
    assert [result["checked"] for result in results] == [1, 1]


async def test_a_supervisor_that_fails_is_replaced_and_new_tasks_are_watched(rig):
    await rig.start(DUMPS)
    rig.break_actor(rig.service.supervisor.actor_ref)
    await rig.settle()
    assert rig.service.health_problem()
    await rig.wait(1)
    assert rig.service.health_problem() is None

    rig.sap.add_dumps(1)
    await rig.call("add", task=DUMPS | {"id": "later"})
    await rig.wait(300)
    assert sorted(alert["taskId"] for alert in rig.alerts()) == ["dumps", "later"]
    assert rig.service.observer.counters["actor_restarts", "Supervisor"] == 1
