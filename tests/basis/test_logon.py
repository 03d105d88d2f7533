"""Rule 7 for the operating system's user, and where its password may go."""

import pytest
from yarl import URL

from events.model.times import HOUR
from heartbeat.sap.control import addresses, replies
from heartbeat.workspace.settings.schema import ControlSettings
from tests.basis.servers import configure, take_lock
from tests.faces.conftest import heartbeat  # noqa: F401
from tests.rig import DUMPS, check

LOGON = 'username = "devadm", password = "demo"'
TASKS = (DUMPS, *map(check, ("instances", "work-processes", "locks", "dispatcher-queues")))


def with_a_password(rig):
    return {method for _, method, has_one in rig.sap.sapcontrol.calls if has_one}


async def test_only_a_protected_method_gets_the_password(rig):
    rig.sap.opened_methods = {"GetQueueStatistic"}
    configure(rig, LOGON)
    await rig.start(*TASKS)
    assert await rig.beat(3) == []
    assert with_a_password(rig) == {"ABAPGetWPTable", "EnqGetLockTable", "EnqGetStatistic"}


async def test_a_wrong_password_is_sent_once_to_all_instances_across_restarts(rig):
    rig.sap.opened_methods, rig.sap.os_password = set(), "changed"
    configure(rig, LOGON)
    await rig.start(*TASKS)
    await rig.wait(HOUR)
    await rig.restart()
    fixes = {result["fix"] or "" for result in (await rig.call("doctor"))["results"]}
    assert {fix.split()[-1] for fix in fixes if "heartbeat resume" in fix} == {"dev100"}
    await rig.call("trigger")
    await rig.wait(HOUR)
    assert rig.sap.refused_os_logons == 1
    (problem,) = rig.alerts()
    assert "refused the logon of devadm" in problem["body"]

    rig.sap.add_dumps(1)
    rig.sap.set_instance("YELLOW", 1)
    assert len(await rig.beat()) >= 2  # ADT and the open methods go on

    rig.sap.os_password = "demo"
    take_lock(rig.sap, 13 * HOUR)
    await rig.call("resume", id="dev100")
    assert "ANNA has held locks for over 12h" in await rig.beat()
    assert rig.sap.refused_os_logons == 1


async def test_a_host_that_only_the_server_names_gets_no_password(rig):
    rig.sap.opened_methods = set()
    rig.sap.execute("UPDATE _INSTANCES SET hostname = 'localhost' WHERE NR = 1")
    configure(rig, LOGON)
    await rig.start(check("locks"))
    await rig.wait(HOUR)
    assert with_a_password(rig) == set()
    assert "No password goes to localhost" in rig.alerts()[0]["body"]
    configure(rig, f'{LOGON}, hosts = ["localhost"]')
    await rig.reload()
    await rig.call("trigger")
    assert "EnqGetLockTable" in with_a_password(rig)


@pytest.mark.parametrize(
    ("url", "refusal"),
    [
        ("https://prd.example.com:50114", ""),
        ("https://app1.example.com:50014", ""),
        ("https://app2.example.com:50014", "not among sapcontrol's hosts"),
        ("http://prd.example.com:50013", "plain HTTP"),
        ("http://app1.example.com:50013", "plain HTTP"),
    ],
)
def test_a_password_goes_only_to_configured_hosts_over_tls(url, refusal):
    hosts = {"app1": "app1.example.com"}
    settings = ControlSettings(id="prd", url="https://prd.example.com:50014", hosts=hosts)
    said = addresses.why_no_password(settings, URL(url))
    assert refusal in said and bool(said) == bool(refusal)


@pytest.mark.parametrize("method", ["Stop", "OSExecute", "EnqRemoveLocks"])
def test_no_method_that_writes_can_be_sent(method):
    with pytest.raises(ValueError, match="only read"):
        replies.request(method)


async def test_doctor_says_which_methods_are_open_and_what_opens_the_rest(rig):
    rig.sap.opened_methods = set()
    await rig.start(check("work-processes"))
    results = {result["test"]: result for result in (await rig.call("doctor"))["results"]}
    assert results["methods"]["outcome"] == "failed"
    assert "Open: GetSystemInstanceList, GetProcessList" in results["methods"]["detail"]
    assert "service/protectedwebmethods = SDEFAULT -ABAPGetWPTable" in results["methods"]["fix"]


async def test_doctor_and_init_find_the_service(rig, heartbeat, sapcontrol_is_sought_at, tmp_path):  # noqa: F811
    sapcontrol_is_sought_at.append(rig.sap.sapcontrol_url)
    rig.sap.opened_methods = set()
    rig.configure()
    assert f"It answers at {rig.sap.sapcontrol_url}" in (await heartbeat("doctor")).out
    (folder := tmp_path / "new").mkdir()
    system = ("--id", "dev100", "--url", rig.sap.url, "--user", "MONITOR")
    said = (await heartbeat("init", *system, folder=folder)).out
    assert "Protected: ABAPGetWPTable" in said and "service/protectedwebmethods" in said
    assert rig.sap.sapcontrol_url in (folder / "heartbeat.toml").read_text()
    assert with_a_password(rig) == set()
