"""Changes to the watchlist and the settings, whoever makes them."""

from contextlib import suppress

from events.model.effect import is_own_note
from events.model.errors import BadInput, Question, suggest
from events.model.policy import Policy
from events.model.state import BUDGET, MODEL, State, Watch
from events.model.task import (
    FIELDS,
    MAX_TASKS,
    TIME_FIELDS,
    Document,
    Task,
    read_task,
    tidy,
    understand,
    wall_clock,
)
from events.model.times import from_wall_clock, iso
from events.model.types import (
    SERVICE,
    Carried,
    Event,
    Origin,
    Recovered,
    SettingsChanged,
    Shelved,
    TaskAdded,
    TaskEdited,
)
from events.model.values import quoted
from events.rules import caution, findings, handover, systems
from events.rules.zones import zone_for

SHELVE_OVER = 50  # findings that a task which has left may keep in memory


def find(state: State, id: str) -> Watch:
    if watch := state.tasks.get(id):
        return watch
    if gone := state.gone.get(id):
        raise BadInput(f'The task "{id}" {"has ended" if gone.ended else "was removed"}.')
    hint = suggest(id, state.tasks) if len(state.tasks) <= 1000 else ""
    raise BadInput(f'There is no task "{id}".{hint}')


def _pinned(state: State, document: Document, key: str) -> str | None:
    """Rule 12: the field's wall-clock time in UTC; None if it holds no such time."""
    if (wall := wall_clock(document, key)) is None:
        return None
    connection = document.get("connectionId")
    return iso(from_wall_clock(wall, zone_for(state, str(connection))))


def complete(state: State, document: Document) -> Document:
    """Write down what a tidy document leaves to the settings, so that it cannot shift later."""
    document = dict(document)
    reminder = document.get("reminderOnly") or document.get("category") == "reminder"
    if not reminder and len(state.policy.connections) == 1:
        document.setdefault("connectionId", next(iter(state.policy.connections)))
    for key in TIME_FIELDS:
        with suppress(Question):
            if pinned := _pinned(state, document, key):
                document[key] = pinned
    return document


def validate(state: State, document: Document, task: Task | None = None) -> Task:
    """The task in a complete document, or `BadInput` that says what keeps it from running."""
    if task is None:
        for key in TIME_FIELDS:
            try:
                _pinned(state, document, key)
            except Question as error:
                raise type(error)(f"{key}: {error}") from None
        task = read_task(document)
    if task.is_reminder and task.start_at is None:
        for key in document.keys() - FIELDS:  # probably its time, so to fire now would lose it
            raise BadInput(f'This reminder has no startAt, and "{key}" is no field.')
    systems = state.policy.connections
    if task.is_reminder or task.connection_id in systems:
        return task
    known = f"The connections are {', '.join(systems)}." if systems else "heartbeat.toml has none."
    if task.connection_id is None:
        raise Question(f"Which system? Give --on, or connectionId. {known}")
    hint = suggest(task.connection_id, systems)
    raise BadInput(f'connectionId: there is no connection "{task.connection_id}". {known}{hint}')


def save(
    state: State, document: Document, origin: Origin, now: float, carried: Carried | None = None
) -> list[Event]:
    """Add the task, or replace the one with its id. Apply these before the next call."""
    document = complete(state, tidy(document))
    id = document["id"]
    watch = state.tasks.get(id)
    before = watch.document if watch else {"addedAt": iso(now), "addedBy": origin.by}
    for key in ("addedAt", "addedBy"):
        if key in before:
            document.setdefault(key, before[key])
    if watch and watch.document == document:
        return []
    task = understand(document)
    old = watch or state.gone.get(id)
    moved = old and old.document.get("connectionId") != document.get("connectionId")
    events = findings.flush(state, old, now) if old and moved else []
    if watch:
        begins = bool(moved) or (not watch.enabled and document.get("enabled") is not False)
        return [*events, TaskEdited(now, id, document, origin, task, begins)]
    if len(state.tasks) >= MAX_TASKS:
        raise BadInput(f"The watchlist is full: it holds {MAX_TASKS:,} tasks.")
    number = old.number if old else len(state.numbers)
    carried = None if old else carried
    return [*events, TaskAdded(now, id, number, document, origin, carried, task, begins=True)]


def extras_without_effect(extras: Document) -> list[str]:
    keys = [key for key in extras if not is_own_note(key)]
    advice = 'Settings go in heartbeat.toml, and a note of your own starts with "x-".'
    return [f"{quoted(key)} has no effect beside the tasks. {advice}" for key in keys]


def shelve(gone: Watch, now: float) -> list[Event]:
    """A task may return, and must then repeat nothing. Until it does, the log remembers for it."""
    seen = [*gone.conditions.values(), *gone.occurrences.values()]
    # An edit at its return may bring these back at once.
    seen = [finding for finding in seen if finding.id not in gone.dismissed]
    if gone.shelved or len(seen) <= SHELVE_OVER:
        return []
    waiting = tuple(finding.id for finding in seen if finding.id in gone.waiting)
    return [Shelved(now, gone.id, tuple(seen), waiting)]


def reread(watch: Watch, now: float) -> list[Event]:
    """A new release may read a stored task differently. That holds from now, not for the past."""
    task = understand(watch.document)
    return [] if task == watch.task else [TaskEdited(now, watch.id, watch.document, SERVICE, task)]


def change_policy(state: State, policy: Policy, origin: Origin, now: float) -> list[Event]:
    if policy == state.policy:
        return []
    removed = state.policy.connections.keys() - policy.connections.keys()
    subjects = [f"{kind}:{id}" for id in sorted(removed) for kind in ("connection", "dumps")]
    for id in sorted(removed):
        subjects += [caution.subject(id, part) for part in state.caution(id).barred]
    if policy.model != state.policy.model:
        subjects.append(MODEL)
    if policy.model != state.policy.model or policy.tokens_per_day != state.policy.tokens_per_day:
        subjects.append(BUDGET)
    # A refused logon outlives its connection's removal: only `resume` lifts rule 7.
    moot = [name for name in subjects if name in state.health and not state.health[name].blocked]
    return [
        *handover.hand_over(state, policy, now),
        *(Recovered(now, subject) for subject in moot),
        *systems.leave(state, policy, now),
        SettingsChanged(now, policy, origin),
    ]
