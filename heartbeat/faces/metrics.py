"""/metrics. No label names a task, and every series exists from the start."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product
from typing import get_args

from prometheus_client import (
    CollectorRegistry,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from events.model import lines, subjects
from events.model.alert import AlertKind, DeliveryOutcome
from events.model.errors import FaultKind
from events.model.finding import total
from events.model.incident import Priority
from events.model.policy import CONSOLE, DESKTOP, Policy
from events.model.state import State
from events.model.task import CATEGORIES, Task
from events.rules import blocks, findings, incidents, pacing
from events.rules.active_hours import active_window, own_hours
from heartbeat.faces.gauges import gauges
from heartbeat.service.host import Service

ACTORS = ("Scheduler", "Watcher", "Connection", "Agent", "Notifier", "Journal", "Supervisor")
OWN_PROBLEMS = ("task", "invalid")


def _gauge(name: str, help: str, value: float) -> Metric:
    return GaugeMetricFamily(f"heartbeat_{name}", help, value)


def _gauges(
    name: str, help: str, label: str, keys: Iterable[str], of: Callable[[str], float]
) -> Metric:
    family = GaugeMetricFamily(f"heartbeat_{name}", help, labels=[label])
    for key in keys:
        family.add_metric([key], float(of(key)))
    return family


def _channels(policy: Policy) -> list[str]:
    return [CONSOLE, *(policy.channels or [DESKTOP])]


class Metrics(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(registry=self._registry)

    def render(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[Metric]:
        service = self._service
        yield _gauge("healthy", "1 while /healthz passes.", service.health_problem() is None)
        log = service.workspace.log
        size = sum(file.stat().st_size for file in log.parent.glob(f"{log.name}*"))
        yield _gauge("log_bytes", "Size of the event log on disk.", size)
        yield from self._counters()
        if context := service.supervisor.context:
            state, now = context.ledger.state, service.clock.now()
            yield from _connections(state, service.observer.last_beat, now)
            yield from _work(state, now)
            yield _findings(state, service.observer.counters)
            yield from gauges(state, service.observer.measures, now)

    def _counters(self) -> Iterator[Metric]:
        counts, outside = self._service.observer, self._service.outside
        systems = list(outside.settings.connections)
        channels = _channels(outside.settings.policy)
        for id in systems:
            counts.counters["sap_requests", id] = outside.requests(id)

        def counter(name: str, help: str, **labels: Iterable[str]) -> Metric:
            family = CounterMetricFamily(f"heartbeat_{name}", help, labels=list(labels))
            for values in product(*labels.values()):
                family.add_metric(values, counts.counters[name, *values])
            return family

        outcomes = ("quiet", "found", "failed", "skipped")
        yield counter("beats", "Rounds of checks.", connection=systems, outcome=("ok", "failed"))
        yield counter("checks", "Checks of one task.", connection=systems, outcome=outcomes)
        yield counter("errors", "Failures.", connection=systems, kind=get_args(FaultKind))
        yield counter("auto_pauses", "Auto-pauses of a system or its tasks.", connection=systems)
        yield counter("sap_requests", "Requests sent to SAP.", connection=systems)
        yield counter("alerts", "Alerts.", kind=get_args(AlertKind), priority=get_args(Priority))
        yield counter(
            "deliveries", "Attempts.", channel=channels, outcome=get_args(DeliveryOutcome)
        )
        yield counter("model_requests", "Requests to the model.", outcome=("ok", "failed"))
        yield counter("model_tokens", "Tokens used.", direction=("input", "output"))
        yield counter("actor_restarts", "Failures of an actor.", actor=ACTORS)
        yield counter("events", "Events written to the log.")
        timings = counts.timings
        for histogram in (timings.durations, timings.lags) if timings else ():
            for id in systems:
                histogram.labels(id)
            yield from histogram.collect()


def _due(state: State, main: Mapping[str, str], now: float) -> Iterator[tuple[str | None, Task]]:
    """The tasks that beats are expected for, but for the hours of the settings."""
    for watch in state.tasks.values():
        task = watch.task
        if not (task and blocks.is_checked(watch)) or blocks.of_schedule(state, watch, task, now):
            continue
        if watch.line != main.get(watch.connection or ""):
            continue
        own = own_hours(task)
        is_open = not own or active_window(state, watch.connection, now, own)[0] <= now
        if is_open and not blocks.of_definition(state, watch, now):
            yield watch.connection, task


def _paces(
    state: State, main: Mapping[str, str], now: float
) -> tuple[dict[str | None, float], set[str | None]]:
    """Each system's shortest interval, and those on which a task is due by its own hours."""
    intervals: dict[str | None, float] = {}
    by_own_hours: dict[str | None, float] = {}
    for id, task in _due(state, main, now):
        every = blocks.every(state, task)
        for table in (intervals, by_own_hours) if own_hours(task) else (intervals,):
            table[id] = min(every, table.get(id, every))
    for id, every in by_own_hours.items():
        if active_window(state, id, now)[0] > now:
            intervals[id] = every
    return intervals, set(by_own_hours)


def _unchecked(state: State, main: Mapping[str, str], now: float) -> Counter[str | None]:
    """Tasks with a problem. An outage of their whole system is not counted again here."""
    known = (
        subject for subject, health in state.health.items() if health.told or health.fault.part
    )
    ids = {about.name for about in map(subjects.about, known) if about.kind in OWN_PROBLEMS}
    for id in state.policy.connections:
        control = lines.line(id, lines.SAPCONTROL)
        health = state.health.get(subjects.connection(control))
        if health and health.told and control != main[id]:
            ids.update(watch.id for watch in state.tasks.values() if watch.line == control)
    watches = (state.tasks[id] for id in ids if not state.silence(None, id, now))
    return Counter(watch.connection for watch in watches if watch.enabled)


