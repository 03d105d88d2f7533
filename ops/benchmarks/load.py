"""The running service under load: beside Prometheus, at 10,000 tasks, towards SAP, and idle."""

import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from stage import cpu, megabytes, running, scrape, staged, total, verdict

WARM_UP = 35
CHECKS = "heartbeat_checks_total"


@contextmanager
def prometheus(stage, targets):
    folder, hosts = stage.workspace.root, stage.addresses["targets"]
    configs = [
        {"targets": [hosts[n % len(hosts)]], "labels": {"__metrics_path__": f"/{n}", "n": str(n)}}
        for n in range(targets)
    ]
    job = {"job_name": "small", "scrape_interval": "10s", "static_configs": configs}
    (folder / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    with running(
        [*command, f"--web.listen-address={address}"], cwd=folder, stderr=subprocess.DEVNULL
    ) as process:
        yield process, f"http://{address}"


def beside_prometheus(mix, most_cpu, most_memory=None, seconds=120):
    """Both run at once, so both meet the same machine."""
    print(f"2,000 tasks ({mix}) on 50 systems every 10 s, 1% changing, beside Prometheus")
    if not shutil.which("prometheus"):
        print("  Skipped: prometheus is not on the PATH.")
        return
    with (
        staged(50, 40, mix, changes_per_second=2, targets=50) as stage,
        stage.service() as ours,
        prometheus(stage, 2000) as (theirs, address),
    ):

        def counts():
            metrics, scrapes = stage.metrics(), "prometheus_target_interval_length_seconds_count"
            assert not total(metrics, CHECKS, outcome="failed")
            return (
                *(total(metrics, CHECKS, outcome=("quiet", "found").__contains__), cpu(ours)),
                *(total(scrape(address), scrapes), cpu(theirs)),
                *(
                    total(metrics, "heartbeat_alerts_total"),
                    total(metrics, "heartbeat_sap_requests_total"),
                ),
            )

        time.sleep(WARM_UP)
        before, sizes = counts(), []
        for _ in range(seconds):
            time.sleep(1)
            sizes.append((megabytes(ours), megabytes(theirs)))
        checks, our_cpu, scrapes, their_cpu, alerts, requests = (
            b - a for a, b in zip(before, counts(), strict=True)
        )
    print(f"  {checks:,.0f} checks, {requests:,.0f} requests and {alerts:,.0f} alerts")
    a, b = 1000 * our_cpu / checks, 1000 * their_cpu / scrapes
    verdict(
        "CPU", f"{a:.3f} ms a check, {b:.3f} a scrape, {a / b:.2f}x", most_cpu, a / b <= most_cpu
    )
    a, b = (sum(side) / len(side) for side in zip(*sizes, strict=True))
    if most_memory:
        verdict(
            "Memory", f"{a:.0f} MB, {b:.0f} MB, {a / b:.2f}x", most_memory, a / b <= most_memory
        )


def ten_thousand(minutes=20):
    print(f"10,000 mixed tasks on 100 systems every 10 s, SAP at 50 ms, one hanging, {minutes} min")
    with staged(100, 100, "mixed", latency=0.05, changes_per_second=10) as stage:
        stage.control(0, "state", outage="hang")
        with stage.service() as service:
            time.sleep(WARM_UP)
            before, cpu_before, began, sizes = stage.metrics(), cpu(service), time.monotonic(), []
            for _ in range(minutes * 60):
                time.sleep(1)
                sizes.append(megabytes(service))
            after, seconds = stage.metrics(), time.monotonic() - began
            cores = (cpu(service) - cpu_before) / seconds

    def others(name, **labels):
        labels["connection"] = "s0".__ne__
        return total(after, name, **labels) - total(before, name, **labels)

    beats, late = others("heartbeat_beats_total", outcome="ok"), "heartbeat_schedule_lag_seconds"
    missed = others(CHECKS, outcome="skipped") + others(CHECKS, outcome="failed")
    whole = not missed and beats >= 99 * (seconds // 10)
    verdict(
        "Beats of the others",
        f"{beats:,.0f} in {seconds:.0f} s, {missed:.0f} checks missed",
        "none missed",
        whole,
    )
    bounds = sorted({float(sample.labels["le"]) for sample in after[f"{late}_bucket"]})
    p99 = next(
        bound
        for bound in bounds
        if others(f"{late}_bucket", le=lambda le, b=bound: float(le) == b)
        >= 0.99 * others(f"{late}_count")
    )
    verdict("p99 schedule lag", f"at most {p99 * 1000:.0f} ms", "250 ms", p99 <= 0.25)
    verdict("CPU", f"{cores:.2f} of a core", 0.5, cores < 0.5)
    verdict("Memory", f"{max(sizes):.0f} MB at most", "150 MB", max(sizes) <= 150)
    quarter = len(sizes) // 4
    means = [sum(sizes[n * quarter : (n + 1) * quarter]) / quarter for n in range(4)]
    by_quarter = ", ".join(f"{mean:.0f}" for mean in means)
    verdict("Memory by quarter", f"{by_quarter} MB", "flat, within 5%", means[3] <= 1.05 * means[1])


def load_on_sap():
    print("1,000 release watches on one system")
    with staged(1, 1000, "releases", every="1h") as stage, stage.service():
        stage.api("trigger")
        before = stage.control(0, "state")["requests"]
        assert stage.api("trigger")["checked"] == 1000
        requests = stage.control(0, "state")["requests"] - before
    verdict("Requests a beat", requests, 10, requests <= 10)


def idle(seconds=60):
    print("Between beats, with 10,000 tasks")
    with staged(100, 100, "mixed", every="1h") as stage, stage.service() as service:
        time.sleep(70)  # past the first beats, and the write of their bookkeeping
        before = cpu(service)
        time.sleep(seconds)
        print(f"  CPU: {100 * (cpu(service) - before) / seconds:.2f}% of a core")
