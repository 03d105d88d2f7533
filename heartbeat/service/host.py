"""The actors with the workspace around them: for the service, and for one command without it."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TextIO
from uuid import uuid4

from actors.context import Context
from actors.messages import Probe
from actors.ports import Clock
from actors.roster import Duty
from actors.runtime import Runtime, actor_of, halt, request, tell
from actors.supervisor import Start, Stop, Supervisor, TakeOver
from events.model import subjects
from events.model import types as e
from events.model.errors import BadInput, Failure, Fault
from events.model.state import State
from events.rules import health, inheritance, maintenance, terms, watchlist
from events.rules.zones import display_zone
from events.store.log import Log
from heartbeat import VERSION
from heartbeat.channels import address
from heartbeat.service.counts import Counts
from heartbeat.service.watchlist_file import EDITOR, WatchlistFile
from heartbeat.service.wiring import Adapters
from heartbeat.workspace import files
from heartbeat.workspace.folder import Workspace
from heartbeat.workspace.settings.load import Emptied, load_settings
from heartbeat.workspace.settings.schema import Settings

STALL = 30.0  # seconds without a tick, or inside one commit, after which /healthz fails
BOOKKEEPING_EVERY = 60.0
PROBE_EVERY = 5.0  # the log is read back, and a heartbeat.json that failed to write is tried again
logger = logging.getLogger("heartbeat")


class Service:
    """The `Host` of the actors. Whoever makes one holds the workspace's log lock."""

    def __init__(self, workspace: Workspace, clock: Clock, console: TextIO) -> None:
        self.workspace = workspace
        self.clock = clock
        self._address_files: list[Path] = []
        self._seen = self._signatures()
        self.outside = Adapters(load_settings(workspace), clock, console)
        self.observer = Counts()
        self.runtime = Runtime()
        self.supervisor = self._launch_supervisor()
        self.duty: Duty = "commands"
        self.stop_asked = asyncio.Event()
        self.listeners: list[Callable[[Sequence[e.Event]], None]] = []  # hear each commit
        self._file = WatchlistFile(workspace)
        self._files = asyncio.Lock()
        self._settings_problem: str | None = None
        self._checked = False  # since heartbeat.json was last written
        self._written_at = self._probed_at = clock.monotonic()

    def _launch_supervisor(self) -> Supervisor:
        supervisor = Supervisor.launch(self.runtime, self)
        supervisor.supervise = self._replace_supervisor
        return supervisor

    def _replace_supervisor(self, failed: Supervisor, error: BaseException) -> None:
        self.supervisor = self._launch_supervisor()
        tell(self.supervisor.actor_ref, TakeOver(failed, error))

    async def start(self, duty: Duty) -> None:
        """Start, or take up a wider duty."""
        self.duty = duty
        if duty == "service":
            self.observer.start_timing()
        await request(self.supervisor.actor_ref, lambda done: Start(duty, done))

    async def stop(self) -> None:
        try:
            await request(self.supervisor.actor_ref, Stop)
        finally:
            halt(self.supervisor.actor_ref)
            await self.outside.close()

    @property
    def context(self) -> Context:
        if self.supervisor.context is None:
            raise Failure(self.supervisor.outage)
        return self.supervisor.context

    @property
    def zone(self) -> str:
        """In which typed times are read, and so in which they are shown."""
        return display_zone(context.ledger.state) if (context := self.supervisor.context) else "UTC"

    @property
    def warnings(self) -> list[str]:
        problems = (self._settings_problem, self._file.problem, self._file.unwritable)
        return [problem for problem in problems if problem]

    @property
    def declined(self) -> list[str]:
        """What this process did not take from a saved heartbeat.json."""
        return self._file.declined

    def health_problem(self) -> str | None:
        """Why /healthz fails, if it does."""
        if (context := self.supervisor.context) is None:
            return self.supervisor.outage
        now = self.clock.monotonic()
        if context.committing_since is not None and now - context.committing_since > STALL:
            return "The Journal has stalled."
        return "The Scheduler has stalled." if now - context.ticked_at > STALL else None

    # What the Supervisor calls

    async def open_log(self) -> tuple[Log, State]:
        await self._claim()
        log, state = await Log.open(self.workspace.log)
        log.claim = self._claim
        return log, state

    async def _claim(self) -> None:
        """If the lock files were deleted, a command may have the log for a moment."""
        for _ in range(200):
            if self.workspace.keep_locks():
                return
            await asyncio.sleep(0.05)
        raise Failure(
            f"The locks in {self.workspace.data} were deleted, and another process has them."
        )

    async def prepare(self, context: Context) -> None:
        state, record, now = context.ledger.state, context.ledger.record, self.clock.now()
        if not state.position:
            record([e.LogCreated(now, uuid4().hex[:12])])
        if state.running:
            record([e.ServiceStopped(now, crashed_after=state.at)])
        had_incidents = state.terms.incidents
        record(terms.adopt(state, now))
        if not had_incidents:
            record(inheritance.everything(state, now))
        if self.duty == "service":
            record([e.ServiceStarted(now, VERSION)])
        async with self._files:
            self._file = WatchlistFile(self.workspace)
            self._record_settings(context, EDITOR)
            record(maintenance.end(state, self.clock.now()))
            record(maintenance.begin(state, self.clock.now()))
            await self._sync(context)

    def committed(self, events: Sequence[e.Event], state: State) -> None:
        self.observer.count(events, state)
        self._checked |= any(isinstance(event, e.Beat | e.AlertRaised) for event in events)
        for listener in self.listeners:
            listener(events)

    async def conclude(self, context: Context) -> None:
        async with self._files:
            await self._file.write(context, bookkeeping=self._checked)
        if context.ledger.state.running:
            context.ledger.record([e.ServiceStopped(self.clock.now())])

    # Keeping up with the files

    async def refresh(self, origin: e.Origin = EDITOR) -> None:
        """Take in what changed in the files, and write heartbeat.json if it is behind."""
        context = self.context
        async with self._files:
            before, self._seen = self._seen, self._signatures()
            if before[1:] != self._seen[1:]:
                await self._reload_settings(context, origin)
            await self._sync(context)

    async def follow_files(self) -> None:
        """Wait a moment, then refresh if there is cause.

        Looking twice a second costs next to nothing, and works on links and network drives too.
        """
        await asyncio.sleep(0.5)
        if (context := self.supervisor.context) is None:
            return
        if probing := self.clock.monotonic() - self._probed_at >= PROBE_EVERY:
            self._probed_at = self.clock.monotonic()
        try:
            await self._claim()
            context.log.check_place()
            if probing:
                await context.log.check_content()
        except Failure as error:
            if journal := context.journal and actor_of(context.journal):
                journal.fail(error)
            return
        if (seen := self._signatures()) != self._seen:
            await asyncio.sleep(0.1)
            if seen == self._signatures():  # else it is still being saved
                await self.refresh()
        elif (
            self._file.is_behind(context.ledger.state)
            or self._bookkeeping_is_due()
            or (probing and self.warnings)
        ):
            await self.refresh()

    def _signatures(self) -> list[object]:
        def signature(path: Path) -> object:
            try:
                stat = path.stat()
            except OSError:
                return None
            return stat.st_mtime_ns, stat.st_ctime_ns, stat.st_size, stat.st_ino

        workspace = self.workspace
        paths = (workspace.watchlist, workspace.settings, workspace.vscode_settings)
        return [signature(path) for path in (*paths, *self._address_files)]

    def _bookkeeping_is_due(self) -> bool:
        return self._checked and self.clock.monotonic() - self._written_at >= BOOKKEEPING_EVERY

    async def _reload_settings(self, context: Context, origin: e.Origin) -> None:
        try:
            settings = await self._load_settings()
        except BadInput as error:
            self._settings_problem = f"{error} The last good settings stay in force."
            return
        self._settings_problem = None
        if settings != self.outside.settings:
            logger.info("The settings were reloaded.")
            for connection in self.outside.change(settings):
                tell(context.scheduler, Probe(connection))
        self._record_settings(context, origin)

    async def _load_settings(self) -> Settings:
        """A file that is gone or empty, by accident or for a save, must not stop the watch."""
        while True:
            try:
                return load_settings(self.workspace, needed=self.outside.settings.files)
            except Emptied as emptied:
                if not await files.filled(emptied.path):
                    raise

    def _record_settings(self, context: Context, origin: e.Origin) -> None:
        state = context.ledger.state
        channels = self.outside.settings.channels.values()
        self._address_files = [
            secret.file
            for channel in channels
            for secret in (channel.url, channel.routing_key)
            if secret and secret.file
        ]
        policy = address.policy_of(self.outside.settings, state.policy)
        if policy != state.policy:  # else the checks need not even be imported
            assign, now = self.outside.assign, self.clock.now()
            context.ledger.record(watchlist.change_policy(state, policy, origin, assign, now))

    async def _sync(self, context: Context) -> None:
        if bookkeeping := self._bookkeeping_is_due():
            self._checked, self._written_at = False, self.clock.monotonic()
        await self._file.write(context, bookkeeping=bookkeeping)
        problems = {"heartbeat.toml": self._settings_problem, "heartbeat.json": self._file.problem}
        for name, problem in problems.items():
            # A command says it to its own user. An alert is for when nobody is looking.
            if self.duty != "commands" or not problem:
                fault = Fault("setup", problem) if problem else None
                state, now = context.ledger.state, self.clock.now()
                context.ledger.record(health.flag(state, subjects.file(name), fault, now))
