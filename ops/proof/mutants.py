"""Show that the simulation can fail: break a rule in a copy of the source, and see it caught."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

# The rule, and the file, text and replacement that break it.
MUTANTS = {
    "1, only what is new": (
        "events/rules/readings.py",
        "if finding.id not in watch.occurrences:",
        "if True:",
    ),
    "2, no gaps": ("events/model/finding.py", "if self.capped else start", "if True else start"),
    "2, late rows": ("events/model/finding.py", "LATENESS = 14 * HOUR", "LATENESS = HOUR"),
    "2, a late first check": ("events/model/finding.py", "now - self.waited - LOOK", "now - LOOK"),
    "3, held and never dropped": (
        "events/apply/memory.py",
        "watch.conditions.pop(id, None)",
        "watch.conditions.pop(id, None), watch.held.pop(id, None)",
    ),
    "3, cooldown": ("events/rules/findings.py", "at + task.cooldown_minutes * MINUTE", "at"),
    "4, threshold": (
        "events/rules/findings.py",
        "count(watch) <= task.alert_threshold",
        "count(watch) < task.alert_threshold",
    ),
    "5, a problem": ("events/rules/health.py", "STRIKES = 3", "STRIKES = 5"),
    "5, a recovery": (
        "events/apply/__init__.py",
        ".told = True",
        '.told = "channel" in alert.subject',
    ),
    "7, one refused logon": ("events/apply/__init__.py", ".blocked = True", ".blocked = False"),
    "8, reminders": (
        "events/rules/steps.py",
        "[task.start_at, task.expires_at]",
        "[task.expires_at]",
    ),
    "9, retried until accepted": ("events/apply/owed.py", "if event.settles:", "if True:"),
    "9, a refusal ends nothing": (
        "events/rules/delivery.py",
        'not in ("delivered", "skipped")',
        '== "failed"',
    ),
    "9, a removal ends nothing": (
        "events/rules/handover.py",
        "if to and id not in handed_on:",
        "if False:",
    ),
    "9, a refusal is a problem": ("events/rules/delivery.py", "if down and down.told:", "if True:"),
    "9, committed before it is sent": (
        "actors/notifier.py",
        "await self.context.ledger.synced()",
        "pass",
    ),
    "1, a task that returns": ("events/apply/memory.py", "in event.seen:", "in ():"),
    "heartbeat.json, put back": (
        "events/rules/merge.py",
        "None if gone and gone.ended else theirs",
        "None",
    ),
    "13, no false all-clear": (
        "events/rules/resolutions.py",
        "is_too_few or not incident.members",
        "True",
    ),
    "13, a flap waits": ("events/rules/resolutions.py", "CLEAR_FOR = 30 * MINUTE", "CLEAR_FOR = 0"),
    "13, a silence holds a resolution": ("events/rules/resolutions.py", "not is_silenced", "True"),
    "14, a message loses no alert": (
        "events/rules/combining.py",
        "parts=tuple(alert.id for alert in alerts)",
        "parts=(alerts[0].id,)",
    ),
    "14, what is taken does not escalate": (
        "events/rules/escalation.py",
        "if incident.acknowledged or is_mended or not incident.alerts:",
        "if is_mended or not incident.alerts:",
    ),
    "14, a new episode escalates afresh": (
        "events/rules/escalation.py",
        "told is None or told.episode != incident.episode.key",
        "told is None",
    ),
    "14, a mirror closes": (
        "events/rules/mirrors.py",
        "if key in on_its_way:",
        "if True:",
    ),
    "15, a time comes once": (
        "events/apply/__init__.py",
        "watch.due_after > now + 86400",
        "watch.due_after > now",
    ),
    "15, missed times make one": (
        "events/rules/recurrence.py",
        "task.schedule.latest(until, _zone(watch)) or first",
        "first",
    ),
    "15, a check is owed until it succeeds": (
        "events/rules/recurrence.py",
        "watch.turn is not None and not watch.turn.is_done",
        "watch.turn is not None and not (watch.turn.is_done or watch.turn.late_since)",
    ),
    "11, the model loses nothing": (
        "events/apply/memory.py",
        "watch.unapplied[id] = event.why_not",
        "del watch.waiting[id]",
    ),
}


def caught(file: str, text: str, replacement: str, seed: str | None = None) -> str | None:
    """What the simulation said, if it failed."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder)
        for name in ("actors", "events", "heartbeat", "tests"):
            shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy(ROOT / "pyproject.toml", copy)
        source = (copy / file).read_text(encoding="utf-8")
        if source.count(text) != 1:
            sys.exit(f"{file} no longer holds exactly one: {text}")
        (copy / file).write_text(source.replace(text, replacement), encoding="utf-8")
        command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "tests/simulation"]
        environment = {"SIMULATION_RUNS": "400"} | dict(os.environ)
        environment |= {"SIMULATION_SEED": seed} if seed else {}
        run = subprocess.run(command, cwd=copy, env=environment, capture_output=True, text=True)
        said = re.search(r"^E +AssertionError: (.*)", run.stdout, re.MULTILINE)
        return said[1] if said else None


if __name__ == "__main__":
    missed = 0
    for rule, mutant in MUTANTS.items():
        said = caught(*mutant) or caught(*mutant, seed="101")  # some need a rare move
        missed += said is None
        print(f"Rule {rule}: {f'caught: {said[:90]}' if said else 'NOT CAUGHT'}", flush=True)
    sys.exit(bool(missed))
