"""Giving a task its check. Watchers do it, and so do commands that must answer at once."""

from actors.crew import Crew
from actors.ports import Assign, Check
from events.model.errors import BadInput
from events.model.finding import PlannedRead
from events.model.state import State, Watch
from events.model.task import Task
from events.model.types import SERVICE, Assignment, CheckAssigned, Planned
from events.rules import watchlist


def check_for(crew: Crew, task: Task, plan: tuple[PlannedRead, ...] = ()) -> Check:
    """The check of a task that passed `watchlist.validate`, or `BadInput`."""
    return assigned(crew.ledger.state, crew.outside.assign, task, plan)


def assigned(state: State, assign: Assign, task: Task, plan: tuple[PlannedRead, ...] = ()) -> Check:
    check = assign(task, state.policy, plan)
    if check.type == "agent" and state.is_private(None, task.connection_id):
        raise BadInput("This task needs the model, and its connection has shareWithModel = false.")
    return check


def _with_plan(crew: Crew, watch: Watch, task: Task) -> Check:
    """A plan that is no longer allowed is dropped, and the model makes another."""
    try:
        return check_for(crew, task, watch.plan)
    except BadInput:
        if not watch.plan:
            raise
    check = check_for(crew, task)
    crew.ledger.record([Planned(crew.clock.now(), watch.id, ())])
    return check


def review(crew: Crew, watch: Watch) -> Check | None:
    """Record which check the task gets now, and return it; None for an invalid task."""
    ledger, state, now = crew.ledger, crew.ledger.state, crew.clock.now()
    if watch.task is None or watch.connection is None:  # the settings may now say what it omits
        ledger.record(watchlist.save(state, watch.document, SERVICE, now))
        watch = state.tasks[watch.id]
    check = None
    try:
        check = _with_plan(crew, watch, watchlist.validate(state, watch.document, watch.task))
        # What it remembers of a private query stays private after an edit to a harmless one.
        remembers = watch.notified or watch.conditions or watch.held or watch.unjudged
        private = check.private or (watch.assignment.private and bool(remembers or watch.shelved))
        assignment = Assignment(
            check.type,
            check.label,
            check.judged,
            private,
            cross_client=check.cross_client,
            category=check.category,
        )
    except BadInput as error:
        assignment = Assignment(problem=str(error), private=watch.assignment.private)
    if assignment != watch.assignment:
        ledger.record([CheckAssigned(now, watch.id, assignment)])
    return check
