import pytest

from events.model.times import HOUR, MINUTE, iso
from events.rules import steps
from tests.events.rules.world import NOON, World

JUDGED = {"condition": "Only on Mondays"}


def take_steps(world, busy=False):
    """The types of the events that follow, until there is no step or the model is to be asked."""
    taken = []
    while "t" in world.state.tasks:
        step = steps.next_step(world.state, world.watch, world.now, busy=busy)
        if step is None:
            break
        if step.kind == "ask-model":
            return [*taken, step.kind]
        taken += [event.__struct_config__.tag for event in world.record(step.events)]
    return taken


@pytest.mark.parametrize(
    ("policy", "fields", "seen", "expected"),
    [
        ({}, {}, "", []),
        ({}, {}, "a", ["alert-raised"]),
        ({}, {"alertThreshold": 2}, "ab", []),
        ({}, {"alertThreshold": 2}, "abc", ["alert-raised"]),
        ({}, {"removeWhenDone": True}, "a", ["alert-raised", "task-ended"]),
        ({}, {"maxChecks": 1}, "", ["alert-raised", "task-ended"]),
        ({}, {"maxChecks": 2}, "", []),
        ({}, JUDGED, "a", ["judged", "alert-raised"]),
        ({"model": "small"}, JUDGED, "a", ["ask-model"]),
        ({"model": "small"}, JUDGED, "", []),
    ],
)
def test_what_follows_from_a_first_check(policy, fields, seen, expected):
    world = World(policy, **fields)
    world.see(*seen)
    assert take_steps(world) == expected


def test_a_task_that_awaits_an_answer_does_not_end():
    world = World(maxChecks=1)
    world.see()
    assert take_steps(world, busy=True) == []


@pytest.mark.parametrize(
    ("silence", "released"), [(0, 30 * MINUTE), (10 * MINUTE, 30 * MINUTE), (HOUR, HOUR)]
)
def test_what_is_held_goes_out_when_nothing_holds_it(silence, released):
    world = World(cooldownMinutes=30)
    world.see("a")
    take_steps(world)
    world.silence(silence)
    world.see("a", "b")
    assert take_steps(world) == ["findings-held"]
    taken = []
    while not taken:
        world.now = steps.next_alarm(world.state, world.watch, world.now)
        taken = take_steps(world)
    assert (world.now - NOON, taken) == (released, ["alert-raised"])


@pytest.mark.parametrize(("due", "expected"), [(1, []), (0, ["alert-raised", "task-ended"])])
def test_a_reminder_fires_at_its_time(due, expected):
    assert take_steps(World(reminderOnly=True, startAt=iso(NOON + due))) == expected
