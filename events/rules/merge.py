"""Edits to heartbeat.json, merged three-way with what happened since the copy was made."""

from msgspec import Struct

from events.rules.watchlist import complete
from events.state import State, Watch
from events.task import Document
from events.types import Carried, FileSaved

_COSMETIC = ("description", "reason", "priority", "addedAt", "addedBy")


class Copy(Struct, frozen=True):
    """heartbeat.json as someone saved it."""

    tasks: dict[str, Document]  # tidy, by id
    shows: int = 0  # the position in this log that it names; 0 for none
    extras: Document = {}
    carried: dict[str, Carried] = {}


class Merge(Struct, frozen=True):
    saved: FileSaved
    save: list[Document]
    remove: list[str]


def merge(state: State, copy: Copy, shown: dict[str, Document], now: float) -> Merge | None:
    """What the save means; None if nothing. `shown` is the watchlist at the copy's position."""
    earlier_save = state.saves.get(copy.shows)
    known_base = bool(copy.shows) or earlier_save is not None
    base = {id: task for id, task in {**shown, **(earlier_save or {})}.items() if task}
    changed = {id: task for id, task in copy.tasks.items() if base.get(id) != task}
    deleted = [id for id in base if id not in copy.tasks]
    # A copy that is stale, or from elsewhere, cannot be read as deleting unknown fields.
    current = copy.shows == state.watchlist_position
    extras = copy.extras if current else {**state.file_extras, **copy.extras}
    if not (changed or deleted or extras != state.file_extras):
        return None

    save = []
    for id, theirs in changed.items():
        before = base.get(id)
        if watch := state.tasks.get(id):
            save.append(_field_by_field(before, watch.document, theirs) if before else theirs)
        elif not (gone := state.gone.get(id)) or _revives(state, gone, before, theirs, known_base):
            save.append(theirs)
    remove = [
        id
        for id in deleted
        if (watch := state.tasks.get(id))
        # One that was added again since the copy was made is a newer task.
        and (watch.added <= copy.shows or id in (earlier_save or {}))
    ]
    changes: dict[str, Document | None] = {**changed, **dict.fromkeys(deleted)}
    return Merge(FileSaved(now, copy.shows, changes, extras), save, remove)


def _field_by_field(base: Document, ours: Document, theirs: Document) -> Document:
    merged = {key: value for key, value in ours.items() if key in theirs or key not in base}
    return merged | {k: value for k, value in theirs.items() if k not in base or base[k] != value}


def _revives(
    state: State, gone: Watch, before: Document | None, theirs: Document, known_base: bool
) -> bool:
    """A task that has left comes back if it was typed in again, or changed in substance."""
    if before is None and (known_base or not gone.ended):
        return True
    old, new = complete(state, before or gone.document), complete(state, theirs)
    keys = ["startAt"] if gone.task and gone.task.is_reminder else {*old, *new} - {*_COSMETIC}
    return any(old.get(key) != new.get(key) for key in keys)
