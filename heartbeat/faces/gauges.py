"""SAP's own figures, from the last check of each task. One that could not be read is absent."""

from collections.abc import Iterator, Mapping, Sequence

from prometheus_client.core import GaugeMetricFamily, Metric

from events.model.finding import Measure
from events.model.state import State, Watch
from events.model.times import MINUTE
from events.rules import blocks

# Each with its labels after `connection`. Prometheus keeps `instance` for the scraped target.
GAUGES = {
    "instance_state": ("3 green, 2 yellow, 1 red, 0 stopped.", "sap_instance"),
    "work_processes": ("Work processes.", "sap_instance", "type"),
    "work_processes_free": ("Work processes that wait for a request.", "sap_instance", "type"),
    "queue_depth": ("Requests that wait in the dispatcher.", "sap_instance", "queue"),
    "locks": ("Entries of the lock table.",),
    "oldest_lock_seconds": ("For how long the oldest lock is held.",),
    "lock_table_ratio": ("The share of the lock table that is in use.",),
    "ccms_red_nodes": ("Red leaves of the alert tree.", "sap_instance"),
    "certificate_expiry_timestamp_seconds": ("When the HTTPS certificate ends.",),
    "value": ("The number of a query with a metric.", "name"),
}


def gauges(state: State, measures: Mapping[str, Sequence[Measure]], now: float) -> Iterator[Metric]:
    values: dict[str, dict[tuple[str, ...], float]] = {name: {} for name in GAUGES}
    for id, of_task in measures.items():
        watch = state.tasks.get(id)
        if watch and _is_current(state, watch, now):
            for measure in of_task:  # tasks may measure the same
                values[measure.name][watch.connection or "", *measure.labels] = measure.value
    for name, (help, *labels) in GAUGES.items():
        family = GaugeMetricFamily(f"heartbeat_sap_{name}", help, labels=["connection", *labels])
        for label_values, value in values[name].items():
            family.add_metric(label_values, value)
        yield family


def _is_current(state: State, watch: Watch, now: float) -> bool:
    task = watch.task
    if task is None or watch.fault or watch.needs_first_look or not blocks.is_checked(watch):
        return False
    if blocks.of_schedule(state, watch, task, now):
        return True
    return now - (watch.tried_at or 0) <= 2 * blocks.every(state, task) + MINUTE
