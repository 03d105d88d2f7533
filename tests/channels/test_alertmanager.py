import asyncio
import shutil
import subprocess
import time

import aiohttp
import pytest
from msgspec.structs import replace

from events.model.times import DAY
from tests.channels.alerts import alert, channel, dumps, send
from tests.clock import NOW, FakeClock, at
from tests.incidents.night import IDOCS, add_idoc

PROGRAM = shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")
CONFIG = """
route: {receiver: hook, group_by: [task, subject], group_wait: 0s}
receivers: [{name: hook, webhook_configs: [{url: "%s"}]}]
"""


def grouped(count, groups):
    return tuple(replace(f, group=f"Z{n % groups}") for n, f in enumerate(dumps(*range(count))))


class Real:
    def __init__(self, url, session):
        self.url, self._session = url, session

    async def firing(self):
        async with self._session.get(f"{self.url}/api/v2/alerts") as reply:
            return [entry["labels"] for entry in await reply.json()]

    async def send(self, late=0, **changes):
        now = time.time()
        message = alert(at=now - late, **changes)
        attempt = await send("alertmanager", self.url, message, FakeClock(now))
        assert attempt.outcome == "delivered", attempt


@pytest.fixture
async def real(tmp_path, hook, free_port):
    if not PROGRAM:
        pytest.skip("prometheus-alertmanager is not installed")
    (tmp_path / "config.yml").write_text(CONFIG % hook.url)
    arguments = [
        f"--config.file={tmp_path / 'config.yml'}",
        f"--storage.path={tmp_path}",
        f"--web.listen-address=127.0.0.1:{free_port}",
        "--cluster.listen-address=",
    ]
    process = await asyncio.create_subprocess_exec(PROGRAM, *arguments, stderr=subprocess.PIPE)
    try:
        while b"Listening on" not in (line := await process.stderr.readline()):
            assert line, "Alertmanager did not start"
        async with aiohttp.ClientSession() as session:
            yield Real(f"http://127.0.0.1:{free_port}", session)
    finally:
        process.kill()
        await process.communicate()


async def test_alertmanager_holds_each_finding_once_from_instances_that_batch_differently(real):
    await real.send(id="one", findings=dumps(1, 2, 3))
    await real.send(id="two", findings=dumps(1), title="1 new dump found")
    await real.send(id="three", findings=dumps(2, 3, 4))
    firing = sorted((labels["task"], labels["finding"]) for labels in await real.firing())
    assert firing == [("dumps", id) for id in "1234"]


async def test_a_storm_that_opens_no_incident_goes_as_its_groups(real):
    await real.send(findings=grouped(862, 3))
    assert len(await real.firing()) == 3


async def test_a_delivery_that_is_days_late_is_still_passed_on(real, hook):
    await real.send(late=3 * DAY, findings=dumps(1))
    await hook.wait_for(received=1)
    [entry] = hook.received[0]["alerts"]
    assert entry["status"] == "firing"
    assert entry["annotations"]["description"] == "TIME_OUT in ZREPORT_1"


async def test_a_recovery_ends_its_problem(real):
    about = {"subject": "connection:dev100", "task": None, "category": None, "findings": ()}
    await real.send(kind="problem", late=60, **about)
    assert await real.firing() == [
        {
            "alertname": "HeartbeatProblem",
            "kind": "problem",
            "subject": "connection:dev100",
            "connection": "dev100",
            "priority": "high",
        }
    ]
    await real.send(kind="recovery", **about)
    assert [labels["kind"] for labels in await real.firing()] == ["recovery"]


@pytest.mark.parametrize("tail", ["", "/", "/api/v2/alerts"])
async def test_the_address_may_be_the_base_or_the_endpoint(hook, tail):
    await send("alertmanager", hook.url + tail)
    assert hook.attempts[0].path == "/hook/api/v2/alerts"


async def test_an_alert_starts_no_later_than_it_is_sent_when_the_clock_went_back(hook):
    await send("alertmanager", hook.url, clock=FakeClock(NOW - DAY))
    entry = hook.received[0][0]
    assert at(entry["startsAt"]) == NOW - DAY < at(entry["endsAt"])


async def test_one_refused_batch_does_not_lose_the_others(hook):
    hook.script = [400]
    attempt = await send("alertmanager", hook.url, alert(findings=grouped(250, 250)))
    assert (attempt.outcome, len(hook.received[0])) == ("refused", 50)


async def test_annotations_carry_no_mention_on_to_chat_tools(hook):
    await send("alertmanager", hook.url, alert(title="<!here>", body="<!here>"))
    assert b"<!here>" not in hook.attempts[0].raw


async def test_20000_findings_go_as_their_causes(rig, hook):
    rig.configure(tables=f'[channels.am]\ntype = "alertmanager"\nurl = "{hook.url}"')
    for number in range(20_000):
        add_idoc(rig.sap, type=f"TYPE{number % 4}")
    await rig.start(IDOCS)
    assert [len(entries) for entries in hook.received] == [4] and not rig.state.pending


async def test_an_attempt_goes_on_from_where_the_last_one_ended(hook):
    opened, storm = channel("alertmanager", hook.url), alert(findings=grouped(1000, 1000))
    hook.script = [200, 200, 503, 200, 503]
    outcomes = [(await opened.send(storm)).outcome for _ in range(3)]
    await opened.close()
    assert outcomes == ["failed", "failed", "delivered"]
    assert [len(entries) for entries in hook.received] == [200] * 5
