"""The only one that talks to the model. Whatever the model does, each Watcher gets an answer."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

from actors import messages as m
from actors.context import Actor, Context
from actors.ports import BeatResult, Brief, Meter, Read
from actors.runtime import deadline, reject, request, resolve, tell
from events.model import subjects
from events.model.errors import BadInput, Failure, Fault, Trouble
from events.model.finding import Exchange, PlannedRead, Reading, Verdict, Window
from events.model.types import Failed, ModelAsked
from events.rules import assignment, health, verdicts

T = TypeVar("T")
Work = Callable[[Meter], Awaitable[T]]

AT_ONCE = 4
LONGEST_WAIT = 300.0  # for a turn, and then again for a model that hangs in spite of its timeout
_NO_ANSWER = "The model did not answer within 5 minutes."


class _Meter:
    def __init__(self, context: Context, task: str | None, promised: dict["_Meter", int]) -> None:
        self._context = context
        self._task = task
        self._promised = promised  # to requests in flight, which must not overrun it together

    def allow(self, tokens: int) -> None:
        state = self._context.ledger.state
        budget = state.policy.tokens_per_day
        spent = state.tokens_spent(self._context.clock.now()) + sum(self._promised.values())
        if spent + tokens > budget:
            raise Trouble("budget", f"Today's {budget:,} tokens are spent (modelTokensPerDay).")
        self._promised[self] = tokens

    def record(self, exchange: Exchange) -> None:
        self._promised.pop(self, None)
        self._context.ledger.record([ModelAsked(self._context.clock.now(), self._task, exchange)])


class Agent(Actor):
    """If it fails, the findings that it was judging go out unjudged (rule 11)."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._turns = asyncio.Semaphore(AT_ONCE)
        self._promised: dict[_Meter, int] = {}

    def on_receive(self, message: m.Message) -> None:
        match message:
            case m.Judge():
                self.spawn(self._judge(message))
            case m.Plan(brief):
                self.spawn(self._plan(brief))
            case m.UseModel():
                self.spawn(self._use(message))

    async def _judge(self, judge: m.Judge) -> None:
        async def work(meter: Meter) -> Verdict:
            return await self.context.outside.model().judge(judge.brief, judge.findings, meter)

        ids = tuple(finding.id for finding in judge.findings)
        result = await self._in_turn(judge.brief.task.id, work)
        if isinstance(result, Fault):
            answer = m.Answered(ids, Verdict(), result.message)
        else:
            answer = m.Answered(ids, result)
        tell(self.context.watchers.get(judge.brief.task.id), answer)

    async def _plan(self, brief: Brief) -> None:
        async def work(meter: Meter) -> tuple[PlannedRead, ...]:
            return await self.context.outside.model().plan(brief, partial(self._read, brief), meter)

        plan = await self._in_turn(brief.task.id, work)
        tell(self.context.watchers.get(brief.task.id), m.PlanMade(brief, plan))

    async def _read(self, brief: Brief, planned: PlannedRead) -> Reading:
        outside = self.context.outside
        connection = brief.task.connection_id or ""
        try:
            check = assignment.check_for(self.state, outside.assign, brief.task, (planned,))

            async def work() -> BeatResult:
                return await outside.system(connection).read([Read(check, Window())])

            ref = self.context.connections.get(connection)
            result: BeatResult = await request(ref, partial(m.UseSystem, work))
        except BadInput as error:
            raise Trouble("query", str(error)) from None
        except Failure as error:
            raise Trouble("internal", str(error)) from None
        outcome = result.outcomes[0]
        if isinstance(outcome, Fault):
            raise Trouble(outcome.kind, outcome.message)
        return outcome

    async def _use(self, use: m.UseModel) -> None:
        try:
            resolve(use.done, await self._metered(None, use.work))
        except (Trouble, BadInput) as error:
            reject(use.done, error)

    async def _in_turn(self, task: str, work: Work[T]) -> T | Fault:
        """The wait for a turn is ours, and never a failure of the model."""
        try:
            async with deadline(self.context.clock, LONGEST_WAIT):
                await self._turns.acquire()
        except TimeoutError:
            return Fault("model", "The model was busy with other tasks for 5 minutes.")
        try:
            await self.context.ledger.synced()  # what the model is shown is on the record
            if task not in self.state.tasks:
                return Fault("model", "The task was removed.")
            why_not = verdicts.why_no_model(self.state, self.state.tasks[task], self.now)
            if why_not:
                return Fault("model", why_not)
            return await self._counted(task, work)
        finally:
            self._turns.release()

    async def _counted(self, task: str, work: Work[T]) -> T | Fault:
        """What comes of it counts towards the model's health (rule 6)."""
        try:
            result = await self._metered(task, work)
        except Trouble as trouble:
            fault = trouble.fault
            if fault.kind == "budget":
                self.record(health.flag(self.state, subjects.BUDGET, fault, self.now))
            elif fault.kind == "model":
                self.record(health.fail(self.state, Failed(self.now, subjects.MODEL, fault)))
            return fault
        self.record(health.recover(self.state, subjects.MODEL, self.now))
        self.record(health.budget_renewed(self.state, self.now))
        return result

    async def _metered(self, task: str | None, work: Work[T]) -> T:
        meter = _Meter(self.context, task, self._promised)
        try:
            async with deadline(self.context.clock, LONGEST_WAIT):
                return await work(meter)
        except TimeoutError:
            raise Trouble("model", _NO_ANSWER) from None
        finally:
            self._promised.pop(meter, None)
