"""Counts since the process began, for the metrics. Most are a projection of committed events."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from events.model import subjects
from events.model import types as e
from events.model.finding import Measure, total
from events.model.state import State

if TYPE_CHECKING:
    from heartbeat.service.timings import Timings


class Counts:
    """The `Observer` port. A counter's key is its metric's name, then its label values."""

    def __init__(self) -> None:
        self.counters: Counter[tuple[str, ...]] = Counter()
        self.last_beat: dict[str, float] = {}  # by line
        self.measures: dict[str, Sequence[Measure]] = {}  # by task
        self.timings: Timings | None = None

    def start_timing(self) -> None:
        from heartbeat.service.timings import Timings

        self.timings = self.timings or Timings()

    def beat(self, connection: str, lag: float, seconds: float) -> None:
        if self.timings:
            self.timings.lags.labels(connection).observe(lag)
            self.timings.durations.labels(connection).observe(seconds)

    def skipped(self, connection: str) -> None:
        self.counters["checks", connection, "skipped"] += 1

    def measured(self, task: str, measures: Sequence[Measure]) -> None:
        if measures:
            self.measures[task] = measures
        elif self.measures:
            self.measures.pop(task, None)

    def restarted(self, actor: str) -> None:
        self.counters["actor_restarts", actor] += 1

    def count(self, events: Sequence[e.Event], state: State) -> None:
        self.counters["events",] += len(events)
        for event in events:
            if isinstance(event, e.Beat):
                self._count_beat(event)
            else:
                self._count_news(event, state)

    def _count_beat(self, beat: e.Beat) -> None:
        counters, connection = self.counters, beat.connection
        self.last_beat[beat.line] = beat.at
        if beat.fault:
            counters["beats", connection, "failed"] += 1
            counters["checks", connection, "failed"] += len(beat.tasks)
            counters["errors", connection, beat.fault.kind] += 1
        else:
            counters["beats", connection, "ok"] += 1
            counters["checks", connection, "quiet"] += len(beat.tasks)

    def _count_news(self, event: e.Event, state: State) -> None:
        counters = self.counters
        match event:
            case e.Checked():
                outcome = "found" if event.appeared else "quiet"
                counters["checks", _system(state, event.task), outcome] += 1
                watch = state.watch(event.task)
                check = watch.assignment.type if watch else ""
                counters["findings", _system(state, event.task), check] += total(event.appeared)
            case e.TaskRemoved() | e.TaskEnded():
                self.measures.pop(event.task, None)
            case e.CheckFailed():
                counters["checks", _system(state, event.task), "failed"] += 1
                counters["errors", _system(state, event.task), event.fault.kind] += 1
            case e.AutoPaused() if event.subject != subjects.MODEL:
                about = subjects.about(event.subject)
                counters["auto_pauses", about.connection or _system(state, about.task)] += 1
            case e.AlertRaised(alert=alert):
                counters["alerts", alert.kind, alert.priority] += 1
            case e.DeliveryTried():
                counters["deliveries", event.channel, event.outcome] += 1
            case e.ModelAsked(exchange=exchange):
                counters["model_requests", "failed" if exchange.error else "ok"] += 1
                counters["model_tokens", "input"] += exchange.input_tokens
                counters["model_tokens", "output"] += exchange.output_tokens


def _system(state: State, task: str | None) -> str:
    watch = state.watch(task)
    return (watch and watch.connection) or ""