def _connections(state: State, last_beat: Mapping[str, float], now: float) -> Iterator[Metric]:
    systems = state.policy.connections
    main = blocks.main_lines(state)
    intervals, by_own_hours = _paces(state, main, now)
    unchecked = _unchecked(state, main, now)
    blocked = {id: blocks.of_system(state, line, now) for id, line in main.items()}

    def has(id: str, *causes: blocks.Cause) -> bool:
        return blocks.find(blocked[id], *causes) is not None

    def errors(id: str) -> int:
        health = state.health.get(subjects.connection(main[id]))
        return health.errors if health else 0

    def active(id: str) -> bool:
        is_closed = has(id, "outside-active-hours") and id not in by_own_hours
        return not (is_closed or has(id, "paused", "not-enabled") or state.silence(id, None, now))

    def gauge(name: str, help: str, of: Callable[[str], float]) -> Metric:
        return _gauges(name, help, "connection", systems, of)

    yield gauge("consecutive_errors", "Failed beats in a row.", errors)
    yield gauge(
        "paused",
        "1 while auto-paused, or stopped by a refused logon.",
        lambda id: has(id, "system-auto-paused", "logon-refused"),
    )
    yield gauge(
        "logon_refused",
        "1 while stopped by a refused logon.",
        lambda id: has(id, "logon-refused"),
    )
    yield gauge(
        "last_beat_timestamp_seconds",
        "When a beat last ended, well or not; 0 if none is known.",
        lambda id: last_beat.get(main[id]) or state.last_success.get(main[id], 0),
    )
    yield gauge(
        "last_success_timestamp_seconds",
        "When a beat last succeeded; 0 if none has.",
        lambda id: state.last_success.get(main[id], 0),
    )
    yield gauge("active", "1 inside active hours, unless silenced or paused by hand.", active)
    yield gauge(
        "interval_seconds",
        "The shortest interval of the tasks that are due; 0 if none is.",
        lambda id: intervals.get(id, 0),
    )
    yield gauge("silenced", "1 during a silence.", lambda id: bool(state.silence(id, None, now)))
    yield gauge("tasks_unchecked", "Tasks that are invalid or keep failing.", unchecked.__getitem__)
    yield gauge(
        "dumps_hidden", "1 while it hides dumps.", lambda id: subjects.dumps(id) in state.health
    )


def _work(state: State, now: float) -> Iterator[Metric]:
    policy, model = state.policy, state.health.get(subjects.MODEL)
    categories: Counter[str] = Counter()
    held: Counter[str] = Counter()
    for watch in state.tasks.values():
        task = watch.task
        category = task and ("reminder" if task.is_reminder else watch.category)
        categories[category or "custom"] += 1
        held["below-threshold"] += total(watch.waiting.values())
        if task and watch.held:
            holding = findings.hold(state, watch, task, now)
            held[holding.reason if holding else "cooldown"] += total(watch.held.values())
    reasons = ("cooldown", "silenced", "below-threshold")
    yield _gauges(
        "tasks", "Tasks on the watchlist.", "category", CATEGORIES, categories.__getitem__
    )
    yield _gauges("findings_held", "Findings not yet sent.", "reason", reasons, held.__getitem__)
    yield from _deliveries(state, now)
    yield _open_incidents(state)
    yield _gauge(
        "held", "1 while paused by hand or by `enabled`.", bool(blocks.of_service(state, now))
    )
    yield _gauge("max_consecutive_errors", "Auto-pause is here.", policy.max_consecutive_errors)
    yield _gauge("model_paused", "1 while the model is auto-paused.", bool(model and model.paused))
    yield _gauge("model_tokens_today", "Tokens used in this UTC day.", state.tokens_spent(now))
    yield _gauge("model_token_budget", "Tokens allowed in a day.", policy.tokens_per_day)


def _deliveries(state: State, now: float) -> Iterator[Metric]:
    owed = {name: pacing.overdue(state, name, now) for name in _channels(state.policy)}

    def longest_wait(name: str) -> float:
        times = [since for id, since in owed[name].items() if not state.pending[name][id].reached]
        return now - min([now, *times])

    yield _gauges(
        "deliveries_pending",
        "Alerts that a channel has yet to take, but for repeats that wait their turn.",
        "channel",
        owed,
        lambda name: len(owed[name]),
    )
    yield _gauges(
        "delivery_wait_seconds",
        "For how long the oldest of those that none of its recipients has is due.",
        "channel",
        owed,
        longest_wait,
    )


def _open_incidents(state: State) -> Metric:
    counts = Counter(
        (incident.connection or "", incidents.priority_of(state, incident))
        for incident in state.open_incidents()
    )
    help = "Incidents that are open or acknowledged. The service's own have no connection."
    family = GaugeMetricFamily("heartbeat_open_incidents", help, labels=["connection", "priority"])
    for labels in product(["", *state.policy.connections], get_args(Priority)):
        family.add_metric(labels, counts[labels])
    return family


def _findings(state: State, counters: Counter[tuple[str, ...]]) -> Metric:
    checked = filter(blocks.is_checked, state.tasks.values())
    series = {(watch.connection or "", watch.assignment.type) for watch in checked}
    series.update((key[1], key[2]) for key in counters if key[0] == "findings")
    help = "New findings, by the type of their check."
    family = CounterMetricFamily("heartbeat_findings", help, labels=["connection", "check"])
    for labels in sorted(series):
        family.add_metric(labels, counters["findings", *labels])
    return family
