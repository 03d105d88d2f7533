"""heartbeat.json: a projection of the log that people also edit."""

import asyncio
import logging
from pathlib import Path

import msgspec

from actors.crew import Crew
from actors.review import review
from events.errors import BadInput
from events.projections.watchlist import is_unedited, read_copy, watchlist
from events.rules.merge import Copy, merge
from events.rules.watchlist import save
from events.state import State
from events.types import Origin, TaskRemoved
from heartbeat import files
from heartbeat.workspace import Workspace

EDITOR = Origin("user", "file")
logger = logging.getLogger("heartbeat")


class WatchlistFile:
    """Calls must not overlap. A new opening of the log needs a new one of these."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._path = workspace.watchlist
        self._known: int | None = None  # the hash of the content that the log has taken in
        self._shows = 0
        self.unwritable: str | None = None  # why the last write failed
        self.problem: str | None = None  # while there is one, the file is left alone

    def is_behind(self, state: State) -> bool:
        return state.watchlist_position != self._shows and not (self.problem or self.unwritable)

    async def _take_edits(self, crew: Crew) -> None:
        try:
            content = await self._read()
            if hash(content) != self._known:
                self._known, self._shows, self.problem = hash(content), 0, None
                await self._take(crew, content)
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

    async def _take(self, crew: Crew, content: bytes) -> None:
        name, state = self._path.name, crew.ledger.state
        if is_unedited(state, content):  # as after every clean stop, and far cheaper than a merge
            self._shows = state.watchlist_position
            return
        parsed = files.parse_json(name, files.decode(name, content))
        if parsed is not None:
            try:
                copy = read_copy(state, parsed)
            except BadInput as error:
                raise BadInput(f"{name}: {error}") from None
            del parsed
            await self._merge(crew, copy)
            self._shows = copy.shows
        if content.strip() and not _is_plain_json(content):
            # Comments cannot be written back, so the last file that had any is kept.
            try:
                (self._workspace.data / "heartbeat.as-saved.json").write_bytes(content)
            except OSError as error:
                self._known = None  # so that it is tried again
                raise BadInput(f"Cannot keep a copy of {name}: {error.strerror}.") from None

    async def _merge(self, crew: Crew, copy: Copy) -> None:
        ledger, state = crew.ledger, crew.ledger.state
        then = state
        if copy.shows and copy.shows != state.watchlist_position:
            await ledger.synced()
            then = await crew.log.state_at(copy.shows)
        shown = {id: watch.document for id, watch in then.tasks.items()} if copy.shows else {}
        # Asked anew for each event: one older than the last is taken for a clock that went back.
        now = crew.clock.now
        if merged := merge(state, copy, shown, now()):
            ledger.record([TaskRemoved(now(), id, EDITOR) for id in merged.remove])
            for document in merged.save:
                id = document["id"]
                ledger.record(save(state, document, EDITOR, now(), copy.carried.get(id)))
                review(crew, state.tasks[id])
            ledger.record([msgspec.structs.replace(merged.saved, at=now())])

    async def write(self, crew: Crew, *, bookkeeping: bool = False) -> None:
        """Take in any edit. Then write if the tasks are out of date, or for `bookkeeping`."""
        state = crew.ledger.state
        for _ in range(3):
            await self._take_edits(crew)
            position = state.watchlist_position
            if self.problem or not position or (position == self._shows and not bookkeeping):
                return
            content = watchlist(state)
            await crew.ledger.synced()
            try:
                written = await asyncio.to_thread(files.replace, self._path, content, self._edited)
            except OSError as error:
                message = (
                    f"Cannot write {self._path.name}: {error.strerror}. The log has the tasks."
                )
                if not self.unwritable and crew.scheduler:  # a command prints its warnings
                    logger.warning("%s", message)
                self.unwritable = message
                return
            if written:
                self._known, self._shows, self.unwritable = hash(content), position, None
                return

    def _edited(self, path: Path) -> bool:
        try:
            return hash(files.read_bytes(path)) != self._known
        except BadInput:
            return True


def _is_plain_json(content: bytes) -> bool:
    try:
        msgspec.json.decode(content, type=msgspec.Raw)
    except msgspec.DecodeError:
        return False
    return True
