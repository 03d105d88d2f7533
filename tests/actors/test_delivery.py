"""Rule 9: an alert that has reached nobody is owed until it has."""

import shutil

import pytest

from events.model import types as e
from events.model.times import DAY, HOUR, iso
from tests.fakes.webhook import FakeWebhook
from tests.rig import DUMPS, check, query, reminder

FOUND = "1 new dump found"
NOW = "2027-03-26T14:00:00Z"


@pytest.fixture
async def other():
    async with FakeWebhook() as hook:
        yield hook


def table(name, hook, filter=""):
    return f'[channels.{name}]\ntype = "webhook"\nurl = "{hook.url}"\n{filter}\n'


async def set_channels(rig, *tables):
    rig.configure()
    settings = rig.workspace.settings
    settings.write_text(settings.read_text().partition("[channels.")[0] + "".join(tables))
    if rig.service:
        await rig.reload()


async def dumps_come(rig, times):
    for _ in range(times):
        rig.sap.add_dumps()
        await rig.call("trigger")


def found(hook):
    return [alert for alert in hook.received if alert["kind"] == "finding"]


def titles(hook):
    return [alert["title"] for alert in hook.received]


@pytest.mark.parametrize("status", [400, 413, 422])
async def test_what_the_only_channel_refuses_for_a_minute_arrives_whole_once_mended(rig, status):
    await rig.start(DUMPS)
    rig.hook.status, rig.hook.text = status, "Schema mismatch"
    await dumps_come(rig, 3)
    await rig.wait(60, step=1)
    await rig.restart()
    assert "Schema mismatch" in (await rig.call("status"))["problems"][0]["message"]
    assert (await rig.call("why", id="dumps"))["reason"] == "delivery-failed"
    rig.hook.status = 200
    await rig.wait(60, step=1)
    problem, *findings, recovery = rig.alerts()
    assert (
        problem["title"].startswith("Channel ops refused") and "Schema mismatch" in problem["body"]
    )
    assert [len(alert["findings"]) for alert in findings] == [1, 1, 1]
    assert (recovery["kind"], rig.state.pending, rig.state.health) == ("recovery", {}, {})


@pytest.mark.parametrize(
    ("poison", "title"), [(b"ZPOISON", FOUND), (b"dump found", "Heartbeat finding")]
)
async def test_one_that_is_refused_while_others_are_taken_goes_plainer(rig, poison, title):
    rig.hook.refuses = poison
    rig.sap.add_dumps(program="ZPOISON")
    await rig.start(DUMPS)
    [plain] = found(rig.hook)
    assert (plain["title"], plain["count"], plain["findings"]) == (title, 1, [])
    assert f"heartbeat why {plain['id']}" in plain["body"]
    story = await rig.call("why", id=plain["id"])
    assert "In a plainer form" in story["alert"]["deliveries"][1]["attempts"][-1]["detail"]


async def test_with_nothing_else_to_send_it_goes_plainer_after_half_a_minute(rig, other):
    await set_channels(rig, table("ops", rig.hook), table("other", other))
    rig.hook.refuses = b"ZPOISON"
    rig.sap.add_dumps(program="ZPOISON")
    await rig.start(DUMPS)
    await rig.wait(31, step=1)
    assert rig.titles() == [FOUND]


async def test_what_is_refused_in_every_form_holds_up_no_other(rig):
    rig.hook.refuses = b'"taskId":"dumps"'
    await rig.start(DUMPS)
    await dumps_come(rig, 5)
    await rig.wait(HOUR, step=60)
    await rig.call("add", task=reminder("in 1 second"))
    await rig.wait(1)
    assert [alert["kind"] for alert in rig.alerts()] == ["problem", "reminder"]
    assert len(rig.state.pending["ops"]) == 5
    assert len(rig.hook.attempts) < 10 * 60


async def test_high_priority_overtakes_a_backlog(rig):
    rig.hook.status = 503
    await rig.start(*(reminder(NOW, f"low{n}", priority="low") for n in range(20)))
    await rig.call("add", task=reminder("in 1 second", "urgent", priority="high"))
    await rig.wait(1)
    rig.hook.status = 200
    await rig.wait(60)
    assert [alert["taskId"] for alert in rig.alerts()] == [
        "urgent",
        *(f"low{n}" for n in range(20)),
    ]


NARROW = 'priorities = ["low"]'


@pytest.mark.parametrize(
    "saves",
    [
        [("dead", "other"), ("other",)],
        [("dead", "narrow"), ("dead", "other"), ("other",)],
        [("dead", "narrow"), ("narrow",)],
        [(), ("other",)],
        [(), ("narrow",)],
    ],
)
async def test_what_a_dead_channel_was_owed_goes_to_one_that_is_left(rig, other, saves):
    tables = {
        "dead": table("ops", rig.hook),
        "other": table("other", other),
        "narrow": table("other", other, NARROW),
    }
    rig.hook.status = 503
    await rig.start(DUMPS)
    await dumps_come(rig, 3)
    for save in saves:
        await set_channels(rig, *(tables[name] for name in save))
        await rig.restart(down_for=2 * DAY)
    assert [len(alert["findings"]) for alert in found(other)] == [1, 1, 1]
    for alert in await rig.call("alerts", kind="finding"):
        assert {d["channel"]: d["outcome"] for d in alert["deliveries"]}["other"] == "delivered"


async def test_what_somebody_has_is_not_sent_again_when_a_dead_channel_goes(rig, other):
    await set_channels(rig, table("ops", rig.hook), table("other", other))
    rig.hook.status = 503
    await rig.start(DUMPS)
    await dumps_come(rig, 3)
    await set_channels(rig, table("other", other))
    assert (len(other.received), rig.state.pending) == (3, {})


