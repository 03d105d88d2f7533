"""python dev.py bench [NAME ...]. All of them take about an hour. Linux or macOS."""

import subprocess
import sys
from pathlib import Path

import backlog
import faces
import load
import log

BENCHMARKS = {
    "mixed": lambda: load.beside_prometheus("mixed", most_cpu=0.5, most_memory=0.5),
    "morning": lambda: load.beside_prometheus("morning", most_cpu=0.5, most_memory=0.5),
    "distinct": lambda: load.beside_prometheus("distinct", most_cpu=1.5),
    "scale": load.ten_thousand,
    "backlog": backlog.quiet_beats,
    "day": backlog.a_day,
    "twenty": backlog.twenty_systems,
    "sap": load.load_on_sap,
    "idle": load.idle,
    "log": log.beside_its_peers,
    "commands": faces.quick_commands,
    "faces": faces.every_face,
    "incidents": faces.with_incidents,
    "big": faces.big_inputs,
    "year": lambda: subprocess.run(
        [sys.executable, Path(__file__).with_name("year.py")], check=True
    ),
}

if __name__ == "__main__":
    if set(sys.argv[1:]) - BENCHMARKS.keys():
        sys.exit(f"The benchmarks are: {', '.join(BENCHMARKS)}")
    for name in sys.argv[1:] or BENCHMARKS:
        BENCHMARKS[name]()
