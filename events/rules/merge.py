"""What a saved heartbeat.json means, given all that happened since its copy was made.

- A copy with edits of its own means those edits and nothing else: a three-way merge.
- A copy with none, or the same as an earlier save, was put back.
  It means its tasks as they are in it, where that watches no less.
- One that names no position means its tasks as they are in it. Those that it has not changed since
  the last such copy count as put back.
"""

from hashlib import sha256
from math import inf

from msgspec import Struct, json

from events.model.state import State, Watch
from events.model.task import FIELDS, PROVENANCE, Document
from events.model.times import DAY
from events.model.types import Carried, FileSaved
from events.model.values import as_json
from events.rules import narrowing
from events.rules.documents import complete

_COSMETIC = ("priority", *(name for name, field in FIELDS.items() if field.cosmetic))
_PURPOSE = (
    *("connectionId", "sampleQuery", "check", "checkInstructions", "condition"),
    *("startAt", "expiresAt", "maxChecks", "removeWhenDone", "schedule"),
)


class Copy(Struct, frozen=True):
    """heartbeat.json as someone saved it."""

    tasks: dict[str, Document]  # tidy, by id
    shows: int = 0  # the position in this log that it names; 0 for none
    extras: Document = {}
    carried: dict[str, Carried] = {}
    ids: tuple[str | None, ...] = ()  # of each entry of its list; None for an empty one


class Merge(Struct, frozen=True):
    saved: FileSaved
    save: list[Document]
    remove: list[str]


class _Edits(Struct, frozen=True):
    """How a copy differs from what it was when it was last saved or written."""

    base: dict[str, Document]
    changes: dict[str, Document | None]  # None is a deleted task
    deleted: list[str]
    are_its_own: bool  # and not merely what an earlier save had, undone


class _Taken(Struct, frozen=True):
    """What becomes of one task of the copy."""

    document: Document | None = None
    declined: str = ""


def merge(state: State, copy: Copy, then: State, now: float, *, is_new: bool) -> Merge | None:
    """What the save means; None if nothing.

    `then` is the state at the copy's position. A file that is not new is merely behind, as
    after a crash or where it cannot be written, and must not undo what came after it.
    """
    shown = {id: watch.document for id, watch in then.tasks.items()} if copy.shows else {}
    digest = sha256(json.encode([copy.shows, copy.tasks], order="sorted")).hexdigest()[:16]
    is_as_we_wrote_it = copy.shows > 0 and copy.tasks == shown
    is_old = is_as_we_wrote_it or digest in state.save_digests
    edits = _edits_of(state, copy, shown, is_old=is_old)
    extras = _extras(state, copy)
    saved = FileSaved(now, copy.shows, edits.changes, extras, declined={}, digest=digest)
    result = Merge(saved, save=[], remove=[])
    for id, theirs in copy.tasks.items():
        taken = _take(state, copy, edits, theirs, is_new)
        if taken.document:
            result.save.append(taken.document)
        if taken.declined:
            saved.declined[id] = taken.declined
    for id in edits.deleted:
        if edits.are_its_own and _is_the_same_task(state, copy, id):
            result.remove.append(id)
        elif id in state.tasks:
            note = f"Task {id} is newer than the heartbeat.json that lacks it, and stays."
            saved.declined[id] = note
    if any((saved.changes, result.save, saved.declined, saved.extras != state.file_extras)):
        return result
    return None


def _edits_of(state: State, copy: Copy, shown: dict[str, Document], *, is_old: bool) -> _Edits:
    last_saved = {**shown, **state.saves.get(copy.shows, {})}
    base = {id: task for id, task in last_saved.items() if task}
    changes: dict[str, Document | None] = {
        id: task for id, task in copy.tasks.items() if base.get(id) != task
    }
    deleted = [id for id in base if id not in copy.tasks]
    changes.update(dict.fromkeys(deleted))
    return _Edits(base, changes, deleted, are_its_own=bool(changes) and not is_old)


def _extras(state: State, copy: Copy) -> Document:
    if copy.shows == state.watchlist_position:
        return copy.extras
    return state.file_extras | copy.extras  # a stale copy cannot be read as deleting any


def _take(state: State, copy: Copy, edits: _Edits, theirs: Document, is_new: bool) -> _Taken:
    id = theirs["id"]
    if edits.are_its_own and id in edits.changes:
        return _edited(state, copy, edits.base.get(id), theirs)
    if not is_new:
        return _Taken()
    if edits.are_its_own and copy.shows:
        return _left_alone(state, theirs)
    return _put_back(state, theirs)


