import re
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from events.model.times import HOUR
from heartbeat.faces.metrics import Metrics
from tests.ops.programs import ROOT, get, run, served
from tests.rig import DUMPS, query, reminder

# The names and labels that are a public contract.
CONTRACT = {
    "beats_total": {"connection", "outcome"},
    "checks_total": {"connection", "outcome"},
    "errors_total": {"connection", "kind"},
    "consecutive_errors": {"connection"},
    "paused": {"connection"},
    "auto_pauses_total": {"connection"},
    "last_success_timestamp_seconds": {"connection"},
    "beat_duration_seconds_bucket": {"connection", "le"},
    "schedule_lag_seconds_bucket": {"connection", "le"},
    "sap_requests_total": {"connection"},
    "alerts_total": {"kind", "priority"},
    "findings_held": {"reason"},
    "deliveries_total": {"channel", "outcome"},
    "deliveries_pending": {"channel"},
    "model_requests_total": {"outcome"},
    "model_tokens_total": {"direction"},
    "tasks": {"category"},
    "actor_restarts_total": {"actor"},
    "events_total": set(),
    "log_bytes": set(),
}
BROKEN = query("SELECT nothing FROM nowhere", id="broken")


def scrape(rig):
    return Metrics(rig.service).render().decode()


def samples(rig):
    families = text_string_to_metric_families(scrape(rig))
    return [s for family in families for s in family.samples if s.name.startswith("heartbeat_")]


def value(rig, name, **labels):
    matching = [
        sample.value
        for sample in samples(rig)
        if sample.name == f"heartbeat_{name}" and labels.items() <= sample.labels.items()
    ]
    assert matching, f"There is no series {name} with {labels}"
    return sum(matching)


def series(rig):
    return Counter((sample.name, *sample.labels.items()) for sample in samples(rig))


async def test_promtool_finds_no_fault_in_what_the_service_serves(rig):
    async with served(rig, DUMPS) as address:
        text = await get(f"{address}/metrics")
    assert 'heartbeat_beats_total{connection="dev100",outcome="ok"} 1.0' in text
    assert run("promtool", "check", "metrics", input=text) == ""


async def test_each_metric_of_the_contract_exists_from_the_start_at_zero(rig):
    await rig.start()
    labels = {s.name.removeprefix("heartbeat_"): set(s.labels) for s in samples(rig)}
    assert {name: labels.get(name) for name in CONTRACT} == CONTRACT
    assert {name for name in CONTRACT if value(rig, name)} == {"events_total", "log_bytes"}


async def test_tasks_add_one_series_for_each_check_and_neither_they_nor_addresses_are_named(rig):
    await rig.start()
    at_the_start = series(rig)
    rig.sap.add_dumps(2)
    tasks = (DUMPS, BROKEN, query("DELETE"), DUMPS | {"connectionId": "lost"}, reminder("soon"))
    rig.write({"version": 1, "tasks": [t | {"id": f"secret{n}"} for n, t in enumerate(tasks)]})
    await rig.reload()
    await rig.beat(21)
    assert value(rig, "tasks") == 5
    assert set(series(rig) - at_the_start) == {
        ("heartbeat_findings_total", ("check", type), ("connection", "dev100"))
        for type in ("dumps", "query")
    }
    assert not re.search("secret|127.0.0.1|MONITOR", scrape(rig))


async def test_the_manual_lists_each_metric(rig):
    await rig.start()
    manual = (ROOT / "docs/monitoring.md").read_text(encoding="utf-8")
    names = re.findall(r"# TYPE heartbeat_(\w+)", scrape(rig))
    assert [name for name in names if f"`{name}`" not in manual] == []


