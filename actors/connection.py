"""One for each SAP system: gathers the reads that are due together into a beat, and judges it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from actors.crew import Crew, Member
from actors.messages import Message, Outcome, Request, Visit
from actors.ports import Round, System
from actors.runtime import deadline, reject, resolve, tell
from events.model.caution import Caution
from events.model.errors import BadInput, Failure, Fault, Trouble
from events.model.finding import Reading
from events.model.state import Watch
from events.model.types import Beat, Checked, ZoneLearnt
from events.rules import caution, findings, health, systems

# Each request has its own timeout. This is for a beat that hangs in spite of them.
LONGEST_BEAT = 1800.0


class BeatEnded(Message, frozen=True):
    requests: Sequence[Request]
    result: Round | Fault


class LogKeeper:
    """The `Keeper` port. A change is recorded as it happens, whatever becomes of the beat."""

    def __init__(self, crew: Crew, connection: str) -> None:
        self._crew, self._connection = crew, connection

    @property
    def caution(self) -> Caution:
        return self._crew.ledger.state.caution(self._connection)

    @caution.setter
    def caution(self, new: Caution) -> None:
        ledger = self._crew.ledger
        with suppress(Failure):  # the log has failed, and all is being restarted
            ledger.record(
                caution.change(ledger.state, self._connection, new, self._crew.clock.now())
            )


class Connection(Member):
    """If it fails, its Watchers are told that their checks are lost. The logon outlives it."""

    def __init__(self, crew: Crew, name: str) -> None:
        super().__init__(crew, name)
        self._subject = f"connection:{name}"
        self._gathered: list[Request] = []
        self._keeper = LogKeeper(crew, name)

    def on_receive(self, message: Message) -> None:
        match message:
            case Request():
                if not self._gathered:
                    # The job begins once all mailboxes are empty, so every due task is in by then.
                    self.spawn(self._beat())
                self._gathered.append(message)
            case BeatEnded(requests, Fault() as fault):
                self._failed(requests, fault)
                self._review_caution()
            case BeatEnded(requests, Round() as round):
                self._succeeded(requests, round)
                self._review_caution()
            case Visit():
                self.spawn(self._visit(message))

    def _review_caution(self) -> None:
        self.crew.ledger.record(caution.review(self.state, self.name, self.crew.clock.now()))

    def _system(self) -> System:
        """The system as the settings now have it, unless rule 7 forbids a logon."""
        if health.is_blocked(self.state, self.name):
            message = (
                f"{self.name.upper()} refused a logon, and no other is tried until you run:"
                f" heartbeat resume {self.name}"
            )
            raise Trouble("logon-refused", message)
        system = self.crew.outside.system(self.name)
        system.use_keeper(self._keeper)
        return system

    async def _beat(self) -> BeatEnded:
        crew, clock = self.crew, self.crew.clock
        requests, self._gathered = self._gathered, []
        lag, began = max(clock.now() - requests[0].due, 0), clock.monotonic()
        crew.beats += 1
        try:
            reads = [request.read for request in requests if request.read]
            async with deadline(clock, LONGEST_BEAT):
                while True:
                    system = self._system()
                    round = await system.read(reads)
                    # If the settings changed meanwhile, that may have been another system.
                    if system is crew.outside.system(self.name):
                        return BeatEnded(requests, round)
        except Trouble as trouble:
            return BeatEnded(requests, trouble.fault)
        except TimeoutError:
            return BeatEnded(requests, Fault("timeout", "The beat did not end within 30 minutes."))
        finally:
            crew.beats -= 1
            crew.observer.beat(self.name, lag, clock.monotonic() - began)

    async def _visit(self, visit: Visit) -> None:
        try:
            resolve(visit.done, await visit.call(self._system()))
        except (Trouble, BadInput, Failure) as error:
            if isinstance(error, Trouble) and error.fault.kind == "logon-refused":
                self._failed((), error.fault)
            reject(visit.done, error)
        except TimeoutError:
            reject(visit.done, Trouble("timeout", f"{self.name.upper()} did not answer in time."))

    def _watch(self, request: Request) -> Watch | None:
        """The task that asked, unless it has since been removed or now reads something else."""
        watch = self.state.tasks.get(request.task or "")
        return watch if watch and watch.revision == request.revision else None

    def _failed(self, requests: Sequence[Request], fault: Fault) -> None:
        state, now, record = self.state, self.crew.clock.now(), self.crew.ledger.record
        numbers = tuple(watch.number for request in requests if (watch := self._watch(request)))
        if numbers or not health.is_blocked(state, self.name):
            record([Beat(now, self.name, numbers, fault=fault)])
            record(health.after_failure(state, self._subject, now))
        self._learn(None, now)
        for request in requests:
            self._answer(Outcome(request, beat_fault=fault))

    def _succeeded(self, requests: Sequence[Request], round: Round) -> None:
        state, now, record = self.state, self.crew.clock.now(), self.crew.ledger.record
        self._learn(round.zone, now)
        record(systems.learn(state, self.name, round.system, self._readings(requests, round), now))
        if not health.is_blocked(state, self.name):
            record(health.recover(state, self._subject, now))
        if round.blind is not None:
            hidden = Fault("forbidden", round.blind) if round.blind else None
            record(health.flag(state, f"dumps:{self.name}", hidden, now))
        outcomes, quiet = iter(round.outcomes), []
        for request in requests:
            result: Checked | Fault | None = None
            if request.read:
                outcome, watch = next(outcomes), self._watch(request)
                if not isinstance(outcome, Reading):
                    result = outcome
                elif watch and watch.task:
                    result = findings.observe(watch, watch.task, outcome, round.read_at, now)
                    if result is None:
                        quiet.append(watch.number)
            self._answer(Outcome(request, result))
        record([Beat(now, self.name, tuple(quiet), round.read_at)])

    def _readings(
        self, requests: Sequence[Request], round: Round
    ) -> Iterator[tuple[Watch, Reading]]:
        reading = [request for request in requests if request.read]
        for request, outcome in zip(reading, round.outcomes, strict=True):
            watch = self._watch(request)
            if watch and isinstance(outcome, Reading):
                yield watch, outcome

    def _learn(self, zone: str | None, now: float) -> None:
        known = self.state.zones.get(self.name)
        if known is None or (zone and zone != known):
            self.crew.ledger.record([ZoneLearnt(now, self.name, zone or "")])

    def _answer(self, outcome: Outcome) -> None:
        request = outcome.request
        if request.task:
            tell(self.crew.watchers.get(request.task), outcome)
        resolve(request.done, outcome.beat_fault)
