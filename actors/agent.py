"""The only one that talks to the model. Whatever the model does, each Watcher gets an answer."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from actors import messages as m
from actors.crew import Crew, Member
from actors.ports import Brief, Meter, Model, Read, Round
from actors.review import check_for
from actors.runtime import deadline, reject, request, resolve, tell
from events.model.errors import BadInput, Failure, Fault, Trouble
from events.model.finding import Exchange, PlannedRead, Reading, Verdict, Window
from events.model.state import BUDGET, MODEL
from events.model.types import Failed, ModelAsked
from events.rules import findings, health

T = TypeVar("T")

AT_ONCE = 4
LONGEST_WAIT = 300.0  # for a turn, and then again for a model that hangs in spite of its timeout


class _Meter:
    def __init__(self, crew: Crew, task: str | None, promised: dict["_Meter", int]) -> None:
        self._crew, self._task = crew, task
        self._promised = promised  # to requests in flight, which must not overrun it together

    def allow(self, tokens: int) -> None:
        state = self._crew.ledger.state
        spent = state.tokens_spent(self._crew.clock.now()) + sum(self._promised.values())
        if spent + tokens > (budget := state.policy.tokens_per_day):
            raise Trouble("budget", f"Today's {budget:,} tokens are spent (modelTokensPerDay).")
        self._promised[self] = tokens

    def record(self, exchange: Exchange) -> None:
        self._promised.pop(self, None)
        self._crew.ledger.record([ModelAsked(self._crew.clock.now(), self._task, exchange)])


class Agent(Member):
    """If it fails, the findings that it was judging go out unjudged (rule 11)."""

    def __init__(self, crew: Crew) -> None:
        super().__init__(crew)
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._promised: dict[_Meter, int] = {}

    def on_receive(self, message: m.Message) -> None:
        match message:
            case m.Judge():
                self.spawn(self._judge(message))
            case m.Plan(brief):
                self.spawn(self._plan(brief))
            case m.Consult():
                self.spawn(self._consult(message))

    async def _judge(self, judge: m.Judge) -> None:
        brief, ids = judge.brief, tuple(finding.id for finding in judge.findings)
        result = await self._for_task(
            brief, lambda model, meter: model.judge(brief, judge.findings, meter)
        )
        answer = (
            m.Answered(ids, Verdict(), result.message)
            if isinstance(result, Fault)
            else m.Answered(ids, result)
        )
        tell(self.crew.watchers.get(brief.task.id), answer)

    async def _plan(self, brief: Brief) -> None:
        plan = await self._for_task(
            brief, lambda model, meter: model.plan(brief, lambda r: self._read(brief, r), meter)
        )
        tell(self.crew.watchers.get(brief.task.id), m.PlanMade(brief, plan))

    async def _read(self, brief: Brief, planned: PlannedRead) -> Reading:
        try:
            reads = [Read(check_for(self.crew, brief.task, (planned,)), Window())]
            connection = self.crew.connections.get(brief.task.connection_id or "")
            round: Round = await request(connection, lambda d: m.Visit(lambda s: s.read(reads), d))
        except BadInput as error:
            raise Trouble("query", str(error)) from None
        except Failure as error:
            raise Trouble("internal", str(error)) from None
        if isinstance(outcome := round.outcomes[0], Fault):
            raise Trouble(outcome.kind, outcome.message)
        return outcome

    async def _consult(self, consult: m.Consult) -> None:
        try:
            async with deadline(self.crew.clock, LONGEST_WAIT):
                resolve(consult.done, await self._call(None, consult.call))
        except (Trouble, BadInput) as error:
            reject(consult.done, error)
        except TimeoutError:
            reject(consult.done, Trouble("model", "The model did not answer within 5 minutes."))

    async def _for_task(
        self, brief: Brief, call: Callable[[Model, Meter], Awaitable[T]]
    ) -> T | Fault:
        """Wait for a turn, then call the model. The wait is ours, and never its failure."""
        try:
            async with deadline(self.crew.clock, LONGEST_WAIT):
                await self._slots.acquire()
        except TimeoutError:
            return Fault("model", "The model was busy with other tasks for 5 minutes.")
        try:
            # Much can change in the queue.
            watch = self.state.tasks.get(brief.task.id)
            if watch is None:
                return Fault("model", "The task was removed.")
            if why_not := findings.why_no_model(self.state, watch, self.crew.clock.now()):
                return Fault("model", why_not)
            return await self._counted(watch.id, call)
        finally:
            self._slots.release()

    async def _counted(self, task: str, call: Callable[[Model, Meter], Awaitable[T]]) -> T | Fault:
        """Call the model, and count that towards its health (rule 6)."""
        state, clock, record = self.state, self.crew.clock, self.crew.ledger.record
        try:
            async with deadline(clock, LONGEST_WAIT):
                result = await self._call(task, call)
        except Trouble as trouble:
            fault = trouble.fault
        except TimeoutError:
            fault = Fault("model", "The model did not answer within 5 minutes.")
        else:
            record(health.recover(state, MODEL, clock.now()))
            record(health.budget_renewed(state, clock.now()))
            return result
        if fault.kind == "budget":
            record(health.flag(state, BUDGET, fault, clock.now()))
        elif fault.kind == "model":
            record([Failed(clock.now(), MODEL, fault)])
            record(health.after_failure(state, MODEL, clock.now()))
        return fault

    async def _call(self, task: str | None, call: Callable[[Model, Meter], Awaitable[T]]) -> T:
        meter = _Meter(self.crew, task, self._promised)
        try:
            return await call(self.crew.outside.model(), meter)
        finally:
            self._promised.pop(meter, None)
