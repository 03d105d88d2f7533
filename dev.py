"""Set up .venv with nothing but Python, and run in it: python dev.py demo|test|lint|bench."""

import hashlib
import os
import subprocess
import sys
import tomllib
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV = ROOT / ".venv"
BIN = VENV / ("Scripts" if os.name == "nt" else "bin")

# For each word: the dependency groups that it needs, and what it runs.
JOBS = {
    "demo": ([], [["heartbeat", "demo"]]),
    "test": (["test"], [["pytest", "-n", "auto"]]),
    "bench": (["bench"], [["python", "ops/benchmarks/run.py"]]),
    "lint": (
        ["lint"],
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
}


def install(groups: list[str]) -> None:
    project = (ROOT / "pyproject.toml").read_bytes()
    stamp = VENV / "-".join(["installed", *groups, hashlib.sha256(project).hexdigest()[:12]])
    if stamp.exists():
        return
    print("Installing into .venv ...", flush=True)
    if not any(BIN.glob("pip*")):
        venv.create(VENV, with_pip=True)
    known = tomllib.loads(project.decode())["dependency-groups"]
    wanted = [package for group in groups for package in known[group]]
    run(["python", "-m", "pip", "install", "-q", "--disable-pip-version-check", "-e", ".", *wanted])
    stamp.touch()


def run(command: list[str]) -> None:
    if code := subprocess.call([BIN / command[0], *command[1:]], cwd=ROOT):
        sys.exit(code)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    groups, commands = JOBS[sys.argv[1]]
    install(groups)
    for command in commands:
        run([*command, *sys.argv[2:]])