def declined_lately(state: State, now: float) -> dict[str, str]:
    return state.declined if now - state.declined_at < DAY else {}


def differing(state: State, ours: Document, theirs: Document) -> list[str]:
    """The fields in which a task as it is written differs from one of the watchlist."""
    theirs = complete(state, theirs)
    keys = sorted(key for key in ours | theirs if key not in PROVENANCE)
    return [key for key in keys if ours.get(key) != theirs.get(key)]


def is_a_new_errand(state: State, ended: Watch, theirs: Document) -> bool:
    """Whether a task with the id of one that ended by itself asks for something else."""
    if ended.task and ended.task.is_reminder:
        wanted = narrowing.task_of(state, theirs)
        if wanted and wanted.is_reminder and wanted.repeats:
            return (wanted.expires_at or inf) > ended.changed_at
        if wanted and wanted.is_reminder:
            later = (wanted.start_at or 0) > ended.changed_at
            return later and wanted.start_at != ended.task.start_at
    return any(key in _PURPOSE for key in differing(state, ended.document, theirs))


def _edited(state: State, copy: Copy, before: Document | None, theirs: Document) -> _Taken:
    id = theirs["id"]
    watch = state.tasks.get(id)
    if watch:
        if before and copy.shows:
            return _Taken(_field_by_field(before, watch.document, theirs))
        return _Taken(theirs)
    gone = state.gone.get(id)
    if gone is None or not gone.ended:
        return _Taken(theirs)
    return _edited_after_its_end(state, copy, gone, before, theirs)


def _edited_after_its_end(
    state: State, copy: Copy, gone: Watch, before: Document | None, theirs: Document
) -> _Taken:
    id = gone.id
    if before is None:
        typed_again = copy.shows > 0
        return _Taken(theirs if typed_again or is_a_new_errand(state, gone, theirs) else None)
    edits = differing(state, complete(state, before), theirs)
    if gone.task and gone.task.is_reminder:
        in_substance = not {"startAt", "schedule", "every", "expiresAt"}.isdisjoint(edits)
    else:
        in_substance = any(key not in _COSMETIC for key in edits)
    if in_substance:
        return _Taken(theirs)
    return _Taken(declined=f"Task {id} has ended, so its edit in heartbeat.json does nothing.")


def _put_back(state: State, theirs: Document) -> _Taken:
    id = theirs["id"]
    watch = state.tasks.get(id)
    if watch is None:
        gone = state.gone.get(id)
        return _Taken(None if gone and gone.ended else theirs)
    keys = differing(state, watch.document, theirs)
    narrower = narrowing.narrower_fields(state, watch, theirs, keys)
    document = None
    if len(narrower) < len(keys):
        kept = {key: watch.document[key] for key in narrower if key in watch.document}
        document = {key: value for key, value in theirs.items() if key not in narrower} | kept
    if not narrower:
        return _Taken(document)
    fields = ", ".join(f"{key} = {as_json(theirs.get(key))}" for key in narrower)
    return _Taken(
        document,
        f"Task {id}: an older heartbeat.json was put back, with {fields}. That may watch less, so"
        f" it was not taken. If you mean it, edit the file now, or use: heartbeat edit {id}",
    )


def _left_alone(state: State, theirs: Document) -> _Taken:
    """Whoever saved the copy sees this task in it, and may take it to be watched."""
    id = theirs["id"]
    watch, gone = state.tasks.get(id), state.gone.get(id)
    if theirs.get("enabled") is False:
        return _Taken()
    if watch and not watch.enabled:
        return _Taken(declined=f"Task {id} was disabled after that heartbeat.json, and stays so.")
    if gone and not gone.ended:
        return _Taken(declined=f"Task {id} was removed after that heartbeat.json, and stays so.")
    return _Taken()


def _is_the_same_task(state: State, copy: Copy, id: str) -> bool:
    """One that was added again since the copy last held it is a newer task."""
    watch = state.tasks.get(id)
    if watch is None:
        return False
    if id in state.saves.get(copy.shows, {}) or not copy.shows:
        return watch.added <= state.merged_at.get(copy.shows, state.position)
    return watch.added <= copy.shows


def _field_by_field(base: Document, ours: Document, theirs: Document) -> Document:
    merged = {key: value for key, value in ours.items() if key in theirs or key not in base}
    return merged | {k: value for k, value in theirs.items() if k not in base or base[k] != value}
