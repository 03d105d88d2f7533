"""A task's document: completing it from the settings, validating it, and storing it."""

from collections.abc import Iterator
from contextlib import suppress

from events.model.errors import BadInput, Question, suggest
from events.model.state import State, Watch
from events.model.task import (
    KNOWN,
    MAX_TASKS,
    PROVENANCE,
    TIME_FIELDS,
    Document,
    Task,
    is_reminder,
    read_task,
    tidy,
    understand,
    wall_clock,
)
from events.model.times import from_wall_clock, iso
from events.model.types import Carried, Event, Origin, TaskAdded, TaskEdited
from events.rules import findings, incidents
from events.rules.zones import zone_for


def complete(state: State, document: Document) -> Document:
    """Write down what a tidy document leaves to the settings, so that it cannot shift later."""
    document = dict(document)
    systems = state.policy.connections
    if len(systems) == 1 and not is_reminder(document):
        document.setdefault("connectionId", next(iter(systems)))
    for key in TIME_FIELDS:
        if key in document:
            with suppress(Question):
                _pin(state, document, key)
    return document


def _pin(state: State, document: Document, key: str) -> None:
    """Rule 12: put the field in UTC, if it holds a wall-clock time."""
    wall = wall_clock(document, key)
    if wall is not None:
        zone = zone_for(state, str(document.get("connectionId")))
        document[key] = iso(from_wall_clock(wall, zone))


def validate(state: State, document: Document, task: Task | None = None) -> Task:
    """The task in a complete document, or `BadInput` that says what keeps it from running."""
    if task is None:
        _require_zones(state, document)
        task = read_task(document)
    if not task.is_reminder:
        _require_system(state, task)
    elif task.start_at is None and not task.repeats:
        for key in document.keys() - KNOWN:  # probably its time, so to fire now would lose it
            raise BadInput(f'This reminder has no startAt, and "{key}" is no field.')
    return task


def _require_zones(state: State, document: Document) -> None:
    for key in TIME_FIELDS:
        try:
            _pin(state, dict(document), key)
        except Question as error:
            raise type(error)(f"{key}: {error}") from None


def _require_system(state: State, task: Task) -> None:
    systems = state.policy.connections
    if task.connection_id in systems:
        return
    known = f"The connections are {', '.join(systems)}." if systems else "heartbeat.toml has none."
    if task.connection_id is None:
        raise Question(f"Which system? Give --on, or connectionId. {known}")
    hint = suggest(task.connection_id, systems)
    raise BadInput(f'connectionId: there is no connection "{task.connection_id}". {known}{hint}')


def store(
    state: State, written: Document, origin: Origin, now: float, carried: Carried | None = None
) -> Iterator[Event]:
    """Add the task, or replace the one with its id."""
    document = complete(state, tidy(written))
    watch = state.tasks.get(document["id"])
    if watch:
        return _replace(state, watch, document, origin, now)
    return _add(state, document, origin, now, carried)


def _replace(
    state: State, watch: Watch, document: Document, origin: Origin, now: float
) -> Iterator[Event]:
    for key in PROVENANCE:
        if key in watch.document:
            document.setdefault(key, watch.document[key])
    if watch.document == document:
        return
    moved = _has_moved(watch, document)
    switched_on = not watch.enabled and document.get("enabled") is not False
    if moved:
        yield from _leave_its_system(state, watch, origin, now)
    yield TaskEdited(now, watch.id, document, origin, understand(document), moved or switched_on)


def _leave_its_system(state: State, watch: Watch, origin: Origin, now: float) -> Iterator[Event]:
    yield from findings.flush(state, watch, now)
    yield from incidents.unwatch(state, watch, origin, now)


def _add(
    state: State, document: Document, origin: Origin, now: float, carried: Carried | None
) -> Iterator[Event]:
    if len(state.tasks) >= MAX_TASKS:
        raise BadInput(f"The watchlist is full: it holds {MAX_TASKS:,} tasks.")
    id = document["id"]
    document.setdefault("addedAt", iso(now))
    document.setdefault("addedBy", origin.by)
    number = len(state.numbers)
    gone = state.gone.get(id)
    if gone:
        number = gone.number
        carried = None
        if _has_moved(gone, document):
            yield from _leave_its_system(state, gone, origin, now)
    task = understand(document)
    yield TaskAdded(now, id, number, document, origin, carried, task, begins=True)


def _has_moved(watch: Watch, document: Document) -> bool:
    return watch.document.get("connectionId") != document.get("connectionId")
