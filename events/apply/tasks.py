"""How events change the watchlist."""

from events.apply import memory
from events.model import subjects
from events.model import types as e
from events.model.state import State, Watch


def added(state: State, event: e.TaskAdded) -> None:
    if event.number == len(state.numbers):
        state.numbers.append(event.task)
    watch = state.gone.pop(event.task, None)
    if watch is None:
        watch = Watch(id=event.task, number=event.number, document={})
    watch = _redefined(state, watch, event)
    watch.added = state.position
    watch.revision = state.position
    was_put_back = watch.applied and event.origin.via == "file"
    watch.applied = event.origin.via == "apply" or was_put_back
    watch.capped = True
    watch.ended = False
    watch.met = False
    watch.check_count = 0
    if event.carried:
        watch.check_count = event.carried.check_count
        watch.notified_at = event.carried.notified_at
    state.tasks[event.task] = watch


def edited(state: State, event: e.TaskEdited) -> None:
    state.tasks[event.task] = _redefined(state, state.tasks[event.task], event)


def _redefined(state: State, watch: Watch, event: e.TaskAdded | e.TaskEdited) -> Watch:
    if watch.document and watch.document.get("connectionId") != event.document.get("connectionId"):
        watch = _without_memory(watch)
    _begin_its_times(watch, event)
    reads_other = memory.redefine(watch, event.document, event.understood or None)
    if reads_other:
        watch.revision = state.position
        health = state.health.get(subjects.task(watch.id))
        if health:
            health.errors = 0
            health.paused = False
    if event.begins:
        watch.watched_from = event.at
    _changed(state, watch, event.origin)
    return watch


def _begin_its_times(watch: Watch, event: e.TaskAdded | e.TaskEdited) -> None:
    """No time was missed before it had them, or while it was away."""
    task, before = event.understood, watch.task
    if not task:
        return
    is_as_it_was = before and (before.schedule, before.every) == (task.schedule, task.every)
    if is_as_it_was and not event.begins:
        return
    watch.turn = None
    if task.schedule or watch.due_after is not None:
        watch.due_after = max(watch.due_after or 0, event.at)


def _without_memory(watch: Watch) -> Watch:
    return Watch(
        id=watch.id,
        number=watch.number,
        document={},
        added=watch.added,
        endings=watch.endings,
        applied=watch.applied,
        turns=watch.turns,
    )


def leave(state: State, task: str, origin: e.Origin) -> Watch:
    watch = state.tasks.pop(task)
    state.gone[task] = watch
    for subject in subjects.of_task(task):
        state.health.pop(subject, None)
    _changed(state, watch, origin)
    return watch


def _changed(state: State, watch: Watch, origin: e.Origin) -> None:
    watch.changed_at = state.at
    watch.changed_by = origin
    state.declined.pop(watch.id, None)
    state.watchlist_position = state.position


def assigned(state: State, event: e.CheckAssigned) -> None:
    watch = state.tasks[event.task]
    if _finds_other(watch.assignment, event.assignment):
        watch.widened = True
        watch.revision = state.position
    watch.assignment = event.assignment


def _finds_other(before: e.Assignment, after: e.Assignment) -> bool:
    if before.key:
        return before.key != after.key
    return before.label not in ("", after.label)


def file_saved(state: State, event: e.FileSaved) -> None:
    earlier = state.saves.pop(event.shows, {})  # so that it counts as the newest
    state.saves[event.shows] = earlier | event.changes
    positioned = [position for position in state.saves if position]
    for position in positioned[: -state.terms.saves_kept]:
        del state.saves[position]
        state.merged_at.pop(position, None)
    if event.merged_at:
        state.merged_at[event.shows] = event.merged_at
    if event.digest:
        state.save_digests = [*state.save_digests, event.digest][-state.terms.saves_kept :]
    state.declined = dict(event.declined)
    if event.declined:
        state.declined_at = event.at
    state.file_extras = event.extras
    state.watchlist_position = state.position
