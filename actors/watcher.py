"""One for each task: runs its check, one at a time, and takes the steps that follow."""

from asyncio import Future
from enum import Enum, auto

from msgspec.structs import replace

from actors import messages as m
from actors.context import Actor, Context
from actors.ports import Brief, Read
from actors.runtime import resolve, tell
from events.model import subjects
from events.model.errors import Fault
from events.model.finding import Verdict
from events.model.state import Watch
from events.model.task import Task
from events.model.types import Checked, CheckFailed, Planned, Recalled, Shelved
from events.rules import (
    assignment,
    blocks,
    health,
    readings,
    recurrence,
    resolutions,
    steps,
    verdicts,
    watchlist,
    zones,
)
from events.rules.active_hours import own_hours

_LOST = Fault("internal", "A part of the service failed during this check, and is restarted.")
_CHECKED = m.Triggered(checked=True)


class Phase(Enum):
    """What the Watcher waits for."""

    IDLE = auto()
    RECALLING = auto()  # the log, for what was shelved
    READING = auto()  # its Connection
    REACHING = auto()  # the same, only to see that SAP answers before tokens go on a plan
    PLANNING = auto()  # the Agent
    JUDGING = auto()


class Watcher(Actor):
    """If it fails, a check in flight is lost with its result, and the next one reads that again."""

    def __init__(self, context: Context, name: str) -> None:
        super().__init__(context, name)
        self._phase = Phase.IDLE
        self._request: m.JoinBeat | None = None
        self._check: assignment.Check | None = None
        self._made_from: tuple[object, ...] = (None, None, None)  # task, policy and plan
        # Tuples, as an empty one takes no memory.
        self._triggers: tuple[Future[m.Triggered], ...] = ()  # wait for the check in flight
        self._queued: tuple[Future[m.Triggered], ...] = ()  # came during it, and want a fresh one
        self._last_result = m.Triggered()

    def on_start(self) -> None:
        if self.name in self.state.tasks:
            self.record(watchlist.reread(self._watch, self.now))
        self.on_receive(m.Review())

    def on_receive(self, message: m.Message) -> None:
        if self.name not in self.state.tasks:
            self._drop(message)
            return
        match message:
            case m.Due(at):
                self._due(at)
            case m.CheckResult():
                self._check_ended(message)
            case m.Trigger(done):
                self._queued += (done,)
                self._advance()
            case m.Review(check_now):
                self._advance(check_now=check_now or self._watch.needs_first_look)
            case m.Answered():
                self._answered(message)
            case m.PlanMade():
                self._plan_made(message)
            case m.Fetched():
                self._recall(message)
            case m.ConnectionLost() | m.AgentLost():
                self._lost(message)

    def on_stop(self) -> None:
        if self.name not in self.state.tasks:  # it ended or was removed, which is no failure
            for trigger in (*self._triggers, *self._queued):
                resolve(trigger, self._last_result)

    @property
    def _watch(self) -> Watch:
        return self.state.tasks[self.name]

    def _drop(self, message: m.Message) -> None:
        """The task has left. It may be back before this actor stops, which then begins idle."""
        self._phase = Phase.IDLE
        if isinstance(message, m.Trigger):
            resolve(message.done, m.Triggered())

    # Checking

    def _due(self, at: float) -> None:
        watch, now = self._watch, self.now
        if self._phase is not Phase.IDLE:
            self.context.observer.skipped(watch.connection or "")
            return
        if watch.shelved:
            self._advance()
            return
        # The Scheduler has looked at what holds for its system.
        own = blocks.of_definition(self.state, watch, now)
        own += blocks.of_own_failures(self.state, watch)
        if not blocks.stopping(own, now) and blocks.is_in_beats(self.state, watch, now):
            self._begin_check(at)

    def _begin_check(self, due: float) -> None:
        """It stays idle if there is no check to make."""
        check = self._current_check()
        watch = self._watch
        if check is None or watch.task is None or not blocks.is_checked(watch):
            return
        read = None
        if watch.assignment.type == "agent" and not watch.plan:
            self._phase = Phase.REACHING
        else:
            self._phase = Phase.READING
            window = readings.window(watch, watch.task, self.now)
            failed_jobs = resolutions.failed_jobs(self.state, watch)
            read = Read(
                check,
                window,
                watch.conditions,
                failed_jobs,
                watch.id,
                watch.backlogs,
                watch.occurrences,
            )
        self._request = m.JoinBeat(due, watch.id, watch.revision, read)
        if not tell(self.context.connections.get(watch.line), self._request):
            tell(self.actor_ref, m.ConnectionLost())

    def _current_check(self) -> assignment.Check | None:
        watch = self._watch
        task, policy, plan = self._made_from
        is_current = task is watch.task and policy is self.state.policy and plan is watch.plan
        # An invalid task may only have lacked a zone, and that of a schedule may have changed.
        if not (is_current and self._check) or watch.assignment.zone:
            self._review()
        return self._check

    def _review(self) -> None:
        self.record(watchlist.fill_in(self.state, self._watch, self.now))
        review = assignment.review(self.state, self._watch, self.context.outside.assign, self.now)
        self.record(review.events)
        self._check = review.check
        self._made_from = (self._watch.task, self.state.policy, self._watch.plan)

    def _check_ended(self, ended: m.CheckResult) -> None:
        if ended.request is not self._request:
            return
        self._request = None
        phase = self._phase
        if phase not in (Phase.READING, Phase.REACHING):
            return
        self._phase = Phase.IDLE
        watch = self._watch

        if ended.request.revision != watch.revision or watch.task is None:
            self._check_again()
            return
        if ended.beat_fault:
            self._last_result = m.Triggered(error=ended.beat_fault.message)
        elif isinstance(ended.result, Fault):
            self._failed(ended.result)
        elif phase is Phase.REACHING:
            self._ask_for_plan(watch, watch.task)
        else:
            self._succeeded(ended.result)
            if ended.result is None and not self._has_more_to_do(watch, watch.task):
                return  # nearly every check ends here
        self._advance()

    def _check_again(self) -> None:
        """The task was edited meanwhile, so that result is of no use to anyone."""
        self._queued = (*self._triggers, *self._queued)
        self._triggers = ()
        self._advance(check_now=True)

    def _succeeded(self, news: Checked | None) -> None:
        self._last_result = _CHECKED
        if self.state.health:
            self.record(health.recover(self.state, subjects.task(self.name), self.now))
        if news:
            # It takes the time of its recording, as the log's times only go forward.
            self.record(readings.checked(self.state, replace(news, at=self.now)))

    def _has_more_to_do(self, watch: Watch, task: Task) -> bool:
        return bool(self._triggers or self._queued) or steps.may_have_a_step(
            self.state, watch, task
        )

    def _failed(self, fault: Fault) -> None:
        self._last_result = m.Triggered(error=fault.message)
        self.record(health.fail(self.state, CheckFailed(self.now, self.name, fault)))

    # Asking the Agent

    def _ask_for_plan(self, watch: Watch, task: Task) -> None:
        why_not = verdicts.why_no_model(self.state, watch, self.now)
        if why_not:
            self._failed(Fault("model", why_not))
        else:
            self._ask(Phase.PLANNING, m.Plan(self._brief(watch, task)))

    def _ask(self, phase: Phase, message: m.Judge | m.Plan) -> None:
        self._phase = phase
        if not tell(self.context.agent, message):
            tell(self.actor_ref, m.AgentLost())

    def _brief(self, watch: Watch, task: Task) -> Brief:
        zone = zones.display_zone(self.state, watch.connection)
        system = self.state.policy.connections.get(watch.connection or "")
        full_sql = system is None or "full-sql" in system.capabilities
        return Brief(task, verdicts.instructions(watch, task), self.now, zone, full_sql)

    def _answered(self, answer: m.Answered) -> None:
        if self._phase is Phase.JUDGING:
            self._phase = Phase.IDLE
        watch = self._watch
        self.record(
            verdicts.judge(watch, answer.findings, answer.verdict, answer.why_not, self.now)
        )
        self._advance()

    def _plan_made(self, made: m.PlanMade) -> None:
        if self._phase is not Phase.PLANNING:
            return
        self._phase = Phase.IDLE
        if self._watch.shelved or made.brief.task != self._watch.task:
            self._check_again()
            return
        if isinstance(made.plan, Fault):
            self._failed(made.plan)
        else:
            self.record([Planned(self.now, self.name, made.plan)])
            self._begin_check(self.now)
        self._advance()

    def _lost(self, lost: m.ConnectionLost | m.AgentLost) -> None:
        awaited = (Phase.READING, Phase.REACHING)
        if isinstance(lost, m.AgentLost):
            awaited = (Phase.PLANNING, Phase.JUDGING)
        if self._phase not in awaited:
            return
        if self._phase is Phase.JUDGING:
            self._answered(m.Answered(tuple(self._watch.unjudged), Verdict(), _LOST.message))
            return
        self._phase = Phase.IDLE
        self._failed(_LOST)
        self._advance()

    # Getting back what was shelved

    async def _fetch(self, position: int) -> m.Fetched:
        await self.context.ledger.synced()
        return m.Fetched(position, await self.context.log.event_at(position))

    def _recall(self, fetched: m.Fetched) -> None:
        if self._phase is Phase.RECALLING:
            self._phase = Phase.IDLE
        if fetched.position == self._watch.shelved:
            recalled = Recalled(self.now, self.name, ())  # with its archive away, it repeats
            shelf = fetched.event
            if isinstance(shelf, Shelved):
                recalled = Recalled(self.now, self.name, shelf.seen, shelf.waiting, shelf.backlogs)
            self.record([recalled])
        self._advance(check_now=True)

    # After every message

    def _advance(self, *, check_now: bool = False) -> None:
        """Do all that the state and the time call for, then say when to be woken."""
        if self._watch.shelved:
            if self._phase is Phase.IDLE:
                self._phase = Phase.RECALLING
                self.spawn(self._fetch(self._watch.shelved))
            return
        self._current_check()
        watch = self._watch
        self.record(steps.validity(self.state, watch, self.now))
        self._take_steps(watch)
        if self._phase is Phase.IDLE:
            self._serve_triggers(watch)
        if self.name in self.state.tasks:
            self._schedule(watch, check_now and self._phase is Phase.IDLE)

    def _take_steps(self, watch: Watch) -> None:
        while self.name in self.state.tasks and watch.task:
            step = steps.next_step(self.state, watch, self.now, busy=self._phase is not Phase.IDLE)
            if step is None:
                return
            self.record(step.events)
            if step.kind == "ask-model":
                brief = self._brief(watch, watch.task)
                self._ask(Phase.JUDGING, m.Judge(brief, tuple(watch.unjudged.values())))

    def _serve_triggers(self, watch: Watch) -> None:
        for trigger in self._triggers:
            resolve(trigger, self._last_result)
        self._triggers = self._queued
        self._queued = ()
        if not self._triggers:
            return
        # A trigger overrides the hours and every pause, but not what the task itself says.
        if self.name in self.state.tasks and not blocks.of_definition(self.state, watch, self.now):
            self._begin_check(self.now)
        if self._phase is Phase.IDLE:
            problem = watch.assignment.problem if watch.enabled else ""
            for trigger in self._triggers:
                resolve(trigger, m.Triggered(error=problem or None))
            self._triggers = ()

    def _schedule(self, watch: Watch, check_now: bool) -> None:
        cadence = None
        alarm = steps.next_alarm(self.state, watch, self.now)
        task = watch.task
        if task and watch.connection and blocks.is_in_beats(self.state, watch, self.now):
            interval = recurrence.beat_interval(self.state, task)
            cadence = m.Cadence(watch.line, interval, own_hours(task))
            if recurrence.has_own_times(self.state, task) and not watch.fault:
                check_now = self._phase is Phase.IDLE  # its time has come
        elif self.context.scheduler and self._ask_for_zones(watch):
            alarm = self.now + self.state.policy.every
        tell(self.context.scheduler, m.Schedule(watch.id, cadence, alarm, check_now))

    def _ask_for_zones(self, watch: Watch) -> bool:
        """Whether it waits for a system to tell the zone that its time is in."""
        if not (watch.enabled and blocks.has_wall_clock_time(watch)):
            return False
        unknown = zones.still_to_ask(self.state, watch.connection)
        reachable = [id for id in unknown if not health.is_blocked(self.state, id)]
        for id in reachable:
            tell(self.context.connections.get(id), m.JoinBeat(self.now))
        return bool(reachable)
