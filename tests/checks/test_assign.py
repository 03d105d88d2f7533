"""Which check a task gets."""

import subprocess
import sys
from typing import get_args

import pytest

from events.model.errors import BadInput
from events.model.finding import PlannedRead
from events.model.policy import OVER_RFC, Capability, ConnectionPolicy
from heartbeat.checks.assignment import probes
from heartbeat.checks.catalog import MORNING
from tests.checks.landscape import builtin, check_for

WATCH = "SELECT trkorr, trstatus FROM e070 WHERE trkorr = 'DEVK900001'"
TOLD = {"checkInstructions": ["Only on weekdays"]}
MODEL = {"model": "gpt-4o-mini"}
TRANSPORT = {"category": "transport"}


@pytest.mark.parametrize(
    ("task", "type", "judged"),
    [
        ({"reminderOnly": True, "check": "dumps", **TOLD}, "reminder", False),
        ({"category": "reminder", "sampleQuery": "nonsense"}, "reminder", False),
        ({"check": "IDocs_Error", "sampleQuery": WATCH, **TRANSPORT}, "idocs-error", False),
        ({"check": "dumps", "condition": "In Z programs"}, "dumps", True),
        ({"check": {"type": "query"}, "sampleQuery": WATCH, **TRANSPORT}, "query", False),
        ({"sampleQuery": WATCH, **TRANSPORT, **TOLD, **MODEL}, "transport-released", False),
        ({"description": "Watch k900123", **TRANSPORT, **TOLD}, "transport-released", False),
        ({"description": "Important: DEVK9A0001", **TRANSPORT}, "transport-released", False),
        ({"description": "Is DEVK900001 imported?", **TRANSPORT, **MODEL}, "agent", True),
        ({"description": "Watch my workbench requests", **TRANSPORT, **MODEL}, "agent", True),
        ({"sampleQuery": f"{WATCH} AND trstatus = 'R'", **TRANSPORT}, "query", False),
        ({"sampleQuery": WATCH.replace("e070", "e071"), **TRANSPORT}, "query", False),
        ({"sampleQuery": WATCH, **TOLD}, "query", True),
        ({"sampleQuery": WATCH, "category": "dump"}, "query", False),
        ({"category": "dump", **TOLD, **MODEL}, "dumps", True),
        ({"category": "job", **MODEL}, "jobs", False),
        ({"category": "job", **TOLD}, "jobs", True),
        ({"category": "job", **TOLD, **MODEL}, "agent", True),
        ({"category": "idoc"}, "idocs-error", False),
        ({"category": "idoc", **TOLD, **MODEL}, "agent", True),
        ({"description": "Anything odd", **MODEL}, "agent", True),
    ],
)
def test_a_task_gets_the_first_check_that_fits(task, type, judged):
    check = check_for(**task)
    assert (check.assignment.type, check.assignment.judged) == (type, judged)


@pytest.mark.parametrize(
    ("query", "requests"),
    [
        ("select * from E070 where TRKORR='devk900001'.", "DEVK900001"),
        ("SELECT SINGLE trstatus FROM e070 e WHERE e.trkorr EQ 'DEVK900001'", "DEVK900001"),
        ("SELECT * FROM e070 WHERE trkorr LIKE '%K900123' ORDER BY trkorr", "K900123"),
        ("SELECT * FROM e070 WHERE trkorr IN ('DEVK900001','K900002')", "DEVK900001, K900002"),
        (
            "SELECT * FROM e070 a JOIN e07t t ON a~trkorr = t~trkorr WHERE a~trkorr = 'DEVK900001'",
            "DEVK900001",
        ),
    ],
)
def test_a_query_on_e070_by_request_alone_is_a_release_watch_even_over_rfc(query, requests):
    check = check_for(
        sampleQuery=query, system=ConnectionPolicy(capabilities=OVER_RFC), **TRANSPORT
    )
    assert check.assignment.label == f"release of {requests}"


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ({"description": "Anything odd"}, "no model is configured"),
        ({"check": "dump"}, 'Did you mean "dumps"'),
        ({"check": {}}, 'needs a "type"'),
        ({"check": {"type": ["jobs"]}}, "not a type of check"),
        ({"check": {"type": "jobs", "olderThen": "1h"}}, 'Did you mean "olderThan"'),
        ({"check": {"type": "jobs", "olderThan": "soon"}}, 'olderThan: "soon" is not a length'),
        ({"check": {"type": "jobs", "name": {"a": 1}}}, "name: expected text"),
        ({"check": {"type": "jobs", "name": "Z\nA"}}, "is not a name"),
        ({"check": {"type": "jobs", "name": ["Z"] * 51}}, "more than 50"),
        ({"check": {"type": "number-ranges", "percent": 101}}, "not a percentage"),
        ({"check": "transport-released"}, '"transport" is needed'),
        ({"check": {"type": "transport-released", "transport": "DEVK*"}}, "without"),
        ({"check": {"type": "jobs-not-run", "name": " , "}}, '"name" is needed'),
        ({"check": "query"}, "needs its SELECT"),
        ({"sampleQuery": "DELETE FROM e070"}, "sampleQuery: A query must start with SELECT"),
    ],
)
def test_a_task_that_gets_no_check_is_told_why(task, message):
    with pytest.raises(BadInput, match=message):
        check_for(**task)


