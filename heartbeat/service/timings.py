"""How long beats take. Only the service loads this, as only it has metrics."""

from prometheus_client import Histogram, disable_created_metrics

BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Timings:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.durations = _histogram("beat_duration_seconds", "How long a beat took.")
        self.lags = _histogram("schedule_lag_seconds", "How late a beat began.")


def _histogram(name: str, help: str) -> Histogram:
    return Histogram(f"heartbeat_{name}", help, ["connection"], registry=None, buckets=BUCKETS)
