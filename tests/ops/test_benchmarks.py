"""The audit benchmark calls the rules directly, and so must keep up with them."""

import runpy

from events.model import types as e
from tests.ops.programs import OPS


async def test_a_day_of_the_made_up_year_has_checks_and_delivered_alerts(rig):
    year = runpy.run_path(str(OPS / "benchmarks" / "year.py"))
    year["set_up"](rig.workspace, rig.sap.url)
    assert await year["generate"](rig.workspace, days=1) > 1000
    assert len(rig.events(e.DeliveryTried)) == 2 * len(rig.events(e.AlertRaised)) > 0
