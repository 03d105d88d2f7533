import asyncio
import time

import pytest
import yaml

from tests.fakes.webhook import FakeWebhook
from tests.ops.programs import OPS, eventually, get, program, run, served, server
from tests.rig import DUMPS, Rig, query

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
async def alertmanager(tmp_path, people):
    """With the shipped route, hurried."""
    config = yaml.safe_load(CONFIG.read_bytes())
    config["route"]["routes"][0] |= {"group_wait": "0s", "group_interval": "1s"}
    for receiver in config["receivers"]:
        receiver["webhook_configs"][0]["url"] = people.url
    (tmp_path / CONFIG.name).write_text(yaml.safe_dump(config))
    async with server(
        program("prometheus-alertmanager", "alertmanager"),
        f"--config.file={tmp_path / CONFIG.name}",
        f"--storage.path={tmp_path}",
        "--cluster.listen-address=",
    ) as url:
        yield url


async def test_two_instances_that_batch_differently_leave_each_finding_there_once(
    rig, tmp_path_factory, alertmanager, people
):
    sap, tasks = rig.sap, (DUMPS, query("SELECT trkorr FROM e070", id="requests"))
    async with Rig(tmp_path_factory.mktemp("second")) as second:
        await second.sap.stop()
        second.systems = {"dev100": sap}
        for instance in (rig, second):
            instance.clock.jump(time.time() - instance.clock.now())
            channel = f'[channels.am]\ntype = "alertmanager"\nurl = "{alertmanager}"'
            instance.configure(tables=channel)
        sap.add_dumps(3, at=rig.clock.now() - 60)
        sap.set_transport("DEVK900001", "D")
        async with served(rig, *tasks):
            sap.add_dumps(2, error="TIME_OUT", at=rig.clock.now() - 30)
            await rig.call("trigger")
            assert not rig.state.pending

        async def told_of_all():
            return len({a["fingerprint"] for n in people.received for a in n["alerts"]}) == 6

        await eventually(told_of_all)
        told = len(people.received)
        async with served(second, *tasks):
            assert not second.state.pending

    def batches(instance):
        return [alert["count"] for alert in instance.alerts() if alert["taskId"] == "dumps"]

    assert (batches(rig), batches(second)) == ([3, 2], [5])
    groups = await get(f"{alertmanager}/api/v2/alerts/groups")
    assert {g["labels"]["task"]: len(g["alerts"]) for g in groups} == {"dumps": 5, "requests": 1}
    received = await get(f"{alertmanager}/metrics")
    assert 'alertmanager_alerts_received_total{status="firing",version="v2"} 12' in received
    await asyncio.sleep(1.5)  # past group_interval, when a repeat would go out
    assert len(people.received) == told
