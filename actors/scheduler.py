"""The one timer heap: beats, reminders, cooldown ends, active hours, retries, the digest."""

import heapq
import itertools
from dataclasses import dataclass, field

from actors.crew import Crew, Member
from actors.messages import Committed, Deliver, Due, Enrol, Message, Probe, RetryAt, Review, Rhythm
from actors.ports import Timer
from actors.runtime import tell
from events.model import types as e
from events.rules import digest, health, schedule

# Timers count elapsed time, so only by looking can we notice a suspend or a change of the clock.
LONGEST_SLEEP = 0.9
STAGGER = 0.05  # between systems, so that their beats do not all begin at once
BACKLOG = 100_000  # unwritten events at which no more beats begin

Key = tuple[str, str | Rhythm]


class Tick(Message, frozen=True):
    pass


@dataclass
class Group:
    tasks: dict[str, None] = field(default_factory=dict)
    begun: bool = False
    skipped: bool = False  # its last beat did not run, so it catches up as soon as it may


class Scheduler(Member):
    """Firing early does no harm: whoever is woken looks at the state and the time again."""

    def __init__(self, crew: Crew) -> None:
        super().__init__(crew)
        self._heap: list[tuple[float, int, Key]] = []
        self._due: dict[Key, float] = {}  # heap entries that differ from this are stale
        self._order = itertools.count()
        self._groups: dict[Rhythm, Group] = {}
        self._rhythms: dict[str, Rhythm] = {}
        self._timer: Timer | None = None
        self._wake_at = 0.0
        self._last_tick = crew.clock.now()

    def on_start(self) -> None:
        self._tick()

    def on_stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def on_receive(self, message: Message) -> None:
        match message:
            case Tick():
                self._tick()
            case Enrol():
                self._enrol(message)
            case RetryAt(channel, at):
                self._set(("retry", channel), at)
            case Probe(connection):
                self._probe(connection)
            case Committed(events):
                for event in events:
                    self._hear(event)

    def _hear(self, event: e.Event) -> None:
        if isinstance(event, e.SettingsChanged | e.Resumed | e.ZoneLearnt) or (
            isinstance(event, e.Recovered) and event.subject.startswith("connection:")
        ):
            for rhythm, group in self._groups.items():
                if group.skipped:
                    self._set(("beat", rhythm), self.crew.clock.now())
        elif isinstance(event, e.SilenceEnded):
            for connection in self.state.policy.connections:
                self._probe(connection)
        elif isinstance(event, e.TaskRemoved | e.TaskEnded) and event.task not in self.state.tasks:
            self._enrol(Enrol(event.task, None, None))

    def _set(self, key: Key, at: float | None) -> None:
        if at is None:
            self._due.pop(key, None)
        elif self._due.get(key) != at:
            self._due[key] = at
            heapq.heappush(self._heap, (at, next(self._order), key))
            if len(self._heap) > 2 * len(self._due) + 100:
                self._rebuild()
            if at < self._wake_at:
                self._wake_at = 0
                tell(self.actor_ref, Tick())

    def _rebuild(self) -> None:
        self._heap = sorted((at, next(self._order), key) for key, at in self._due.items())

    def _enrol(self, enrol: Enrol) -> None:
        task, rhythm, now = enrol.task, enrol.rhythm, self.crew.clock.now()
        self._set(("alarm", task), enrol.alarm)
        if (old := self._rhythms.pop(task, None)) and old != rhythm:
            del self._groups[old].tasks[task]
            if not self._groups[old].tasks:
                del self._groups[old]
                self._set(("beat", old), None)
        if rhythm is None:
            return
        if rhythm not in self._groups:
            waiting = {other[0] for other, group in self._groups.items() if not group.begun}
            self._groups[rhythm] = Group()
            self._set(("beat", rhythm), now + len(waiting - {rhythm[0]}) * STAGGER % rhythm[1])
        group, self._rhythms[task] = self._groups[rhythm], rhythm
        group.tasks[task] = None
        if enrol.now and group.begun and not schedule.connection_idle(self.state, *rhythm, now):
            tell(self.crew.watchers.get(task), Due(now))

    def _tick(self) -> None:
        clock, state = self.crew.clock, self.state
        now, self._wake_at = clock.now(), 0
        if now < self._last_tick - 1:  # the clock went back, and every timer is too far away
            self.crew.ledger.record([e.Alive(now)])
            self._due = dict.fromkeys(self._due, now)
            self._rebuild()
        self._last_tick, self.crew.ticked_at = now, clock.monotonic()
        if now - state.at >= schedule.ALIVE_EVERY:
            self.crew.ledger.record([e.Alive(now)])
        ended = [silence for silence in state.silences.values() if silence.until <= now]
        self.crew.ledger.record(e.SilenceEnded(now, silence.id, e.SERVICE) for silence in ended)
        self.crew.ledger.record(digest.digest(state, self.crew.ledger.head.hex(), now))

        while self._heap and self._heap[0][0] <= now + 0.0005:  # the clock counts milliseconds
            at, _, key = heapq.heappop(self._heap)
            if self._due.get(key) == at:
                del self._due[key]
                self._fire(key, at, now)

        self.on_stop()
        self._wake_at = min(now + LONGEST_SLEEP, self._heap[0][0] if self._heap else now + 1)
        self._timer = clock.call_later(self._wake_at - now, self._ring)

    def _ring(self) -> None:
        tell(self.actor_ref, Tick())

    def _fire(self, key: Key, at: float, now: float) -> None:
        kind, target = key
        if isinstance(target, tuple):
            self._beat(target, at, now)
        elif kind == "alarm":
            tell(self.crew.watchers.get(target), Review())
        else:
            tell(self.crew.notifier, Deliver(target))

    def _beat(self, rhythm: Rhythm, at: float, now: float) -> None:
        (connection, every), group = rhythm, self._groups[rhythm]
        idle = schedule.connection_idle(self.state, connection, every, now)
        group.begun, group.skipped = True, bool(idle)
        if idle == "outside-active-hours":
            self._set(("beat", rhythm), schedule.next_open(self.state, connection, now))
            return
        self._set(
            ("beat", rhythm), round(at + every if at + every > now + 0.01 else now + every, 3)
        )
        if not idle and len(self.crew.ledger.unwritten) < BACKLOG:
            self._tell_due(group, at)

    def _probe(self, connection: str) -> None:
        state, now = self.state, self.crew.clock.now()
        held = schedule.is_held(state) or health.is_blocked(state, connection)
        failing = f"connection:{connection}" in state.health
        if failing and not held and schedule.next_open(state, connection, now) <= now:
            for rhythm, group in self._groups.items():
                if rhythm[0] == connection:
                    self._tell_due(group, now)

    def _tell_due(self, group: Group, at: float) -> None:
        due, watchers = Due(at), self.crew.watchers
        for task in group.tasks:
            tell(watchers.get(task), due)
