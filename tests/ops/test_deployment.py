"""No test has a running systemd or a Docker engine. These check what can be checked without."""

import json
import re
import subprocess
import sys
import tomllib

import yaml

from heartbeat.simulator.serve import seed
from tests.ops.programs import OPS, ROOT, get, run, served

UNIT = OPS / "systemd/heartbeat.service"
DOCKER = OPS / "docker"
SERVICES = yaml.safe_load((DOCKER / "compose.yaml").read_bytes())["services"]


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    # It insists that the program exists.
    text = UNIT.read_text().replace("/opt/heartbeat/bin/heartbeat", sys.executable)
    (tmp_path / UNIT.name).write_text(text)
    assert run("systemd-analyze", "verify", tmp_path / UNIT.name) == ""


def test_systemd_rates_the_units_exposure_at_two_of_ten_or_less():
    assert "OK" in run("systemd-analyze", "security", "--offline=yes", "--threshold=20", UNIT)


def test_the_image_is_given_every_package_and_copies_nothing_that_is_ignored():
    lines = re.findall(
        r"(?m)^COPY (?!--from)(?:--\S+ )?(.*) \S+$", (DOCKER / "Dockerfile").read_text()
    )
    copied = {source for line in lines for source in line.split()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert copied >= {"pyproject.toml", project["project"]["readme"], *packages}
    kept = re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text())
    for path in (ROOT / source for source in copied):
        assert path.exists()
        assert any(path.is_relative_to(ROOT / name) for name in kept), path


def test_compose_publishes_on_loopback_only_and_mounts_only_what_exists():
    for service in SERVICES.values():
        assert all(port.startswith("127.0.0.1:") for port in service["ports"])
        mounts = [volume.partition(":")[0] for volume in service.get("volumes", ())]
        assert all((DOCKER / mount).exists() for mount in mounts if mount.startswith("."))


async def test_the_workspace_that_compose_starts_with_finds_something_and_measures_sap(
    rig, monkeypatch
):
    seed(rig.sap)
    for name, value in SERVICES["heartbeat"]["environment"].items():
        monkeypatch.setenv(name, value)
    settings = (DOCKER / "demo/heartbeat.toml").read_text()
    await rig.sap.start_sapcontrol()
    rig.sap.opened_methods = set(rig.sap.sapcontrol.methods)
    here = {"http://simulator:8000": rig.sap.url, "0.0.0.0:9871": "127.0.0.1:0"}
    here["http://simulator:50013"] = rig.sap.sapcontrol_url
    for in_compose, on_loopback in here.items():
        assert in_compose in settings
        settings = settings.replace(in_compose, on_loopback)
    rig.workspace.settings.write_text(settings)
    rig.write((DOCKER / "demo/heartbeat.json").read_text())
    async with served(rig) as address:
        assert await get(f"{address}/healthz") == "ok\n"
        assert not rig.state.health
        told = {id for id, watch in rig.state.tasks.items() if watch.notified_at}
        assert told == {"dumps", "jobs", "idocs", "locks"}
        assert 'heartbeat_sap_value{connection="dev100"' in await get(f"{address}/metrics")


def test_a_json_log_has_one_object_a_line_whatever_the_message_holds():
    code = (
        "import logging; from heartbeat.faces.logs import set_up_logging; set_up_logging('json');"
        r"""logging.getLogger('heartbeat').error('SAP said: %s', 'two\n"lines"\x1b[2J',"""
        "exc_info=ValueError('a bug'))"
    )
    ran = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    [line] = ran.stderr.splitlines()
    entry = json.loads(line)
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]+Z", entry.pop("time"))
    assert entry == {
        "level": "error",
        "logger": "heartbeat",
        "message": 'SAP said: two\n"lines"\x1b[2J',
        "traceback": "ValueError: a bug",
    }
