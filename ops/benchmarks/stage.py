"""The real command in a temporary workspace, with the landscape in another process."""

import json
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import workload
from prometheus_client.parser import text_string_to_metric_families

from heartbeat.workspace.folder import Workspace

_direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def fetch(url, body=None, **headers):
    data = None if body is None else json.dumps(body).encode()
    with _direct.open(urllib.request.Request(url, data, headers), timeout=600) as reply:
        return reply.read().decode()


def total(metrics, name, **labels):
    """The sum of the samples that have these labels. A label may be a test of its value."""
    return sum(
        sample.value
        for sample in metrics.get(name, ())
        if all(
            v(sample.labels[k]) if callable(v) else sample.labels[k] == v for k, v in labels.items()
        )
    )


def scrape(address):
    metrics = {}
    for family in text_string_to_metric_families(fetch(f"{address}/metrics")):
        for sample in family.samples:
            metrics.setdefault(sample.name, []).append(sample)
    return metrics


def cpu(process):
    return sum(process.cpu_times()[:2])


def megabytes(process):
    return process.memory_info().rss / 1e6


def verdict(name, figure, target, holds):
    print(f"  {name}: {figure}  (target {target}: {'met' if holds else 'MISSED'})", flush=True)


@contextmanager
def running(command, **options):
    process = psutil.Popen(command, **options)
    try:
        yield process
    finally:
        process.terminate()
        process.wait()


class Stage:
    def __init__(self, workspace, addresses):
        self.workspace, self.addresses = workspace, addresses
        self.command = [sys.executable, "-m", "heartbeat", "-C", str(workspace.root)]

    @contextmanager
    def service(self):
        """Its alerts are printed to a file, and posted to the webhook."""
        with (
            (self.workspace.root / "output").open("ab") as output,
            running([*self.command, "run"], stdout=output, stderr=output) as process,
        ):
            while not self.workspace.address.exists():
                if process.poll() is not None:
                    sys.exit((self.workspace.root / "output").read_text())
                time.sleep(0.005)
            yield process

    def metrics(self):
        return scrape(self.workspace.address.read_text())

    def api(self, operation, /, **params):
        url = f"{self.workspace.address.read_text()}/api/{operation}"
        return json.loads(
            fetch(url, params, Authorization=f"Bearer {self.workspace.token.read_text()}")
        )

    def control(self, system, command, /, **body):
        return json.loads(fetch(f"{self.addresses['systems'][system]}/simulator/{command}", body))


@contextmanager
def staged(systems, tasks, mix, every="10s", **landscape):
    """`tasks` is the number on each system."""
    wanted = json.dumps({"systems": systems, "tasks": tasks, "mix": mix} | landscape)
    command = [sys.executable, Path(__file__).with_name("landscape.py"), wanted]
    with (
        TemporaryDirectory() as folder,
        running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process,
    ):
        addresses, workspace = json.loads(process.stdout.readline()), Workspace(Path(folder))
        logon = 'client = "100"\nusername = "MONITOR"\npassword = "demo"\nsapcontrol = false\n'
        workspace.settings.write_text(
            f'every = "{every}"\nlisten = "127.0.0.1:0"\n'
            f'[channels.ops]\ntype = "webhook"\nurl = "{addresses["webhook"]}"\n'
            + "".join(
                f'[connections.s{n}]\nurl = "{url}"\n{logon}'
                for n, url in enumerate(addresses["systems"])
            )
        )
        watchlist = [workload.task(mix, f"s{s}", n) for s in range(systems) for n in range(tasks)]
        workspace.watchlist.write_text(json.dumps({"tasks": watchlist}, indent=2))
        yield Stage(workspace, addresses)
