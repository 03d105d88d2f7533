"""The loop runtime's contract with pykka, whose private hooks it uses."""

import asyncio
import gc

import pykka
import pytest

from actors.runtime import LoopActor, Runtime, halt, request, tell
from events.model.errors import Failure


class Probe(LoopActor):
    def __init__(self, runtime, heard):
        super().__init__(runtime)
        self.heard = heard

    def on_start(self):
        self.heard.append("start")

    def on_stop(self):
        self.heard.append("stop")

    def on_receive(self, message):
        if isinstance(message, BaseException):
            raise message
        if asyncio.iscoroutine(message):
            self.spawn(message)
        else:
            self.heard.append(message)


@pytest.fixture
async def runtime():
    yield Runtime()
    for ref in pykka.ActorRegistry.get_by_class(Probe):
        halt(ref)


async def test_an_actor_that_only_its_ref_holds_gets_its_messages_in_order(runtime):
    ref = Probe.start(runtime, heard := [])
    gc.collect()
    ref.tell(1)
    ref.tell(2)
    await runtime.idle()
    assert heard == ["start", 1, 2]
    assert ref in pykka.ActorRegistry.get_all()


async def test_a_jobs_result_comes_back_as_a_message(runtime):
    Probe.start(runtime, heard := []).tell(asyncio.sleep(0, "result"))
    await runtime.idle()
    assert heard == ["start", "result"]


@pytest.mark.parametrize("error", [ValueError(), asyncio.CancelledError()])
async def test_a_failure_ends_that_actor_alone_and_reaches_its_supervisor(runtime, error):
    other, actor = Probe.start(runtime, []), Probe.launch(runtime, heard := [])
    actor.supervise = lambda actor, error: heard.append(error)
    actor.actor_ref.tell(error)
    actor.actor_ref.tell("too late")
    await runtime.idle()
    assert heard == ["start", "stop", error]
    assert other.is_alive() and not tell(actor.actor_ref, "anyone?")
    assert actor.actor_ref not in pykka.ActorRegistry.get_all()


async def test_halting_cancels_jobs_and_fails_requests(runtime):
    ref = Probe.start(runtime, [])
    answer = request(ref, lambda done: asyncio.Event().wait())
    await asyncio.sleep(0)
    halt(ref)
    await runtime.idle()
    with pytest.raises(Failure, match="stopped before it could answer"):
        await answer


async def test_a_blocking_ask_is_refused_instead_of_stalling_the_loop(runtime):
    with pytest.raises(RuntimeError, match="stall the loop"):
        Probe.start(runtime, []).ask("hello")
