import json
import math
import os
import re
import ssl
import subprocess
import time
from datetime import UTC, datetime
from functools import partial
from itertools import groupby
from pathlib import Path
from string import Template

import pytest
import trustme

from events.model.times import DAY, HOUR
from tests.basis import servers
from tests.ops.programs import OPS, eventually, get, program, served, server
from tests.rig import DUMPS, check, query

DASHBOARD = json.loads((OPS / "grafana/dashboards/heartbeat.json").read_bytes())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
LANDSCAPE = json.loads((OPS / "grafana/dashboards/landscape.json").read_bytes())
METRIC = re.compile(r"heartbeat_\w+")

# The schema's enums become the strings that JSON has, and Grafana fills in what is left out.
TYPES = """
import type { Dashboard, Panel, RowPanel } from "%(types)s/index.gen";
type Json<T> = 0 extends 1 & T ? any : T extends string ? `${T}` : T extends (infer E)[] ? Json<E>[]
  : T extends object ? { [K in keyof T]?: Json<T[K]> } : T;
"""


def type_errors(dashboard, folder):
    """What tsc says against @grafana/schema, which has a file for each type of panel's options."""
    places = map(Path, filter(None, os.environ.get("NODE_PATH", "").split(os.pathsep)))
    wanted = ("@grafana/schema", "typescript")
    modules = next((p for p in places if all((p / name).is_dir() for name in wanted)), None)
    if not modules:
        pytest.skip("@grafana/schema and typescript are not on NODE_PATH")
    types = (modules / "@grafana/schema/dist/types").resolve().as_posix()
    values = [("Dashboard", dashboard)]
    for panel in dashboard["panels"]:
        values.append(("RowPanel" if panel["type"] == "row" else "Panel", panel))
        if panel["type"] != "row":
            kind = panel["type"].replace("-", "")
            own = f'import("{types}/raw/composable/{kind}/panelcfg/x/types.gen")'
            values.append((f"{own}.Options", panel["options"]))
            if custom := panel["fieldConfig"]["defaults"].get("custom"):
                values.append((f"{own}.FieldConfig", custom))
    lines = [f"({json.dumps(value)}) satisfies Json<{type}>;" for type, value in values]
    (folder / "dashboard.ts").write_text(TYPES % {"types": types} + "\n".join(lines))
    options = ["--noEmit", "--strict", "--skipLibCheck", "--lib", "es2022", "dashboard.ts"]
    tsc = [program("node"), modules / "typescript/bin/tsc", *options]
    done = subprocess.run(tsc, cwd=folder, capture_output=True, text=True)
    return done.stdout + done.stderr


@pytest.mark.parametrize("dashboard", [DASHBOARD, LANDSCAPE], ids=["service", "landscape"])
def test_a_dashboard_passes_grafanas_schema(dashboard, tmp_path):
    assert type_errors(dashboard, tmp_path) == ""


def test_the_schema_check_sees_a_wrong_key_or_value(tmp_path):
    text = json.dumps(DASHBOARD)
    mistakes = {"gridPos": "gridPlace", "colorMode": "colourMode", "stepBefore": "stepAhead"}
    for right, wrong in mistakes.items():
        text = text.replace(right, wrong)
    errors = type_errors(json.loads(text), tmp_path)
    assert [wrong for wrong in mistakes.values() if wrong not in errors] == []


def prometheus(folder, address):
    target = {"targets": [address.removeprefix("http://")]}
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "500ms"},
        "rule_files": [str(OPS / "prometheus/rules.yml")],
        "scrape_configs": [{"job_name": "heartbeat", "static_configs": [target]}],
    }
    (path := folder / "prometheus.yml").write_text(json.dumps(config))
    return server(program("prometheus"), f"--config.file={path}", f"--storage.tsdb.path={folder}")


async def ask(url, expression):
    return (await get(f"{url}/api/v1/query", query=expression))["data"]["result"]


async def drawn(url, target, start, end, connection):
    """The numbers that Grafana would be given for one query, series after series."""
    expression = Template(target["expr"]).substitute(
        instance=".*", connection=connection, __rate_interval="5s", __range="1m"
    )
    start = end if target.get("instant") else start
    span = {"start": f"{start:.3f}", "end": f"{end:.3f}", "step": "0.1"}
    found = (await get(f"{url}/api/v1/query_range", query=expression, **span))["data"]["result"]
    numbers = (float(value) for series in found for _, value in series["values"])
    return [number for number in numbers if math.isfinite(number)]