async def test_an_outage_counts_up_to_auto_pause_and_a_recovery_clears_it(rig):
    rig.configure("maxConsecutiveErrors = 4")
    await rig.start(DUMPS)
    well_at, rig.sap.outage = rig.clock.now(), "down"
    await rig.beat(3)
    assert (value(rig, "consecutive_errors"), value(rig, "paused")) == (3, 0)
    await rig.beat()
    assert value(rig, "paused") == value(rig, "auto_pauses_total") == 1
    assert value(rig, "errors_total", kind="unreachable") == 4
    assert value(rig, "beats_total", outcome="failed") == 4
    assert value(rig, "last_success_timestamp_seconds") == well_at
    assert value(rig, "last_beat_timestamp_seconds") == rig.clock.now()
    assert value(rig, "tasks_unchecked") == value(rig, "logon_refused") == 0

    rig.sap.outage = None
    await rig.beat(3)
    assert value(rig, "consecutive_errors") == value(rig, "paused") == 0
    assert value(rig, "last_success_timestamp_seconds") == rig.clock.now()
    assert value(rig, "alerts_total", kind="recovery") == 1
    assert value(rig, "beat_duration_seconds_count") == value(rig, "beats_total") == 6
    assert value(rig, "sap_requests_total") == rig.sap.requests


async def test_a_refused_logon_shows_as_paused_across_a_restart(rig):
    rig.sap.password = "changed"
    await rig.start(DUMPS)
    await rig.restart()
    assert value(rig, "paused") == value(rig, "logon_refused") == 1


async def test_a_system_is_not_active_at_night_and_beats_as_soon_as_it_is(rig):
    rig.configure('activeHours = "08:00-15:00"\ntimezone = "UTC"\nevery = "5h"')
    await rig.start(DUMPS)
    assert (value(rig, "active"), value(rig, "interval_seconds")) == (1, 5 * HOUR)
    await rig.wait(17 * HOUR, step=HOUR)
    assert value(rig, "active") == 0
    await rig.wait(HOUR)
    assert (value(rig, "active"), value(rig, "last_beat_timestamp_seconds")) == (1, rig.clock.now())


async def test_a_silence_or_a_pause_by_hand_makes_a_system_not_active(rig):
    await rig.add_system("prd100")
    await rig.start(DUMPS)
    await rig.call("silence", until="1h", reason="kernel patch", connections="dev100")
    rig.sap.add_dumps(2)
    await rig.beat()
    assert [value(rig, "active", connection=id) for id in rig.systems] == [0, 1]
    assert (value(rig, "silenced"), value(rig, "findings_held", reason="silenced")) == (1, 2)
    await rig.wait(HOUR)
    assert (value(rig, "active"), value(rig, "findings_held")) == (2, 0)
    await rig.call("pause")
    assert (value(rig, "active"), value(rig, "held")) == (0, 1)


async def test_the_interval_is_the_shortest_among_tasks_that_are_checked(rig):
    await rig.start(
        DUMPS | {"every": "1h"},
        DUMPS | {"id": "off", "every": "1m", "enabled": False},
        DUMPS | {"id": "later", "every": "2m", "startAt": "2030-01-01T00:00:00Z"},
    )
    assert value(rig, "interval_seconds") == HOUR
    await rig.call("remove", taskId="dumps")
    assert value(rig, "interval_seconds") == 0


async def test_a_task_is_unchecked_once_it_has_a_problem_unless_silenced_or_disabled(rig):
    await rig.start(DUMPS, BROKEN, query("DELETE FROM t000", id="invalid"))
    assert value(rig, "tasks_unchecked") == 1
    await rig.beat(2)
    assert value(rig, "tasks_unchecked") == 2
    await rig.call("silence", until="1h", reason="known", taskId="invalid")
    await rig.call("disable", taskId="broken")
    assert value(rig, "tasks_unchecked") == 0


async def test_the_wait_of_an_undelivered_alert_grows_across_a_restart(rig):
    rig.hook.status = 503
    rig.sap.add_dumps(1)
    await rig.start(DUMPS)
    await rig.restart(down_for=600)
    assert value(rig, "deliveries_pending", channel="ops") == 1
    assert value(rig, "delivery_wait_seconds", channel="ops") == 600
    rig.hook.status = 200
    await rig.beat()
    assert value(rig, "delivery_wait_seconds") == value(rig, "deliveries_pending") == 0