@pytest.mark.parametrize("before", [(), (NARROW,)])
async def test_a_new_channel_gets_the_last_days_alerts_that_reached_nobody(rig, other, before):
    await set_channels(rig, *(table("ops", rig.hook, filter) for filter in before))
    await rig.start(DUMPS)
    await dumps_come(rig, 1)
    await rig.wait(DAY, step=DAY)
    rig.sap.add_dumps(2)
    await rig.wait(HOUR, step=HOUR)
    await rig.restart()
    assert (await rig.call("status"))["alertsWithNoChannel"] == 1
    await set_channels(rig, table("ops", rig.hook))
    await set_channels(rig, table("ops", rig.hook), table("other", other))
    assert [len(alert["findings"]) for alert in rig.alerts()] == [2]
    assert other.received == [] and "alertsWithNoChannel" not in await rig.call("status")


async def test_after_a_backup_is_restored_what_comes_again_has_the_same_id(rig, tmp_path):
    rig.configure('digest = "15:30"')
    ending = DUMPS | {"id": "ending", "expiresAt": "2027-03-26T14:02:00Z"}
    await rig.start(DUMPS, ending, reminder("2027-03-26T14:01:00Z"))
    await rig.stop()
    shutil.copy(rig.workspace.log, backup := tmp_path / "backup.db")
    watchlist = rig.file()
    rig.clock.advance(HOUR)
    rig.sap.add_dumps()
    await rig.start()
    first = {alert["kind"]: alert["id"] for alert in rig.alerts()}
    await rig.beat(3)
    await rig.stop()
    shutil.copy(backup, rig.workspace.log)
    rig.write(watchlist)
    await rig.start()
    assert first.keys() == {"reminder", "done", "finding", "digest"}
    assert {alert["kind"]: alert["id"] for alert in rig.alerts()} == first


async def test_a_reminder_that_is_set_again_for_the_same_time_has_a_new_id(rig):
    await rig.start(reminder(NOW))
    await rig.reload()
    rig.write(rig.file() | {"tasks": [reminder(NOW)]})
    await rig.reload()
    assert len({alert["id"] for alert in rig.alerts()}) == 2


async def test_a_task_with_no_category_has_that_of_its_check(rig):
    rig.configure(tables='categories = ["job"]')
    rig.sap.add_dumps()
    rig.sap.insert("TBTCO", JOBNAME="ZJOB", JOBCOUNT="1", STATUS="A")
    await rig.start(check("dumps"), query("SELECT jobname FROM tbtco"), reminder(NOW))
    added = await rig.call("add", task=check("jobs-not-run", name="ZBACKUP"))
    assert [alert["taskId"] for alert in rig.alerts()] == ["jobs-not-run"]
    listed = [task["category"] for task in await rig.call("list")]
    assert (added["category"], listed) == ("job", ["dump", "custom", "job"])


async def test_a_category_that_was_the_old_checks_follows_an_edit(rig):
    await rig.start(check("dumps") | {"category": "dump"})
    edited = await rig.call("edit", taskId="dumps", changes={"check": {"type": "jobs-failed"}})
    assert edited["category"] == "job"


async def test_an_address_that_changes_in_its_file_is_logged_without_the_secret(rig, other):
    (file := rig.workspace.root / "address").write_text(f"{rig.hook.url}/SECRET1")
    await set_channels(rig, '[channels.ops]\ntype = "webhook"\nurlFile = "address"\n')
    await rig.start(DUMPS)
    file.write_text(f"{other.url}/SECRET22")
    await rig.reload()
    file.unlink()
    await rig.restart()
    before, after = (event.policy.channels["ops"] for event in rig.events(e.SettingsChanged))
    assert before.address != after.address and "SECRET" not in repr(rig.events())


async def test_a_receiver_that_repeats_private_data_is_quoted_without_it(rig):
    rig.configure(connection="shareWithModel = false")
    rig.hook.status, rig.hook.text = 400, "Cannot parse ZSECRET_PAYROLL"
    rig.sap.add_dumps(program="ZSECRET_PAYROLL")
    await rig.start(DUMPS)
    assert '"Cannot parse …"' in rig.events(e.AlertRaised)[-1].alert.body


async def test_a_replacements_address_under_the_old_name_repeats_nothing(rig, other):
    rig.hook.status = 500
    await rig.start(DUMPS)
    await dumps_come(rig, 1)
    await set_channels(rig, table("ops", rig.hook), table("new", other))
    await set_channels(rig, table("ops", other))
    await rig.wait(120, step=10)
    assert titles(other) == [FOUND]


async def test_a_trigger_does_not_cut_short_a_pause_that_the_receiver_asked_for(rig):
    rig.hook.script, rig.hook.headers = [429], {"Retry-After": "120"}
    await rig.start(DUMPS)
    await dumps_come(rig, 1)
    await rig.call("trigger")
    assert len(rig.hook.attempts) == 1
    await rig.wait(121)
    assert titles(rig.hook) == [FOUND]


async def test_why_does_not_blame_a_channel_that_came_later(rig, other):
    await set_channels(rig)
    await rig.start(DUMPS)
    await dumps_come(rig, 1)
    then = iso(rig.clock.now())
    await rig.wait(60)
    other.status = 500
    await set_channels(rig, table("new", other))
    assert (await rig.call("why", id="dumps", at=then))["reason"] == "alerted"
    assert (await rig.call("why", id="dumps"))["reason"] == "delivery-failed"