async def test_every_panel_has_data_through_an_outage_an_auto_pause_and_a_recovery(rig, tmp_path):
    rig.clock.jump(time.time() - 2 * HOUR - rig.clock.now())
    await rig.add_system("prd100")
    rig.configure("maxConsecutiveErrors = 4")
    tasks = (DUMPS, DUMPS | {"id": "prd", "connectionId": "prd100"})
    async with served(rig, *tasks) as address, prometheus(tmp_path, address) as url:

        async def scraped():
            await eventually(partial(ask, url, f"timestamp(up) > {time.time()} and up == 1"))

        await scraped()
        start = time.time()
        await scraped()
        rig.sap.outage = "down"
        for _ in range(2):
            await rig.beat(2)
            await scraped()
        rig.sap.outage = None
        rig.sap.add_dumps(2)
        await rig.beat(3)
        await scraped()
        draw = partial(drawn, url, start=start, end=time.time() + 0.1)

        for connection in (".*", "dev100"):
            for title, panel in PANELS.items():
                for target in panel["targets"]:
                    assert await draw(target, connection=connection), f"{title} is empty"

        async def shown(title, connection):
            panel = PANELS[title]
            numbers = await draw(panel["targets"][0], connection=connection)
            words = panel["fieldConfig"]["defaults"]["mappings"][0]["options"]
            return [words[f"{number:g}"]["text"] for number, _ in groupby(numbers)]

        story = ["Checked", "Failing", "Auto-paused", "Checked"]
        assert await shown("State of each system", "dev100") == story
        assert await shown("State of each system", "prd100") == ["Checked"]
        assert await shown("Service", ".*") == ["Running"]

        groups = (await get(f"{url}/api/v1/rules"))["data"]["groups"]
        for rule in (rule for group in groups for rule in group["rules"]):
            assert rule["health"] == "ok", rule
            for name in METRIC.findall(rule["query"]):
                assert await ask(url, name), f"{rule['name']} reads {name}, which does not exist"


async def test_each_panel_of_the_landscape_shows_saps_own_figure(rig, tmp_path):
    rig.clock.jump(time.time() - HOUR - rig.clock.now())
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    ends = datetime.fromtimestamp(time.time() + 90 * DAY, UTC)
    trustme.CA().issue_cert("127.0.0.1", not_after=ends).configure_cert(tls)
    await rig.sap.start(tls=tls)
    await servers.use_sapcontrol(rig)
    servers.configure(rig, connection="allowSelfSigned = true")
    rig.sap.execute("DELETE FROM _LOCKS")
    rig.sap.execute("UPDATE _PROCESSES SET AT = ?", [int(time.time() - 9 * DAY)])
    rig.sap.execute("UPDATE _QUEUES SET Now = 4 WHERE Typ = 'ABAP/DIA'")
    rig.sap.lock_table_size = 4
    servers.take_lock(rig.sap, HOUR - 300)
    servers.occupy(rig.sap, 3)
    types = ("instances", "work-processes", "locks", "dispatcher-queues", "certificates")
    own = query("SELECT COUNT(*) FROM trfcqin", metric="inbound", alertThreshold=99)
    async with (
        served(rig, DUMPS, own, *map(check, types)) as address,
        prometheus(tmp_path, address) as url,
    ):
        await eventually(partial(ask, url, "heartbeat_findings_total"))
        rig.sap.add_dumps(2)
        await rig.beat()
        await eventually(partial(ask, url, "heartbeat_findings_total == 2"))
        now = time.time()
        highest = {
            panel["title"]: max(await drawn(url, panel["targets"][0], now, now, "dev100"))
            for panel in LANDSCAPE["panels"]
            if panel["type"] != "row"
        }
    assert highest.pop("Findings by check") >= 2  # Prometheus extrapolates
    assert highest == {
        "Open incidents": 1,
        "Instance state": 3,
        "Free work processes": 7,
        "Queue depth": 4,
        "Locks": 1,
        "Oldest lock": pytest.approx(HOUR, abs=2),
        "Lock table in use": 0.25,
        "Days to a certificate's end": pytest.approx(90, abs=0.1),
        "Your values": len(rig.sap.rows("TRFCQIN")),
    }
