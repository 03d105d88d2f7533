import json
import math
import os
import re
import subprocess
import time
from functools import partial
from itertools import groupby
from pathlib import Path
from string import Template

import pytest

from events.model.times import HOUR
from tests.ops.programs import OPS, eventually, get, program, served, server
from tests.rig import DUMPS

DASHBOARD = json.loads((OPS / "grafana/dashboards/heartbeat.json").read_bytes())
PANELS = {panel["title"]: panel for panel in DASHBOARD["panels"] if panel["type"] != "row"}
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


def test_the_dashboard_passes_grafanas_schema(tmp_path):
    assert type_errors(DASHBOARD, tmp_path) == ""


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
