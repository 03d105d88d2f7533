"""SIMULATION_RUNS and SIMULATION_SEED make it longer, or different: see docs/tested.md."""

import os

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from actors import journal
from events.rules import watchlist
from tests.simulation.machine import Machine


@pytest.mark.timeout(0)
def test_nothing_is_lost_or_repeated_whatever_happens(monkeypatch, caplog):
    monkeypatch.setattr(journal, "SNAPSHOT_EVERY", 1)  # so that restarts go through snapshots
    monkeypatch.setattr(watchlist, "SHELVE_OVER", 1)
    caplog.set_level("CRITICAL")
    options = settings(
        max_examples=int(os.environ.get("SIMULATION_RUNS", 40)),
        stateful_step_count=80,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    machine = seed(int(os.environ.get("SIMULATION_SEED", 1)))(lambda: Machine())
    run_state_machine_as_test(machine, settings=options)
    print(f"{Machine.steps} steps")
    assert Machine.steps > 1000
