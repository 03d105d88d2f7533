import pytest

from tests.events.rules.world import World


@pytest.mark.parametrize(
    ("before", "after", "cut", "appeared", "cleared"),
    [
        ("", "ab", False, "ab", ""),
        ("a", "ab", False, "b", ""),
        ("ab", "bc", False, "c", "a"),
        ("ab", "bc", True, "c", ""),  # what was not read may still be there
        ("", "aa", False, "a", ""),
    ],
)
def test_what_is_new_and_what_has_cleared(before, after, cut, appeared, cleared):
    world = World()
    world.see(*before)
    checked = world.see(*after, cut=cut)
    assert "".join(finding.id for finding in checked.appeared) == appeared
    assert "".join(checked.cleared) == cleared


def test_the_same_again_is_quiet():
    world = World()
    world.see("a", "b")
    assert world.see("b", "a") is None
