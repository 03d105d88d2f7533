"""One for each line to a system: gathers the reads that are due into a beat, and judges it."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from actors.context import Actor, Context
from actors.messages import CheckResult, JoinBeat, Message, UseSystem
from actors.ports import BeatResult, Read, System
from actors.runtime import deadline, reject, resolve, tell
from events.model import lines, subjects
from events.model.caution import Caution
from events.model.errors import BadInput, Failure, Fault, Trouble
from events.model.finding import Reading
from events.model.state import Watch
from events.model.types import Beat, Checked, ZoneLearnt
from events.rules import caution, health, maintenance, readings, systems, zones

# Each request has its own timeout. This is for a beat that hangs in spite of them.
LONGEST_BEAT = 1800.0


class BeatEnded(Message, frozen=True):
    requests: Sequence[JoinBeat]
    result: BeatResult | Fault


class LogKeeper:
    """The `Keeper` port. A change is recorded as it happens, whatever becomes of the beat."""

    def __init__(self, context: Context, connection: str) -> None:
        self._context = context
        self._connection = connection

    @property
    def caution(self) -> Caution:
        return self._context.ledger.state.caution(self._connection)

    @caution.setter
    def caution(self, new: Caution) -> None:
        ledger = self._context.ledger
        now = self._context.clock.now()
        with suppress(Failure):  # the log has failed, and all is being restarted
            ledger.record(caution.change(ledger.state, self._connection, new, now))


class Connection(Actor):
    """If it fails, its Watchers are told that their checks are lost. The logon outlives it."""

    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, name)
        self._gathered: list[JoinBeat] = []
        self._keeper = LogKeeper(context, name)
        self._id, self._via = lines.system_of(name), lines.via_of(name)

    def on_receive(self, message: Message) -> None:
        match message:
            case JoinBeat():
                if not self._gathered:
                    # The job begins once all mailboxes are empty, so every due task is in by then.
                    self.spawn(self._beat())
                self._gathered.append(message)
            case BeatEnded(requests, result):
                if isinstance(result, Fault):
                    self._failed(requests, result)
                else:
                    self._succeeded(requests, result)
                self.record(caution.review(self.state, self.name, self.now))
            case UseSystem():
                self.spawn(self._use(message))

    def _system(self) -> System[Any]:
        """The system as the settings now have it, unless rule 7 forbids a logon."""
        if health.is_blocked(self.state, self.name):
            message = (
                f"{self.name.upper()} refused a logon, and no other is tried until you run:"
                f" heartbeat resume {self.name}"
            )
            raise Trouble("logon-refused", message)
        system = self._adapter()
        system.use_keeper(self._keeper)
        return system

    def _adapter(self) -> System[Any]:
        outside = self.context.outside
        return outside.control(self._id) if self._via else outside.system(self._id)

    async def _beat(self) -> BeatEnded:
        context = self.context
        requests = self._gathered
        self._gathered = []
        lag = max(self.now - requests[0].due, 0)
        began = context.clock.monotonic()
        context.beats += 1
        try:
            async with deadline(context.clock, LONGEST_BEAT):
                result = await self._read([request.read for request in requests if request.read])
            return BeatEnded(requests, result)
        except Trouble as trouble:
            return BeatEnded(requests, await self._explained(trouble.fault))
        except TimeoutError:
            return BeatEnded(requests, Fault("timeout", "The beat did not end within 30 minutes."))
        finally:
            context.beats -= 1
            context.observer.beat(self._id, lag, context.clock.monotonic() - began)

    async def _explained(self, fault: Fault) -> Fault:
        """With what sapcontrol knows of an outage."""
        control = lines.line(self._id, lines.SAPCONTROL)
        if self._via or fault.kind in ("logon-refused", "setup"):
            return fault
        if control not in self.context.connections:
            return fault
        why = await self.context.outside.control(self._id).diagnose()
        return replace(fault, message=f"{why} {fault.message}") if why else fault

    async def _read(self, reads: list[Read[Any]]) -> BeatResult:
        while True:
            system = self._system()
            zone = self.state.policy.timezone
            if self._via:  # sapcontrol has none of its own
                zone = zones.display_zone(self.state, self._id)
            result = await system.read(reads, zone)
            # If the settings changed meanwhile, that may have been another system.
            if system is self._adapter():
                return result

    async def _use(self, use: UseSystem) -> None:
        try:
            self._system()
            resolve(use.done, await use.work())
        except Trouble as trouble:
            if trouble.fault.kind == "logon-refused" and not trouble.fault.part:
                self._failed((), trouble.fault)
            reject(use.done, trouble)
        except (BadInput, Failure) as error:
            reject(use.done, error)
        except TimeoutError:
            reject(use.done, Trouble("timeout", f"{self._id.upper()} did not answer in time."))

    def _failed(self, requests: Sequence[JoinBeat], fault: Fault) -> None:
        now = self.now
        numbers = tuple(watch.number for watch in map(self._watch, requests) if watch)
        if numbers or not health.is_blocked(self.state, self.name):
            beat = Beat(now, self._id, numbers, fault=fault, via=self._via)
            self.record(health.fail(self.state, beat))
        self._learn_zone(None, now)
        for request in requests:
            self._answer(CheckResult(request, beat_fault=fault))

    def _succeeded(self, requests: Sequence[JoinBeat], beat: BeatResult) -> None:
        now = self.now
        reading = [request for request in requests if request.read]
        outcomes = list(zip(reading, beat.outcomes, strict=True))
        self._learn_zone(beat.zone, now)
        if not self._via:
            self._learn_system(beat, outcomes, now)
        self._note_health(beat, now)

        quiet = []
        observer = self.context.observer
        for request, outcome in outcomes:
            watch = self._watch(request)
            result: Checked | Fault | None = None
            if isinstance(outcome, Fault):
                result = outcome
            elif watch and watch.task:
                result = readings.observe(watch, watch.task, outcome, beat.read_at, now)
                observer.measured(watch.id, outcome.measures)
                if result is None:
                    quiet.append(watch.number)
            self._answer(CheckResult(request, result))
        for request in requests:
            if request.read is None:
                self._answer(CheckResult(request))
        self.record([Beat(now, self._id, tuple(quiet), beat.read_at, via=self._via)])

    def _learn_zone(self, zone: str | None, now: float) -> None:
        known = self.state.zones.get(self.name)
        if not self._via and (known is None or (zone and zone != known)):
            self.record([ZoneLearnt(now, self.name, zone or "")])
            self.record(maintenance.begin(self.state, now))  # before this beat's findings go out

    def _learn_system(
        self, beat: BeatResult, outcomes: list[tuple[JoinBeat, Reading | Fault]], now: float
    ) -> None:
        watched = ((self._watch(request), outcome) for request, outcome in outcomes)
        seen = ((w, outcome) for w, outcome in watched if w and isinstance(outcome, Reading))
        self.record(systems.learn(self.state, self.name, beat.system, seen, now))

    def _note_health(self, beat: BeatResult, now: float) -> None:
        if not health.is_blocked(self.state, self.name):
            self.record(health.recover(self.state, subjects.connection(self.name), now))
        if beat.blind is not None:
            hidden = Fault("forbidden", beat.blind) if beat.blind else None
            self.record(health.flag(self.state, subjects.dumps(self.name), hidden, now))

    def _watch(self, request: JoinBeat) -> Watch | None:
        """The task that asked, unless it has since been removed or now reads something else."""
        watch = self.state.tasks.get(request.task or "")
        if watch and watch.revision == request.revision:
            return watch
        return None

    def _answer(self, result: CheckResult) -> None:
        request = result.request
        if request.task:
            tell(self.context.watchers.get(request.task), result)
        resolve(request.done, result.beat_fault)
