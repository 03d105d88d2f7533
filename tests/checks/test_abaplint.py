"""Every SELECT that we generate, before a parser that we did not write.

Needs Node, with the folder that holds @abaplint/core in NODE_PATH.
"""

import json
import shutil
import subprocess

import pytest

from actors.ports import Read
from events.model.finding import Window
from heartbeat.checks.assignment import probes
from heartbeat.checks.catalog import CATALOG, MORNING
from heartbeat.sap.port import Table
from heartbeat.sap.sql import parse
from heartbeat.sap.statements import wrap
from heartbeat.simulator.backlog import OldSystem
from tests.checks.landscape import builtin, landscape
from tests.sap.test_sql import ACCEPTED

LINT = """
const { Config, MemoryFile, Registry } = require("@abaplint/core");
const queries = JSON.parse(require("fs").readFileSync(0, "utf8"));
const config = new Config(JSON.stringify({
  global: { files: "/**/*.*" },
  syntax: { version: "v758", errorNamespace: "^ZNONE" },
  rules: { parser_error: true, check_syntax: true },
}));
const registry = new Registry(config);
queries.forEach((query, n) => registry.addFile(
  new MemoryFile(`z${n}.prog.abap`, `REPORT z${n}.\\n${query}\\n INTO TABLE @DATA(r).`)));
const issues = registry.parse().findIssues();
console.log(JSON.stringify(issues.map((issue) => queries[parseInt(issue.getFilename().slice(1))])));
"""
VALUES = {
    "patterns": ["z_a*", "it's"],
    "names": ["DEVK900001", "DEVK900002", "K900003"],
    "duration": "1h",
    "percent": 50,
    "schedule": "06:00",
}
ON_SQL = {type: declared for type, declared in CATALOG.items() if declared.tables}


@pytest.fixture(scope="module")
def rejected():
    node = shutil.which("node")
    find = [node, "-e", "require.resolve('@abaplint/core')"]
    if not node or subprocess.run(find, capture_output=True).returncode:
        pytest.skip("@abaplint/core is not on NODE_PATH")

    def lint(statements):
        texts = json.dumps(["\n ".join(wrap(tokens, 200, 254)) for tokens in statements])
        run = subprocess.run([node, "-e", LINT], input=texts.encode(), capture_output=True)
        assert run.returncode == 0, run.stderr
        return set(json.loads(run.stdout))

    return lint


async def generated(transport="adt"):
    """What the checks send, merged and, as every read comes back cut, narrowed."""
    sent = []

    async def select(select, limit):
        sent.append(select)
        cells = {"VBERROR": [("KEY",)]}.get(select.tables[0], [])
        if "GROUP" in select.tokens:
            return Table(("C0",), [("20270326", "14", "140000", "145959", "2", "1", "2")])
        return Table((), cells, cut=True)

    checks = [
        builtin(
            type, **{field.name: VALUES[field.kind] for field in declared.fields if wanted(field)}
        )
        for type, declared in ON_SQL.items()
        for wanted in (lambda field: field.required, lambda field: True)
    ]
    async with landscape(transport) as dev:
        await dev.round()  # the clock and the zone are the client's own queries
        dev.system.sap.select = select
        await dev.round(*checks)
    return sent + [probe for check in checks for probe in probes(check).values()]


async def sent_to_an_old_system():
    """With its pages, counts and lookups, and the one request for all that is empty."""
    checks = [builtin(task["check"]["type"]) for task in MORNING if task["check"]["type"] in ON_SQL]
    async with landscape(cap=150) as dev:
        old = OldSystem(dev.simulator, 0.03)
        for _ in range(3):
            await dev.round(*(Read(check, Window(dev.clock.now() - 300)) for check in checks))
            dev.clock.advance(300)
            dev.simulator.execute("DELETE FROM EDIDC WHERE rowid % 500 = 0")
            old.fail_idoc(0)
        sent = [query for query in dev.simulator.queries if "@" not in query]
    assert all(
        any(word in query for query in sent) for word in ("SVERS WHERE", "LIKE", "DOCNUM IN")
    )
    return {parse(query).tokens for query in sent}


async def test_every_generated_select_can_go_over_rfc():
    selects = await generated("rfc")
    assert {table for b in CATALOG.values() for table in b.tables} <= {s.tables[0] for s in selects}
    assert not [select for select in selects if isinstance(select.over_rfc, str)]


async def test_abaplint_accepts_every_generated_and_respelt_select(rejected):
    statements = {select.tokens for select in await generated()}
    statements |= {select.tokens for select in await generated("rfc")}
    statements |= await sent_to_an_old_system()
    statements |= {parse(typed).tokens for typed, _ in ACCEPTED}
    wrong = "SELECT A FROM T LIMIT 1"  # shows that it can refuse
    assert rejected([*statements, wrong.split()]) == {wrong}