def test_fields_may_be_written_loosely():
    tidy = builtin("jobs", name=["ZA*", "ZB"], olderThan="90m")
    assert builtin("JOBS", Name="ZA%, ZB", older_than="90", user=[], exclude="") == tidy
    assert tidy.assignment.label == "failed and long-running jobs (name ZA* ZB, older than 1h 30m)"


def test_allow_tables_holds_for_queries_built_in_checks_and_plans():
    system = ConnectionPolicy(allow_tables=("TBTC*",))
    assert check_for(check="jobs", system=system).assignment.type == "jobs"
    plan = (PlannedRead("execute_data_query", WATCH),)
    for task in ({"check": "idocs-error"}, {"sampleQuery": WATCH}, {"plan": plan, **MODEL}):
        with pytest.raises(BadInput, match="not in this connection's allowTables"):
            check_for(system=system, **task)


def test_a_query_that_rfc_cannot_express_is_refused_with_the_reason():
    query = "SELECT status, COUNT(*) FROM tbtco GROUP BY status"
    assert check_for(sampleQuery=query).assignment.type == "query"
    with pytest.raises(BadInput, match=r"uses RFC.*GROUP BY"):
        check_for(sampleQuery=query, system=ConnectionPolicy(capabilities=OVER_RFC))


def test_personal_data_makes_a_check_private_and_cannot_be_planned():
    query = "SELECT pernr FROM pa0008"
    assert (
        builtin("users-locked").assignment.private
        and check_for(sampleQuery=query).assignment.private
    )
    assert not (
        builtin("jobs").assignment.private or check_for(sampleQuery=WATCH).assignment.private
    )
    with pytest.raises(BadInput, match="no model may read"):
        check_for(plan=(PlannedRead("execute_data_query", query),), **MODEL)


def test_a_plan_does_not_change_what_a_free_form_check_is_called():
    planned = check_for(plan=(PlannedRead("analyze_abap_dumps"),), **MODEL)
    assert planned.assignment.label == check_for(**MODEL).assignment.label


def test_a_query_has_a_probe_for_each_of_its_tables():
    query = "SELECT j~jobname FROM tbtco j JOIN usr02 u ON u~bname = j~sdluname"
    found = probes(check_for(sampleQuery=query))
    assert [" ".join(select.tokens) for select in found.values()] == [
        "SELECT * FROM TBTCO",
        "SELECT BNAME FROM USR02",
    ]


def test_the_morning_preset_needs_no_model_and_reads_nothing_private():
    able = ConnectionPolicy(capabilities=get_args(Capability))
    checks = [check_for(system=able, **document) for document in MORNING]
    assert len({check.assignment.type for check in checks}) == len(MORNING) == 19
    assert not any(check.assignment.judged or check.assignment.private for check in checks)


def test_the_catalog_loads_no_heavy_library():
    code = "import sys, heartbeat.checks.catalog; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True).stdout
    assert not {b"lark", b"lxml", b"aiohttp"} & set(loaded.split())
