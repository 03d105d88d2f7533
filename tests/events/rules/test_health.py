import pytest

from events.model import subjects
from events.model import types as e
from events.rules import health
from tests.events.rules.world import World


def titles(events):
    return [event.alert.title for event in events if isinstance(event, e.AlertRaised)]


@pytest.mark.parametrize(
    ("failures", "kind", "silenced", "expected"),
    [
        (2, "unreachable", False, []),
        (3, "unreachable", False, ["DEV is unreachable"]),
        (19, "unreachable", False, ["DEV is unreachable"]),
        (25, "unreachable", False, ["DEV is unreachable", "DEV is auto-paused"]),
        (25, "unreachable", True, []),
        (5, "logon-refused", False, ["DEV refused the logon"]),
        (1, "logon-refused", True, ["DEV refused the logon"]),
    ],
)
def test_a_problem_is_told_once_and_has_a_recovery(failures, kind, silenced, expected):
    world = World()
    if silenced:
        world.silence(60)
    assert titles(world.fail(failures, kind)) == expected
    recovery = health.recover(world.state, subjects.connection("dev"), world.now)
    assert titles(recovery) == (["DEV can be checked again"] if expected else [])


@pytest.mark.parametrize(
    ("subject", "stored", "parts"),
    [
        (subjects.task("a:b/c"), "task:a:b/c", {"task": "a:b/c"}),
        (subjects.connection("dev"), "connection:dev", {"connection": "dev"}),
        (subjects.part("dev", "/A/B"), "part:dev//A/B", {"connection": "dev", "detail": "/A/B"}),
        (
            subjects.recipient("ops", "a@b"),
            "recipient:ops/a@b",
            {"channel": "ops", "detail": "a@b"},
        ),
        (subjects.MODEL, "model", {}),
    ],
)
def test_a_subject_is_stored_as_text_and_taken_apart_again(subject, stored, parts):
    assert subject == stored
    assert subjects.about(subject) == subjects.About(stored.partition(":")[0], **parts)
