import pytest

from events.model.errors import Question
from heartbeat.language.request import Selector
from heartbeat.language.systems import find_system

TASKS = [
    {"id": "dumps-dev", "category": "dump", "connectionId": "dev100"},
    {"id": "dumps-prd", "connectionId": "prd100", "check": {"type": "dumps"}},
    {"id": "release", "category": "transport", "description": "Watch DEVK900001"},
    {"id": "stuck", "category": "job", "check": {"type": "jobs-long-running"}},
    {"id": "review", "reminderOnly": True, "description": "Review transport DEVK900001"},
]


@pytest.mark.parametrize(
    ("select", "meant"),
    [
        (Selector(id="RELEASE"), "release"),
        (Selector(category="dump", connection_id="prd100"), "dumps-prd"),
        (Selector(category="transport", transport="K900001"), "release"),
        (Selector(category="job", check_type="jobs-long-running"), "stuck"),
        (Selector(category="reminder", words=("transport",)), "review"),
    ],
)
def test_a_selector_picks_the_one_task_that_fits(select, meant):
    assert select.pick(TASKS)["id"] == meant


@pytest.mark.parametrize(
    ("select", "question"),
    [
        (Selector(category="dump"), "dumps-dev .*dumps-prd"),
        (Selector(category="job", check_type="jobs-failed"), "No task fits"),
        (Selector(words=("view",)), "No task fits"),
        (Selector(id="relase"), 'Did you mean "release"'),
    ],
)
def test_a_selector_that_fits_none_or_several_asks(select, question):
    with pytest.raises(Question, match=question):
        select.pick(TASKS)


@pytest.mark.parametrize(
    ("word", "systems", "meant"),
    [
        ("DEV", ["dev100", "qa100"], "dev100"),
        ("dev", ["dev", "dev100"], "dev"),
        ("production", ["dev100", "prd100"], "prd100"),
        ("DEVK900001", ["dev100", "qa100"], "dev100"),
        ("K900001", ["sandbox"], "sandbox"),
        (None, ["dev100"], "dev100"),
    ],
)
def test_a_system_is_found_when_only_one_can_be_meant(word, systems, meant):
    assert find_system(word, systems) == meant


@pytest.mark.parametrize(
    ("word", "systems"),
    [
        ("DEV", ["dev100", "dev200"]),
        ("PRD", ["dev100"]),
        ("D", ["dev100"]),
        ("K900001", ["dev100", "qa100"]),
        (None, ["dev100", "qa100"]),
        ("DEV", []),
    ],
)
def test_a_system_that_is_unknown_or_ambiguous_gets_a_question(word, systems):
    with pytest.raises(Question):
        find_system(word, systems)
