from math import inf

import pytest

from events.model import types as e
from events.model.policy import ActiveHours
from events.model.times import HOUR, MINUTE, iso
from events.rules import blocks
from tests.events.rules.world import NOON, SOMEONE, World

EVENINGS = {"active_hours": ActiveHours(18 * 60, 20 * 60)}
LATER = iso(NOON + HOUR)


def found(world):
    return [block[:2] for block in blocks.blocks(world.state, world.watch, world.now)]


@pytest.mark.parametrize(
    ("policy", "fields", "expected"),
    [
        ({}, {}, []),
        ({}, {"enabled": False}, [("disabled", inf)]),
        ({}, {"priority": "urgent"}, [("invalid", inf)]),
        ({"timezone": None}, {"startAt": "2027-03-04T10:00"}, [("needs-zone", inf)]),
        ({}, {"startAt": LATER}, [("not-started", NOON + HOUR)]),
        ({}, {"startAt": iso(NOON)}, []),
        ({"enabled": False}, {}, [("not-enabled", inf)]),
        (EVENINGS, {}, [("outside-active-hours", NOON + 6 * HOUR)]),
        (EVENINGS | {"timezone": None}, {}, []),  # the zone is not known, so it is checked
        (EVENINGS, {"reminderOnly": True, "startAt": iso(NOON)}, []),
        (
            {"enabled": False},
            {"enabled": False, "startAt": LATER},
            [("disabled", inf), ("not-started", NOON + HOUR), ("not-enabled", inf)],
        ),
    ],
)
def test_what_the_settings_and_the_task_say(policy, fields, expected):
    assert found(World(policy, **fields)) == expected


@pytest.mark.parametrize(
    ("failures", "kind", "expected"),
    [
        (3, "unreachable", []),
        (4, "unreachable", [("system-auto-paused", NOON + 12.5 * MINUTE)]),
        (1, "logon-refused", [("logon-refused", inf)]),
    ],
)
def test_what_failures_lead_to(failures, kind, expected):
    world = World({"max_consecutive_errors": 4})
    world.fail(failures, kind)
    assert found(world) == expected


def test_an_auto_pause_lets_a_probe_through_and_a_pause_does_not():
    world = World({"max_consecutive_errors": 1})
    world.fail()

    def stopping(at):
        block = blocks.stopping(blocks.blocks(world.state, world.watch, at), at)
        return block and block.cause

    assert stopping(NOON + 10 * MINUTE) == "system-auto-paused"
    assert stopping(NOON + 15 * MINUTE) is None
    world.record([e.Paused(NOON, SOMEONE)])
    assert stopping(NOON + 15 * MINUTE) == "paused"
