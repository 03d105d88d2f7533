"""All timers: beats, reminders, cooldowns, active hours, maintenance, messages, and the digest."""

from dataclasses import dataclass, field

from msgspec import Struct

from actors import messages as m
from actors.context import Actor, Context
from actors.ports import Timer
from actors.runtime import tell
from actors.timers import Timers
from events.model import lines, subjects
from events.model import types as e
from events.rules import blocks, digest, maintenance, terms

# Timers count elapsed time, so only by looking can we notice a suspend or a change of the clock.
LONGEST_SLEEP = 0.9
STAGGER = 0.05  # between systems, so that their beats do not all begin at once
BACKLOG = 100_000  # unwritten events at which no more beats begin


class Tick(m.Message, frozen=True):
    pass


class Alarm(Struct, frozen=True, gc=False):
    task: str


class Retry(Struct, frozen=True):
    channel: str


class Window(Struct, frozen=True):
    """The next start of any planned maintenance."""


Key = m.Cadence | Alarm | Retry | Window | m.FollowUp


@dataclass
class Group:
    """The tasks of one cadence."""

    tasks: dict[str, None] = field(default_factory=dict)
    begun: bool = False
    skipped: bool = False  # its last beat did not run, so it catches up as soon as it may


class Scheduler(Actor):
    """Firing early does no harm: whoever is woken looks at the state and the time again."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._timers = Timers[Key]()
        self._groups: dict[m.Cadence, Group] = {}
        self._cadences: dict[str, m.Cadence] = {}  # by task
        self._sleep: Timer | None = None
        self._wake_at = 0.0
        self._last_tick = self.now

    def on_start(self) -> None:
        self._begin_maintenance(self.now)
        self._tick()

    def on_stop(self) -> None:
        self._cancel_sleep()

    def on_receive(self, message: m.Message) -> None:
        match message:
            case Tick():
                self._tick()
            case m.Schedule():
                self._schedule(message)
            case m.RetryAt(channel, at):
                self._set(Retry(channel), at)
            case m.FollowUpAt(at):
                self._set(m.FollowUp(), at)
            case m.Probe(connection):
                self._probe(connection)
            case m.Committed(events):
                for event in events:
                    self._hear(event)

    def _tick(self) -> None:
        now = self.now
        self._wake_at = 0
        self.context.ticked_at = self.context.clock.monotonic()
        self._follow_the_clock(now)
        self.record(maintenance.end(self.state, now))
        self.record(digest.digest(self.state, self.context.ledger.head.hex(), now))
        self._fire_due(now)
        self._sleep_until(min(now + LONGEST_SLEEP, self._timers.earliest), now)

    def _follow_the_clock(self, now: float) -> None:
        went_back = now < self._last_tick - 1
        self._last_tick = now
        if went_back:  # so every timer is too far away
            self._timers.set_all(now)
        if went_back or now - self.state.at >= terms.ALIVE_EVERY:
            self.record([e.Alive(now)])

    def _begin_maintenance(self, now: float) -> None:
        self.record(maintenance.begin(self.state, now))
        self._set(Window(), maintenance.next_start(self.state, now))

    def _fire_due(self, now: float) -> None:
        while due := self._timers.pop_due(now + 0.0005):  # the clock counts milliseconds
            key, at = due
            if isinstance(key, m.Cadence):
                self._beat(key, at, now)
            elif isinstance(key, Alarm):
                tell(self.context.watchers.get(key.task), m.Review())
            elif isinstance(key, Retry):
                tell(self.context.notifier, m.Deliver(key.channel))
            elif isinstance(key, Window):
                self._begin_maintenance(now)
            else:
                tell(self.context.notifier, key)

    def _sleep_until(self, at: float, now: float) -> None:
        self._cancel_sleep()
        self._wake_at = at
        self._sleep = self.context.clock.call_later(at - now, self._wake)

    def _cancel_sleep(self) -> None:
        if self._sleep:
            self._sleep.cancel()

    def _wake(self) -> None:
        tell(self.actor_ref, Tick())

    def _set(self, key: Key, at: float | None) -> None:
        self._timers.set(key, at)
        if at is not None and at < self._wake_at:
            self._wake_at = 0
            self._wake()

    # Beats

    def _beat(self, cadence: m.Cadence, at: float, now: float) -> None:
        block = self._block(cadence, now)
        group = self._groups[cadence]
        group.begun = True
        group.skipped = block is not None
        if block and block.cause == "outside-active-hours":
            self._set(cadence, block.until)
            return
        following = at + cadence.interval
        if following <= now + 0.01:  # beats that were missed are not made up for
            following = now + cadence.interval
        self._set(cadence, round(following, 3))
        if block is None and len(self.context.ledger.unwritten) < BACKLOG:
            self._tell_due(group, at)

    def _block(self, cadence: m.Cadence, now: float) -> blocks.Block | None:
        found = blocks.of_system(self.state, cadence.line, now, cadence.interval, cadence.hours)
        return blocks.stopping(found, now)

    def _probe(self, connection: str) -> None:
        """Try a failing system now, if no more than an auto-pause stands in the way."""
        now = self.now
        for cadence, group in self._groups.items():
            is_failing = subjects.connection(cadence.line) in self.state.health
            if is_failing and lines.system_of(cadence.line) == connection:
                found = blocks.of_system(self.state, cadence.line, now, hours=cadence.hours)
                if all(block.cause == "system-auto-paused" for block in found):
                    self._tell_due(group, now)

    def _tell_due(self, group: Group, at: float) -> None:
        due = m.Due(at)
        for task in group.tasks:
            tell(self.context.watchers.get(task), due)

    # Keeping up with the tasks

    def _hear(self, event: e.Event) -> None:
        match event:
            case e.SettingsChanged() | e.ZoneLearnt():
                self._begin_maintenance(self.now)
                self._catch_up()
            case e.Resumed():
                self._catch_up()
            case e.Recovered() if subjects.about(event.subject).kind == "connection":
                self._catch_up()
            case e.SilenceEnded():
                for connection in self.state.policy.connections:
                    self._probe(connection)
            case e.TaskRemoved() | e.TaskEnded() if event.task not in self.state.tasks:
                self._schedule(m.Schedule(event.task, None, None))

    def _catch_up(self) -> None:
        for cadence, group in self._groups.items():
            if group.skipped:
                self._set(cadence, self.now)

    def _schedule(self, wish: m.Schedule) -> None:
        now = self.now
        self._set(Alarm(wish.task), wish.alarm)
        if self._cadences.get(wish.task) != wish.cadence:
            self._leave_group(wish.task)
        if wish.cadence is None:
            return
        group = self._groups.get(wish.cadence) or self._new_group(wish.cadence, now)
        group.tasks[wish.task] = None
        self._cadences[wish.task] = wish.cadence
        if wish.check_now and group.begun and not self._block(wish.cadence, now):
            tell(self.context.watchers.get(wish.task), m.Due(now))

    def _leave_group(self, task: str) -> None:
        cadence = self._cadences.pop(task, None)
        if cadence is None:
            return
        del self._groups[cadence].tasks[task]
        if not self._groups[cadence].tasks:
            del self._groups[cadence]
            self._set(cadence, None)

    def _new_group(self, cadence: m.Cadence, now: float) -> Group:
        waiting = {
            lines.system_of(other.line) for other, group in self._groups.items() if not group.begun
        }
        ahead = len(waiting - {lines.system_of(cadence.line)})
        self._groups[cadence] = Group()
        self._set(cadence, now + ahead * STAGGER % cadence.interval)
        return self._groups[cadence]
