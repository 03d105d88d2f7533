"""Counts since the process began, for the metrics. Most are a projection of committed events."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence

from events.model import types as e
from events.model.state import MODEL, State

BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Histogram:
    def __init__(self) -> None:
        self.counts = [0] * (len(BUCKETS) + 1)
        self.total = 0.0

    def observe(self, value: float) -> None:
        self.counts[bisect_left(BUCKETS, value)] += 1
        self.total += value


class Counts:
    """The `Observer` port. A counter's key is its metric's name, then its label values."""

    def __init__(self) -> None:
        self.counters: Counter[tuple[str, ...]] = Counter()
        self.lags: defaultdict[str, Histogram] = defaultdict(Histogram)
        self.durations: defaultdict[str, Histogram] = defaultdict(Histogram)
        self.last_beat: dict[str, float] = {}

    def beat(self, connection: str, lag: float, seconds: float) -> None:
        self.lags[connection].observe(lag)
        self.durations[connection].observe(seconds)

    def skipped(self, connection: str) -> None:
        self.counters["checks", connection, "skipped"] += 1

    def restarted(self, actor: str) -> None:
        self.counters["actor_restarts", actor] += 1

    def count(self, events: Sequence[e.Event], state: State) -> None:
        counters = self.counters

        def system(task: str) -> str:
            return (state.tasks.get(task) or state.gone[task]).connection or ""

        counters["events",] += len(events)
        for event in events:
            match event:
                case e.Beat(connection=connection, fault=fault):
                    self.last_beat[connection] = event.at
                    counters["beats", connection, "failed" if fault else "ok"] += 1
                    counters["checks", connection, "failed" if fault else "quiet"] += len(
                        event.tasks
                    )
                    if fault:
                        counters["errors", connection, fault.kind] += 1
                case e.Checked():
                    counters[
                        "checks", system(event.task), "found" if event.appeared else "quiet"
                    ] += 1
                case e.CheckFailed():
                    counters["checks", system(event.task), "failed"] += 1
                    counters["errors", system(event.task), event.fault.kind] += 1
                case e.AutoPaused(subject=subject) if subject != MODEL:
                    kind, _, name = subject.partition(":")
                    counters["auto_pauses", system(name) if kind == "task" else name] += 1
                case e.AlertRaised(alert=alert):
                    counters["alerts", alert.kind, alert.priority] += 1
                case e.DeliveryTried():
                    counters["deliveries", event.channel, event.outcome] += 1
                case e.ModelAsked(exchange=exchange):
                    counters["model_requests", "failed" if exchange.error else "ok"] += 1
                    counters["model_tokens", "input"] += exchange.input_tokens
                    counters["model_tokens", "output"] += exchange.output_tokens
