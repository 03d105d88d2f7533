"""heartbeat.json: a projection of the log that people also edit."""

import asyncio
import hashlib
import logging
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from actors.context import Context
from events.model.errors import BadInput
from events.model.state import State
from events.model.types import Event, Origin
from events.projections import watchlist as projection
from events.rules.assignment import Assign, Check
from events.rules.merge import Copy, Merge, merge
from events.rules.watchlist import remove, save
from heartbeat.workspace import files
from heartbeat.workspace.comments import Comments, find_comments, with_comments
from heartbeat.workspace.folder import Workspace

EDITOR = Origin("user", "file")
logger = logging.getLogger("heartbeat")


def read_saved(state: State, name: str, content: bytes) -> tuple[Copy | None, Comments]:
    """The copy is None where the file holds no value."""
    text = files.decode(name, content)
    parsed = files.parse_json(name, text)
    if parsed is None:
        return None, find_comments(text, (), ())
    try:
        copy = projection.read_copy(state, parsed)
    except BadInput as error:
        raise BadInput(f"{name}: {error}") from None
    return copy, find_comments(text, _root(parsed), copy.ids)


def _root(parsed: Any) -> tuple[str, ...]:
    """Where in the usual object a file's value belongs."""
    has_tasks = isinstance(parsed, dict) and any(key.strip().lower() == "tasks" for key in parsed)
    return () if has_tasks else ("tasks",)


def is_new(workspace: Workspace, state: State, content: bytes) -> bool:
    """Whether someone has put this there since the file was last read or written."""
    with suppress(OSError):
        digest, _, merged_at = workspace.last_seen.read_bytes().partition(b" ")
        is_in_the_log = not merged_at or merged_at in (b"%d" % n for n in state.merged_at.values())
        return digest != _digest(content) or not is_in_the_log
    return True


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def events_of(
    state: State, copy: Copy, merged: Merge, assign: Assign[Check], now: float
) -> Iterator[Event]:
    """Apply each before taking the next."""
    for id in merged.remove:
        yield from remove(state, id, EDITOR, now)
    for document in merged.save:
        yield from save(state, document, EDITOR, assign, now, copy.carried.get(document["id"]))
    yield msgspec.structs.replace(merged.saved, at=now, merged_at=state.position + 1)


class WatchlistFile:
    """Calls must not overlap. A new opening of the log needs a new one of these."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._path = workspace.watchlist
        self._known: int | None = None  # the hash of the content that the log has taken in
        self._shows = 0
        self._comments = Comments()
        self.declined: list[str] = []  # of the last save that this process took in
        self.unwritable: str | None = None  # why the last write failed
        self.problem: str | None = None  # while there is one, the file is left alone

    def is_behind(self, state: State) -> bool:
        return state.watchlist_position != self._shows and not (self.problem or self.unwritable)

    async def _take_edits(self, context: Context) -> None:
        try:
            content = await self._read()
            if hash(content) != self._known:
                self._known, self._shows, self.problem = hash(content), 0, None
                await self._take(context, content)
        except BadInput as error:
            self.problem = f"{error} The file is left as it is, and the last good tasks run on."
        except BaseException:
            self._known = None
            raise

    async def _read(self) -> bytes:
        try:
            content = files.read_bytes(self._path)
            if not content and self._path.exists():
                await files.filled(self._path)  # to replace it now would lose a save
                content = files.read_bytes(self._path)
        except (BadInput, OSError) as error:
            self._known = None
            raise BadInput(str(error)) from None
        return content

    async def _take(self, context: Context, content: bytes) -> None:
        state = context.ledger.state
        new = is_new(self._workspace, state, content)
        if projection.is_unedited(state, content):  # as after every clean stop; it is cheap
            self._shows = state.watchlist_position
            self._comments = Comments()
        else:
            copy, comments = read_saved(state, self._path.name, content)
            if content.strip():  # a file that was deleted comes back with its comments
                self._comments = comments
            if copy:
                await self._merge(context, copy, content, new)
                self._shows = copy.shows
        if new and content:
            await context.ledger.synced()
            self._note_seen(content)

    async def _merge(self, context: Context, copy: Copy, content: bytes, new: bool) -> None:
        ledger, state = context.ledger, context.ledger.state
        then = state
        if copy.shows and copy.shows != state.watchlist_position:
            await ledger.synced()
            then = await context.log.state_at(copy.shows)
        now = context.clock.now()
        merged = merge(state, copy, then, now, is_new=new)
        if merged is None:
            return
        ledger.record(events_of(state, copy, merged, context.outside.assign, now))
        # Before the commit, so that a crash on either side of it leaves the truth.
        if new:
            self._note_seen(content, b" %d" % state.merged_at[copy.shows])
        self.declined = list(merged.saved.declined.values())

    def _note_seen(self, content: bytes, if_merged_at: bytes = b"") -> None:
        with suppress(OSError):  # then the file counts as put back, which only watches more
            self._workspace.last_seen.write_bytes(_digest(content) + if_merged_at)

    async def write(self, context: Context, *, bookkeeping: bool = False) -> None:
        """Take in any edit. Then write if the tasks are out of date, or for `bookkeeping`."""
        state = context.ledger.state
        for _ in range(3):
            await self._take_edits(context)
            position = state.watchlist_position
            if self.problem or not position or (position == self._shows and not bookkeeping):
                return
            content = self._content(state)
            await context.ledger.synced()
            try:
                written = await asyncio.to_thread(files.replace, self._path, content, self._edited)
            except OSError as error:
                message = (
                    f"Cannot write {self._path.name}: {error.strerror}. The log has the tasks."
                )
                if not self.unwritable and context.scheduler:  # a command prints its warnings
                    logger.warning("%s", message)
                self.unwritable = message
                return
            if written:
                self._known, self._shows, self.unwritable = hash(content), position, None
                self._note_seen(content)
                return

    def _content(self, state: State) -> bytes:
        if not self._comments.at:
            return projection.watchlist(state)
        tasks = {id: projection.filed_task(watch) for id, watch in state.tasks.items()}
        return with_comments(projection.heading(state), tasks, self._comments)

    def _edited(self, path: Path) -> bool:
        try:
            return hash(files.read_bytes(path)) != self._known
        except BadInput:
            return True
