"""Changes to the watchlist and the settings, whoever makes them."""

from collections.abc import Iterable, Iterator

from events.model import lines, subjects
from events.model.errors import BadInput, suggest
from events.model.finding import total
from events.model.policy import Policy
from events.model.state import State, Watch
from events.model.subjects import Subject
from events.model.task import Document, understand
from events.model.types import (
    SERVICE,
    Carried,
    Event,
    Origin,
    SettingsChanged,
    Shelved,
    TaskEdited,
    TaskRemoved,
)
from events.rules import documents, handover, health, incidents, maintenance, systems
from events.rules.assignment import Assign, Check, bearing, review

SHELVE_OVER = 50  # findings that a task which has left may keep in memory
SUGGEST_AMONG = 1000  # tasks; with more, the search for a near id takes too long


def find(state: State, id: str) -> Watch:
    if id in state.tasks:
        return state.tasks[id]
    if id in state.gone:
        raise BadInput(f'The task "{id}" {"has ended" if state.gone[id].ended else "was removed"}.')
    hint = suggest(id, state.tasks) if len(state.tasks) <= SUGGEST_AMONG else ""
    raise BadInput(f'There is no task "{id}".{hint}')


def save(
    state: State,
    document: Document,
    origin: Origin,
    assign: Assign[Check],
    now: float,
    carried: Carried | None = None,
) -> Iterator[Event]:
    """Add the task or replace the one with its id, and give it its check."""
    yield from documents.store(state, document, origin, now, carried)
    yield from review(state, state.tasks[document["id"]], assign, now).events


def remove(state: State, id: str, origin: Origin, now: float) -> Iterator[Event]:
    yield from incidents.unwatch(state, state.tasks[id], origin, now)
    yield from incidents.end_problems_of(state, id, now)
    yield TaskRemoved(now, id, origin)


def fill_in(state: State, watch: Watch, now: float) -> Iterable[Event]:
    """The settings, or a system's zone, may by now say what a task leaves out."""
    if watch.task is None or watch.connection is None:
        return documents.store(state, watch.document, SERVICE, now)
    return []


def reread(watch: Watch, now: float) -> list[Event]:
    """A new release may read a stored task differently. That holds from now, not for the past."""
    task = understand(watch.document)
    if task == watch.task:
        return []
    return [TaskEdited(now, watch.id, watch.document, SERVICE, task)]


def shelve(gone: Watch, now: float) -> list[Event]:
    """A task may return, and must then repeat nothing. Until it does, the log remembers for it."""
    seen = [*gone.conditions.values(), *gone.occurrences.values()]
    # An edit at its return may bring these back at once.
    seen = [finding for finding in seen if finding.id not in gone.dismissed]
    if gone.shelved or total(seen) <= SHELVE_OVER:
        return []
    waiting = tuple(finding.id for finding in seen if finding.id in gone.waiting)
    backlogs = {id: ids for id, ids in gone.backlogs.items() if id not in gone.dismissed}
    return [Shelved(now, gone.id, tuple(seen), waiting, backlogs)]


def change_policy(
    state: State, policy: Policy, origin: Origin, assign: Assign[Check], now: float
) -> Iterator[Event]:
    if policy == state.policy:
        return
    yield from handover.hand_over(state, policy, now)
    for subject in _left_behind(state, policy):
        failing = state.health.get(subject)
        if failing and not failing.blocked:  # only `resume` lifts rule 7, and no removal does
            yield from health.forget(state, subject, now)
    yield from systems.leave(state, policy, now)
    yield from maintenance.withdraw(state, policy, origin, now)
    before = state.policy
    yield SettingsChanged(now, policy, origin)
    yield from maintenance.begin(state, now)
    if bearing(policy) == bearing(before):
        return
    for id in list(state.tasks):
        yield from fill_in(state, state.tasks[id], now)
        yield from review(state, state.tasks[id], assign, now).events


def _left_behind(state: State, policy: Policy) -> list[Subject]:
    """What can no longer fail once `policy` is in force."""
    before = state.policy
    gone = []
    for line in sorted({*lines.lines_of(before)} - {*lines.lines_of(policy)}):
        if lines.via_of(line):
            gone.append(subjects.connection(line))
    for id in sorted(before.connections.keys() - policy.connections.keys()):
        gone += [subjects.connection(id), subjects.dumps(id)]
        gone += [subjects.part(id, part) for part in state.caution(id).barred]
    if policy.model != before.model:
        gone += [subjects.MODEL, subjects.BUDGET]
    elif policy.tokens_per_day != before.tokens_per_day:
        gone.append(subjects.BUDGET)
    return gone
