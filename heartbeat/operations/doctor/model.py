"""Whether the model does the two things that checks need of it: a verdict, and a tool call."""

from collections.abc import Awaitable, Callable

from actors.ports import Meter
from events.model.errors import Trouble
from events.rules import blocks
from heartbeat.model import judging, planning
from heartbeat.model.chat import Chat
from heartbeat.operations.call import Call
from heartbeat.operations.doctor import Grade, Result


async def examine(call: Call) -> list[Result]:
    settings = call.service.outside.settings.model
    if settings is None:
        return []
    if trouble := await _try(call, _greet):
        fix = "Check model, modelUrl and the key. Until then, findings go out unjudged."
        return [_bad("answer", "failed", trouble, fix)]
    results = [Result("model", "answer", "ok", f"{settings.name} answers")]

    watches = [watch for watch in call.state.tasks.values() if blocks.is_checked(watch)]
    if trouble := await _try(call, lambda chat, meter: judging.try_out(chat, call.now, meter)):
        needed = any(watch.assignment.judged for watch in watches)
        fix = "Use a model that can answer in JSON. Until then, findings go out unjudged."
        results.append(_bad("verdict", "failed" if needed else "warning", trouble, fix))
    else:
        results.append(Result("model", "verdict", "ok", "It judged a made-up finding"))
    if trouble := await _try(call, planning.try_out):
        needed = any(watch.assignment.type == "agent" for watch in watches)
        fix = "Use a model that can call tools, or give each task a check or a query."
        results.append(_bad("tool call", "failed" if needed else "warning", trouble, fix))
    else:
        results.append(Result("model", "tool call", "ok", "It called a tool"))
    return results


async def _greet(chat: Chat, meter: Meter) -> None:
    await chat.ask("doctor", [{"role": "user", "content": "Reply with OK."}], meter)


async def _try(call: Call, use: Callable[[Chat, Meter], Awaitable[None]]) -> Trouble | None:
    try:
        await call.use_model(use)
    except Trouble as trouble:
        return trouble
    return None


def _bad(test: str, outcome: Grade, trouble: Trouble, fix: str) -> Result:
    if trouble.fault.kind == "budget":
        fix = "Raise modelTokensPerDay, or wait for midnight UTC."
    return Result("model", test, outcome, str(trouble), fix)
