"""`apply --check`. It writes nothing, not even what any other command takes in first."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from events.apply import apply
from events.model.errors import BadInput
from events.model.state import State
from events.model.types import Event
from events.rules.merge import merge
from events.rules.watchlist import change_policy
from events.store.reader import read_log
from heartbeat.checks.assignment import assign
from heartbeat.operations.declared import Applied, compare
from heartbeat.service import watchlist_file
from heartbeat.workspace import files
from heartbeat.workspace.folder import Workspace
from heartbeat.workspace.settings.load import load_settings


def check_offline(workspace: Workspace, content: Any, prune: bool, now: float) -> Applied:
    """What `apply` would do."""
    state = _state_at(workspace)
    policy = load_settings(workspace).policy
    for event in change_policy(state, policy, watchlist_file.EDITOR, assign, now):
        apply(state, event)
    with suppress(BadInput):  # then the last good tasks run
        for event in _edits(workspace, state, now):
            apply(state, event)
    return compare(state, assign, content, prune)[1]


def _edits(workspace: Workspace, state: State, now: float) -> Iterable[Event]:
    """What heartbeat.json holds that the log does not."""
    saved = files.read_bytes(workspace.watchlist)
    copy, _ = watchlist_file.read_saved(state, workspace.watchlist.name, saved)
    if copy is None:
        return ()
    then = state
    if copy.shows and copy.shows != state.watchlist_position:
        then = _state_at(workspace, copy.shows)
    is_new = watchlist_file.is_new(workspace, state, saved)
    merged = merge(state, copy, then, now, is_new=is_new)
    if merged is None:
        return ()
    return watchlist_file.events_of(state, copy, merged, assign, now)


def _state_at(workspace: Workspace, *position: int) -> State:
    if not (workspace.log.is_file() and workspace.log.stat().st_size):
        return State()
    with read_log(workspace.log) as reader:
        return reader.state(*position)[0]
