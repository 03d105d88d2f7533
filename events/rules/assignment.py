"""Giving a task its check. Which checks there are is for the caller's `assign` to know."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from msgspec.structs import replace

from events.model.errors import BadInput
from events.model.finding import PlannedRead
from events.model.policy import Policy
from events.model.state import State, Watch
from events.model.task import Task
from events.model.types import Assignment, CheckAssigned, Event, Planned
from events.rules import documents, zones


class Check(Protocol):
    """A task's check, ready to run. Only the system that reads it knows more of it."""

    @property
    def assignment(self) -> Assignment: ...


C = TypeVar("C", bound=Check)

# Which check a task gets, or `BadInput` that says why it gets none. The task's connection is in
# the policy, unless it is a reminder. A free-form task gets the type "agent", which makes the
# planned reads, under the limits that hold for the model.
Assign = Callable[[Task, Policy, tuple[PlannedRead, ...]], C]


@dataclass
class Review(Generic[C]):
    check: C | None  # None for an invalid task
    events: list[Event]


def check_for(state: State, assign: Assign[C], task: Task, plan: tuple[PlannedRead, ...] = ()) -> C:
    """The check of a task that passed `documents.validate`, or `BadInput`."""
    check = assign(task, state.policy, plan)
    if check.assignment.type == "agent" and state.is_private(None, task.connection_id):
        raise BadInput("This task needs the model, and its connection has shareWithModel = false.")
    return check


def bearing(policy: Policy) -> tuple[object, ...]:
    """The settings that a review depends on."""
    return policy.connections, policy.model, policy.timezone, policy.host_zone


def review(state: State, watch: Watch, assign: Assign[C], now: float) -> Review[C]:
    """Which check the task gets now, and the events that record a change in that."""
    try:
        task = documents.validate(state, watch.document, watch.task)
        zone = zones.schedule_zone(state, task, watch.assignment.zone)
        found = _with_plan(state, watch, assign, task, now)
    except BadInput as error:
        found = Review(None, [])
        assignment = Assignment(problem=str(error), private=watch.assignment.private)
    if found.check:
        assignment = found.check.assignment
        if zone:
            assignment = replace(assignment, zone=zone)
        # What it remembers of a private query stays private after an edit to a harmless one.
        if watch.assignment.private and _remembers(watch):
            assignment = replace(assignment, private=True)
    if assignment != watch.assignment:
        found.events.append(CheckAssigned(now, watch.id, assignment))
    return found


def _with_plan(state: State, watch: Watch, assign: Assign[C], task: Task, now: float) -> Review[C]:
    """A plan that is no longer allowed is dropped, and the model makes another."""
    try:
        return Review(check_for(state, assign, task, watch.plan), [])
    except BadInput:
        if not watch.plan:
            raise
    return Review(check_for(state, assign, task), [Planned(now, watch.id, ())])


def _remembers(watch: Watch) -> bool:
    return any((watch.notified, watch.conditions, watch.held, watch.unjudged, watch.shelved))
