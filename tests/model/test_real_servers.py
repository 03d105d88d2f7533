"""What real models and their servers send, taken as leniently as rule 11 allows."""

import pytest
from aiohttp import web

from events.model.errors import Trouble
from heartbeat.model.options import MAX_OUTPUT
from heartbeat.workspace.settings.schema import Secret
from tests.fakes.model import error, raw, say
from tests.model.briefs import brief, dumps
from tests.model.test_chat import ask, completion, failure
from tests.model.test_judging import alert, dismiss, verdicts

DISMISSED = verdicts(dismiss())


@pytest.mark.parametrize(
    "text",
    [
        f"It is a test program {{}}.</think>\n{DISMISSED}",
        f"```json\n{DISMISSED}\n```\nLet me know if you need anything else.",
        f"Here is my verdict on finding [1]:\n```JSON\n{DISMISSED}\n```",
        f"{DISMISSED}\nNo alert is needed.",
        DISMISSED.removeprefix('{"verdicts":').removesuffix("}"),
        verdicts(dismiss(action="Dismiss", until={"time": None, "plus_minutes": 0}), done=None),
        verdicts(dismiss(reason="It says </think>")),
    ],
)
async def test_a_verdict_is_found_in_what_surrounds_it(fake, model, meter, text):
    fake.always = say(text)
    [dismissal] = (await model.judge(brief(), dumps("ZTEST1"), meter)).dismissed
    assert dismissal.again_at is None


@pytest.mark.parametrize(
    "text",
    [
        f"```json\n{DISMISSED}\n```\nALERT: there is a new dump!",
        f"```json\n{DISMISSED}\n```\nActually, it is no test program.",
        f"```json\n{DISMISSED}\n```\n```json\n{verdicts(alert())}\n```",
        f"<think>Perhaps {DISMISSED}",
        f"[THINK]Perhaps {DISMISSED}",
        f"{DISMISSED}\nOn second thought, it should be reported.",
        f"An example of the format: {DISMISSED}",
        f"{DISMISSED}\nSo do not dismiss it.",
    ],
)
async def test_words_that_may_take_it_back_dismiss_nothing(fake, model, meter, text):
    fake.always = say(text)
    with pytest.raises(Trouble, match="verdict"):
        await model.judge(brief(), dumps("ZTEST1"), meter)


async def test_a_short_retry_after_is_waited_for_and_a_long_one_is_a_failure(fake, model, meter):
    fake.script.append(raw({"error": {"message": "Slow down"}}, 429, {"Retry-After": "0.01"}))
    assert (await model.judge(brief(), dumps("ZBILL"), meter)).kept == ("ZBILL",)
    assert [bool(exchange.error) for exchange in meter.exchanges] == [True, False]
    fake.always = raw({"error": {"message": "Slow down"}}, 429, {"Retry-After": "3600"})
    assert "Slow down" in await failure(model, meter)
    fake.always = raw({}, 503, {"Retry-After": "0"})
    await failure(model, meter)
    assert len(fake.requests) == 2 + 1 + 4


async def test_a_wait_in_milliseconds_is_waited_for(fake, model, meter):
    fake.script.append(raw({}, 429, {"retry-after-ms": "10"}))
    assert (await model.judge(brief(), dumps("ZBILL"), meter)).kept == ("ZBILL",)


async def test_an_answer_that_was_cut_off_dismisses_nothing(fake, model, meter):
    choice = {"message": {"content": f"{DISMISSED} Let me"}, "finish_reason": "length"}
    fake.always = raw({"choices": [choice]}, 200)
    with pytest.raises(Trouble, match="verdict"):
        await model.judge(brief(), dumps("ZTEST1"), meter)


def only_if(fake, holds, complaint):
    async def reply(request):
        if holds(await request.json()):
            return await completion({"content": "OK"})(request)
        return web.json_response({"error": {"message": complaint}}, status=400)

    fake.always = reply


async def test_a_model_that_takes_tools_only_without_reasoning_gets_them_so(fake, model, meter):
    complaint = "Function tools with reasoning_effort are not supported. Set it to 'none'."
    only_if(fake, lambda r: "tools" not in r or r.get("reasoning_effort") == "none", complaint)
    await ask(model, meter, tools=[{"type": "function"}])
    await ask(model, meter)
    assert [request.get("reasoning_effort") for request in fake.requests] == [None, "none", None]


@pytest.mark.parametrize(
    ("known", "complaint"),
    [
        ("max_tokens", None),
        ("max_completion_tokens", None),
        ("max_tokens", "Unknown field: max_completion_tokens"),
        ("max_completion_tokens", "'max_tokens' is not supported. Use 'max_completion_tokens'."),
    ],
)
async def test_the_answer_is_capped_whichever_word_the_server_knows(
    fake, model, meter, known, complaint
):
    if complaint:
        only_if(fake, lambda r: [key for key in r if key.startswith("max_")] == [known], complaint)
    await ask(model, meter)
    assert fake.requests[-1][known] == MAX_OUTPUT


async def test_thinking_that_is_counted_only_in_the_total_is_spent_too(fake, model, meter):
    usage = {"prompt_tokens": 500, "completion_tokens": 60, "total_tokens": 3560}
    fake.always = completion({"content": "OK"}, usage=usage)
    await ask(model, meter)
    assert (meter.exchanges[0].input_tokens, meter.exchanges[0].output_tokens) == (500, 3060)


TARGET = "/openai/deployments/Ops/chat/completions?api-version=2025-01-01-preview"


@pytest.mark.parametrize(
    ("pasted", "version", "path"),
    [
        (TARGET, None, TARGET),
        (TARGET, "2025-01-01-preview", TARGET),
        ("/openai/deployments/Ops", "2025-01-01-preview", TARGET),
        ("/openai/responses?api-version=2025-01-01-preview", None, TARGET.replace("Ops", "gpt")),
        ("/openai/v1/chat/completions", None, "/openai/v1/chat/completions"),
        ("/v1/chat/completions", None, "/v1/chat/completions"),
    ],
)
async def test_a_whole_target_address_works(fake, model_with, meter, pasted, version, path):
    url = fake.url.removesuffix("/v1") + pasted
    await ask(model_with(name="gpt", url=url, api_version=version, key=Secret("k3y!")), meter)
    assert fake.heads[0][0] == path


@pytest.mark.parametrize(
    "reply",
    [
        raw([{"error": {"code": 400, "message": "No such region"}}], 400),
        raw({"detail": [{"msg": "No such region"}]}, 422),
        raw({"error": "No such region"}, 500),
        raw("<html><body>No such region</body></html>", 502),
        error(404, "No such region"),
    ],
)
async def test_the_servers_reason_is_quoted_whatever_its_shape(fake, model, meter, reply):
    fake.always = reply
    assert (await failure(model, meter)).endswith("No such region")
