"""Checks: which one a task gets (`assign`), what is built in (`catalog`), and how they are read."""

from heartbeat.checks.assignment import assign, probes
from heartbeat.checks.check import Check

__all__ = ["Check", "assign", "probes"]
