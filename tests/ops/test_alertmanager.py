import asyncio
import time

import pytest
import yaml

from events.model.times import iso
from tests.fakes.webhook import FakeWebhook
from tests.incidents.night import QUEUES, block_queue, free_queues
from tests.ops.programs import OPS, eventually, get, program, run, server
from tests.rig import DUMPS, Rig, query, reminder

CONFIG = OPS / "prometheus/alertmanager.yml"


@pytest.mark.parametrize(
    ("labels", "receiver"),
    [
        ("alertname=HeartbeatFinding kind=finding task=dumps", "basis"),
        ("alertname=HeartbeatProblem kind=problem subject=model", "basis"),
        ("alertname=HeartbeatDown instance=a", "monitoring"),
        ("alertname=AnotherProduct kind=finding", "monitoring"),
    ],
)
def test_the_route_parts_what_heartbeat_says_from_what_is_said_about_it(labels, receiver):
    found = run("amtool", "config", "routes", "test", f"--config.file={CONFIG}", *labels.split())
    assert found.splitlines()[0] == receiver


@pytest.fixture
async def people():
    async with FakeWebhook() as people:
        yield people


@pytest.fixture
def started(tmp_path, people):
    """Starts one with the shipped route, hurried."""

    def start(group_wait="0s", url=None):
        config = yaml.safe_load(CONFIG.read_bytes())
        config["route"]["routes"][0] |= {"group_wait": group_wait, "group_interval": "1s"}
        for receiver in config["receivers"]:
            receiver["webhook_configs"][0]["url"] = people.url
        (tmp_path / CONFIG.name).write_text(yaml.safe_dump(config))
        return server(
            program("prometheus-alertmanager", "alertmanager"),
            f"--config.file={tmp_path / CONFIG.name}",
            f"--storage.path={tmp_path}",
            "--cluster.listen-address=",
            url=url,
        )

    return start


@pytest.fixture
async def alertmanager(started, rig):
    async with started() as url:
        use(rig, url)
        yield url


def use(rig, url):
    """Its clock is a little behind Alertmanager's, and so may be moved on."""
    rig.clock.jump(time.time() - 240 - rig.clock.now())
    rig.configure(tables=f'[channels.am]\ntype = "alertmanager"\nurl = "{url}"')


async def firing(url):
    return sorted(alert["annotations"]["summary"] for alert in await get(f"{url}/api/v2/alerts"))


async def told(people, count):
    """Waits until people have heard of so many distinct alerts, and gives their summaries."""

    async def heard():
        alerts = (alert for message in people.received for alert in message["alerts"])
        alive = (alert for alert in alerts if alert["status"] == "firing")
        each = {alert["fingerprint"]: alert["annotations"]["summary"] for alert in alive}
        return list(each.values()) if len(each) >= count else None

    return await eventually(heard)


async def check(rig, times=1):
    for _ in range(times):
        await rig.call("trigger")


async def test_two_instances_that_batch_differently_leave_each_incident_there_once(
    rig, tmp_path_factory, alertmanager, people
):
    sap, tasks = rig.sap, (DUMPS, query("SELECT trkorr FROM e070", id="requests"))
    async with Rig(tmp_path_factory.mktemp("second")) as second:
        await second.sap.stop()
        second.systems = {"dev100": sap}
        use(second, alertmanager)
        sap.add_dumps(3, at=rig.clock.now() - 60)
        sap.set_transport("DEVK900001", "D")
        await rig.start(*tasks)
        sap.add_dumps(1, at=rig.clock.now() - 40)
        sap.add_dumps(2, error="TIME_OUT", at=rig.clock.now() - 30)
        await check(rig)
        await told(people, 3)
        messages = len(people.received)
        await second.start(*tasks)
        assert not second.state.pending

    def batches(instance):
        return [alert["count"] for alert in instance.alerts() if alert["taskId"] == "dumps"]

    assert (batches(rig), batches(second)) == ([3, 3], [6])
    groups = await get(f"{alertmanager}/api/v2/alerts/groups")
    assert {g["labels"]["task"]: len(g["alerts"]) for g in groups} == {"dumps": 2, "requests": 1}
    await asyncio.sleep(1.5)  # past group_interval, when a repeat would go out
    assert len(people.received) == messages


async def test_a_flap_is_told_again_and_what_resolves_ends_there(rig, alertmanager, people):
    block_queue(rig.sap)
    await rig.start(QUEUES | {"labels": {"cost-center": "4711"}})
    await told(people, 1)
    free_queues(rig.sap)
    await rig.call("edit", taskId="queues-blocked", changes={"priority": "low"})
    await check(rig)
    assert await firing(alertmanager) == []
    block_queue(rig.sap)
    await check(rig)
    assert await told(people, 2) == ["DEV100: Outbound queue Q1 (CRM) is blocked"] * 2
    (alert,) = await get(f"{alertmanager}/api/v2/alerts")
    assert alert["labels"] == {
        "alertname": "HeartbeatFinding",
        "kind": "finding",
        "priority": "low",
        "connection": "dev100",
        "category": "custom",
        "task": "queues-blocked",
        "finding": "queue-outbound:Q1|CRM",
        "episode": "2",
        "cost_center": "4711",
    }
    await rig.call("close", connection="dev100")
    assert await firing(alertmanager) == []


async def test_down_up_down_up_tells_of_each(rig, alertmanager, people):
    await rig.start(DUMPS)
    for turn, outage in enumerate(("down", None, "down", None), 1):
        rig.sap.outage = outage
        await check(rig, 3)
        said = await told(people, turn)
    assert said == ["DEV100 is unreachable", "DEV100 can be checked again"] * 2
    assert "DEV100 is unreachable" not in await firing(alertmanager)


async def test_a_refused_logon_after_an_outage_is_told(rig, alertmanager, people):
    await rig.start(DUMPS)
    rig.sap.outage = "down"
    await check(rig, 3)
    await told(people, 1)
    rig.sap.outage, rig.sap.password = None, "changed"
    rig.sap.expire_sessions()
    await check(rig)
    assert await told(people, 2) == ["DEV100 is unreachable", "DEV100 refused the logon"]
    assert await firing(alertmanager) == ["DEV100 refused the logon"]


async def test_a_restart_inside_group_wait_loses_nothing(rig, started, people):
    async with started(group_wait="1h") as url:
        use(rig, url)
        block_queue(rig.sap)
        await rig.start(QUEUES, reminder(iso(rig.clock.now())))
        before = await firing(url)
    assert len(before) == 2 and people.received == []
    async with started(url=url):
        await rig.wait(60)
        assert sorted(await told(people, 2)) == before


async def test_what_came_and_went_while_it_was_down_is_still_told(rig, started, people, free_port):
    use(rig, f"http://127.0.0.1:{free_port}")
    block_queue(rig.sap)
    await rig.start(QUEUES)
    free_queues(rig.sap)
    await rig.wait(120)
    await check(rig)
    async with started(group_wait="1s", url=f"http://127.0.0.1:{free_port}"):
        await check(rig)
        assert await told(people, 1) == ["DEV100: Outbound queue Q1 (CRM) is blocked"]
    assert not rig.state.pending
