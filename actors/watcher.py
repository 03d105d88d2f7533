"""One for each task: runs its check, one at a time, and applies the rules to the result."""

from asyncio import Future
from typing import Literal

from msgspec.structs import replace

from actors import messages as m
from actors.crew import Crew, Member
from actors.ports import Brief, Check, Read
from actors.review import review
from actors.runtime import resolve, tell
from events.model.errors import Fault
from events.model.finding import Verdict
from events.model.state import Watch
from events.model.task import Task
from events.model.types import Checked, CheckFailed, Planned, Recalled, Shelved
from events.rules import findings, health, schedule, watchlist, zones

_LOST = Fault("internal", "A part of the service failed during this check, and is restarted.")


class Watcher(Member):
    """If it fails, a check in flight is lost with its result, and the next one reads that again."""

    def __init__(self, crew: Crew, name: str) -> None:
        super().__init__(crew, name)
        self._check: Check | None = None
        self._reviewed: tuple[object, ...] = (None, None, None)
        self._awaiting: Literal["Connection", "Agent", "Log"] | None = None
        self._request: m.Request | None = None
        self._planning = False
        self._triggers: tuple[Future[str | None], ...] = ()  # wait for the check in flight
        self._queued: tuple[Future[str | None], ...] = ()  # came during it, and want a fresh one
        self._fault: str | None = None

    def on_start(self) -> None:
        if watch := self.state.tasks.get(self.name):
            self.crew.ledger.record(watchlist.reread(watch, self._now))
        self.on_receive(m.Review())

    def on_receive(self, message: m.Message) -> None:
        if (watch := self.state.tasks.get(self.name)) is None:
            # It is about to be stopped. Should the task return first, nothing is awaited.
            self._awaiting = None
            if isinstance(message, m.Trigger):
                resolve(message.done, None)
            return
        match message:
            case m.Due(at):
                self._due(watch, at)
            case m.Outcome():
                self._outcome(watch, message)
            case m.Trigger(done):
                self._queued += (done,)
                self._advance()
            case m.Review(check_now):
                self._advance(check_now or watch.tried_at is None or watch.widened or watch.capped)
            case m.Answered(asked, verdict, why_not):
                self._awaiting = None
                self.crew.ledger.record(findings.judge(watch, asked, verdict, why_not, self._now))
                self._advance()
            case m.PlanMade():
                self._plan_made(watch, message)
            case m.Fetched():
                self._recall(watch, message)
            case m.Lost(actor) if actor == self._awaiting:
                self._lost(watch)

    def on_stop(self) -> None:
        if self.name not in self.state.tasks:  # it ended or was removed, which is no failure
            for trigger in (*self._triggers, *self._queued):
                resolve(trigger, self._fault)

    @property
    def _now(self) -> float:
        return self.crew.clock.now()

    def _current(self, watch: Watch) -> Check | None:
        task, policy, plan = self._reviewed
        if task is not watch.task or policy is not self.state.policy or plan is not watch.plan:
            self._review(watch)
        return self._check

    def _review(self, watch: Watch) -> None:
        self._check = review(self.crew, watch)
        watch = self.state.tasks[self.name]
        self._reviewed = (watch.task, self.state.policy, watch.plan)

    def _due(self, watch: Watch, at: float) -> None:
        if self._awaiting:
            self.crew.observer.skipped(watch.connection or "")
        elif watch.shelved:
            self._advance()
        elif watch.task and not schedule.task_idle(self.state, watch, watch.task, self._now):
            self._begin(watch, at)

    def _begin(self, watch: Watch, due: float) -> bool:
        check = self._current(watch)
        if check is None or watch.task is None or not schedule.is_checked(watch):
            return False
        # A free-form task with no plan first proves that SAP answers, before tokens are spent.
        self._planning = check.type == "agent" and not watch.plan
        read = (
            None if self._planning else Read(check, findings.window(watch, watch.task, self._now))
        )
        self._awaiting, self._request = "Connection", m.Request(due, watch.id, watch.revision, read)
        connection = self.crew.connections.get(watch.connection or "")
        if not tell(connection, self._request):
            tell(self.actor_ref, m.Lost("Connection"))
        return True

    def _outcome(self, watch: Watch, outcome: m.Outcome) -> None:
        if self._awaiting != "Connection" or outcome.request is not self._request:
            return
        self._awaiting = self._request = None
        result, ledger = outcome.result, self.crew.ledger
        if outcome.request.revision != watch.revision or watch.task is None:
            self._queued, self._triggers = (*self._triggers, *self._queued), ()
            self._advance(check_now=True)
            return
        self._fault = outcome.beat_fault.message if outcome.beat_fault else ""
        if isinstance(result, Fault):
            self._failed(watch, result)
        elif self._planning and not outcome.beat_fault:
            if why_not := findings.why_no_model(self.state, watch, self._now):
                self._failed(watch, Fault("model", why_not))
            else:
                self._ask(m.Plan(self._brief(watch, watch.task)))
        elif not outcome.beat_fault:
            if self.state.health:
                ledger.record(health.recover(self.state, f"task:{watch.id}", self._now))
            if isinstance(result, Checked):
                ledger.record([replace(result, at=self._now)])  # the log's times only go forward
                ledger.record(findings.cap(self.state, watch, self._now))
            elif not (self._triggers or self._queued or schedule.has_more_to_do(watch, watch.task)):
                return  # the quiet path
        self._advance()

    def _failed(self, watch: Watch, fault: Fault) -> None:
        now, self._fault = self._now, fault.message
        self.crew.ledger.record([CheckFailed(now, watch.id, fault)])
        self.crew.ledger.record(health.after_failure(self.state, f"task:{watch.id}", now))

    def _lost(self, watch: Watch) -> None:
        if self._awaiting == "Agent" and not self._planning:
            verdict = findings.judge(watch, (*watch.unjudged,), Verdict(), _LOST.message, self._now)
            self.crew.ledger.record(verdict)
        else:
            self._failed(watch, _LOST)
        self._awaiting = None
        self._advance()

    def _brief(self, watch: Watch, task: Task) -> Brief:
        zone = zones.display_zone(self.state, watch.connection)
        system = self.state.policy.connections.get(watch.connection or "")
        instructions = findings.instructions(watch, task)
        return Brief(task, instructions, self._now, zone, bool(system and system.rfc))

    def _ask(self, message: m.Judge | m.Plan) -> None:
        self._awaiting, self._planning = "Agent", isinstance(message, m.Plan)
        if not tell(self.crew.agent, message):
            tell(self.actor_ref, m.Lost("Agent"))

    def _plan_made(self, watch: Watch, made: m.PlanMade) -> None:
        if self._awaiting != "Agent":
            return
        self._awaiting = None
        if watch.shelved:  # it was removed and added meanwhile, and plans again
            pass
        elif made.brief.task != watch.task:
            self._begin(watch, self._now)
        elif isinstance(made.plan, Fault):
            self._failed(watch, made.plan)
        else:
            self.crew.ledger.record([Planned(self._now, watch.id, made.plan)])
            self._begin(watch, self._now)
        self._advance()

    async def _fetch(self, position: int) -> m.Fetched:
        await self.crew.ledger.synced()
        return m.Fetched(position, await self.crew.log.event_at(position))

    def _recall(self, watch: Watch, fetched: m.Fetched) -> None:
        self._awaiting = None
        if fetched.position == watch.shelved:
            recalled = Recalled(self._now, watch.id, ())  # with its archive away, it repeats
            if isinstance(fetched.event, Shelved):
                recalled = Recalled(self._now, watch.id, fetched.event.seen, fetched.event.waiting)
            self.crew.ledger.record([recalled])
        self._advance(check_now=True)

    def _advance(self, check_now: bool = False) -> None:
        """Do all that the state and the time call for, then say when to be woken."""
        state, now = self.state, self._now
        if state.tasks[self.name].shelved:
            if not self._awaiting:
                self._awaiting = "Log"
                self.spawn(self._fetch(state.tasks[self.name].shelved))
            return
        if self._current(state.tasks[self.name]) is None:
            self._review(state.tasks[self.name])  # a zone may have been learnt
        watch = state.tasks[self.name]
        self.crew.ledger.record(schedule.validity(state, watch, now))
        if watch.task and watch.enabled:
            self._apply_rules(watch, watch.task, now)
        if not self._awaiting:
            self._answer_triggers(watch, now)
        if watch.id in state.tasks:
            self._enrol(watch, check_now and not self._awaiting, now)

    def _apply_rules(self, watch: Watch, task: Task, now: float) -> None:
        state, record = self.state, self.crew.ledger.record
        if task.is_reminder:
            record(() if watch.assignment.problem else schedule.remind(state, watch, task, now))
            return
        if watch.unjudged and not self._awaiting:
            ids = tuple(watch.unjudged)
            if not findings.instructions(watch, task):
                record(findings.judge(watch, ids, Verdict(kept=ids), "", now))
            elif why_not := findings.why_no_model(state, watch, now):
                record(findings.judge(watch, ids, Verdict(), why_not, now))
            else:
                self._ask(m.Judge(self._brief(watch, task), tuple(watch.unjudged.values())))
        record(findings.settle(state, watch, task, now))
        if not self._awaiting and watch.id in state.tasks:
            record(schedule.end(state, watch, task, now))

    def _answer_triggers(self, watch: Watch, now: float) -> None:
        for trigger in self._triggers:
            resolve(trigger, self._fault)
        self._triggers, self._queued = self._queued, ()
        if not self._triggers:
            return
        state, task = self.state, watch.task
        idle = task and schedule.task_idle(state, watch, task, now) in ("disabled", "not-started")
        if watch.id not in state.tasks or idle or not self._begin(watch, now):
            for trigger in self._triggers:
                resolve(trigger, (watch.enabled and watch.assignment.problem) or None)
            self._triggers = ()

    def _enrol(self, watch: Watch, check_now: bool, now: float) -> None:
        state, rhythm = self.state, None
        alarm = schedule.next_alarm(state, watch, now)
        if watch.task and watch.connection and schedule.is_checked(watch):
            rhythm = (watch.connection, schedule.every(state, watch.task))
        elif self.crew.scheduler and watch.enabled and schedule.has_wall_clock_time(watch):
            for id in zones.deciding_systems(state, watch.connection):
                if not zones.system_zone(state, id) and not health.is_blocked(state, id):
                    tell(self.crew.connections.get(id), m.Request(now))
                    alarm = now + state.policy.every
        tell(self.crew.scheduler, m.Enrol(watch.id, rhythm, alarm, check_now))
