import asyncio
import logging
import subprocess
import sys

import pytest
from aiohttp import web

from events.model.errors import Trouble
from heartbeat.workspace.settings.schema import Secret
from tests.fakes.model import FakeModel, error, raw, say

HELLO = [{"role": "user", "content": "Hello"}]


async def ask(model, meter, **options):
    return await model.chat.ask("doctor", HELLO, meter, **options)


async def failure(model, meter):
    with pytest.raises(Trouble) as caught:
        await ask(model, meter)
    assert caught.value.fault.kind == "model"
    return str(caught.value)


def completion(message, **fields):
    return raw({"choices": [{"message": message}], **fields})


def test_opening_a_model_does_not_import_openai():
    code = (
        "import sys; from heartbeat.model import open_model, ModelSettings;"
        "open_model(ModelSettings(name='x')); assert 'openai' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_a_request_is_allowed_first_and_recorded_with_the_servers_count(fake, model, meter):
    assert (await ask(model, meter)).text == "OK"
    [exchange] = meter.exchanges
    assert (exchange.purpose, exchange.model, exchange.error) == ("doctor", "gpt-4o-mini", "")
    assert "Hello" in exchange.request
    assert "OK" in exchange.reply
    assert meter.allowed[0] >= exchange.input_tokens + exchange.output_tokens == fake.tokens


async def test_nothing_is_sent_past_the_budget(fake, model, meter):
    meter.budget = 1
    with pytest.raises(Trouble, match="Spent"):
        await ask(model, meter)
    assert fake.requests == meter.exchanges == []


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": -5, "completion_tokens": None}])
async def test_tokens_are_estimated_when_the_server_does_not_count(fake, model, meter, usage):
    fake.always = completion({"content": "Hi"}, usage=usage)
    await ask(model, meter)
    assert meter.exchanges[0].input_tokens > 0 < meter.exchanges[0].output_tokens


@pytest.mark.parametrize(
    "reply",
    [
        raw("<html>Sign in</html>"),
        raw({}),
        raw({"choices": []}),
        raw({"choices": [{"message": None}]}),
        raw("[" * 100_000),
        say("x" * 1_100_000),
        error(400),
        error(429),
        error(500),
        raw("<html>Bad gateway</html>", 502),
    ],
)
async def test_a_bad_reply_is_one_recorded_failure_with_no_hidden_retry(fake, model, meter, reply):
    fake.always = reply
    message = await failure(model, meter)
    assert [exchange.error for exchange in meter.exchanges] == [message]
    assert len(fake.requests) == 1


async def test_a_server_that_is_down_costs_no_tokens(fake, model, meter):
    await fake.stop()
    assert "No answer" in await failure(model, meter)
    assert meter.exchanges[0].input_tokens == 0


async def test_a_dripping_reply_ends_at_the_deadline(fake, model_with, meter):
    async def drip(request):
        response = web.StreamResponse()
        await response.prepare(request)
        while True:
            await response.write(b" ")
            await asyncio.sleep(0.01)

    fake.always = drip
    assert "modelTimeout" in await failure(model_with(timeout=0.2), meter)
    assert meter.exchanges[0].input_tokens > 0


async def test_a_cancelled_request_is_recorded(fake, model, meter):
    fake.answering.clear()
    asking = asyncio.create_task(ask(model, meter))
    await fake.wait_for(1)
    asking.cancel()
    await asyncio.wait([asking])
    assert [exchange.error for exchange in meter.exchanges] == ["It was cancelled."]


async def test_odd_shapes_of_text_and_tool_calls_are_read(fake, model, meter):
    custom = {"id": "c", "type": "custom", "custom": {"name": "x", "input": "y"}}
    unwrapped = {"function": {"name": "f", "arguments": {"a": 1}}}
    fake.always = completion({"content": [{"text": "Hi"}], "tool_calls": [custom, unwrapped]})
    reply = await ask(model, meter)
    assert reply.text == "Hi"
    assert [(c.name, c.arguments) for c in reply.calls] == [("", "{}"), ("f", '{"a": 1}')]


async def test_an_option_that_the_server_rejects_is_left_out_from_then_on(fake, model, meter):
    fake.script += [
        error(400, "Unknown: max_completion_tokens"),
        error(400, "'temperature' does not support 0"),
        error(422, "json_schema is unavailable"),
    ]
    for _ in range(2):
        await ask(model, meter, schema={"type": "object"})
    assert len(meter.allowed) == len(meter.exchanges) == len(fake.requests) == 5
    assert set(fake.requests[-1]) == {"model", "messages", "max_tokens"}


async def test_a_server_of_ones_own_needs_no_key(fake, model, meter):
    await ask(model, meter)
    assert "Authorization" not in fake.heads[0][1]


async def test_a_key_that_was_asked_for_must_be_there(fake, model_with, meter):
    assert "MY_KEY" in await failure(model_with(key=Secret(env="MY_KEY")), meter)
    assert "OPENAI_API_KEY" in await failure(model_with(api_version="2024-10-21"), meter)
    assert fake.requests == []


async def test_a_rotated_key_is_used_at_once(fake, model_with, meter, tmp_path):
    model = model_with(key=Secret(file=tmp_path / "key"))
    for key in ("first", "second"):
        (tmp_path / "key").write_text(key + "\n")
        await ask(model, meter)
    assert [head["Authorization"] for _, head in fake.heads] == ["Bearer first", "Bearer second"]


async def test_azure_gets_its_deployment_version_and_key(fake, model_with, meter):
    url = fake.url.removesuffix("/v1")
    await ask(model_with(name="Ops", url=url, api_version="2024-10-21", key=Secret("k3y!")), meter)
    [(path, headers)] = fake.heads
    assert path == "/openai/deployments/Ops/chat/completions?api-version=2024-10-21"
    assert headers["api-key"] == "k3y!"


async def test_a_redirect_is_not_followed(fake, model, meter):
    async with FakeModel() as elsewhere:
        fake.always = raw("", 307, {"Location": f"{elsewhere.url}/chat/completions"})
        assert "307" in await failure(model, meter)
    assert elsewhere.requests == []


async def test_no_key_or_credential_is_told_even_if_repeated(fake, model_with, meter, caplog):
    caplog.set_level(logging.DEBUG)
    url = fake.url.replace("//", "//user:MARKER1@") + "?code=MARKER2"
    echo = "You sent MARKER1, MARKER2 and MARKER3"
    fake.script += [error(401, "Wrong key MARKER***"), error(500, echo), raw(echo)]
    model = model_with(url=url, key=Secret("MARKER3"))
    told = [await failure(model, meter) for _ in range(3)]
    told.append(await failure(model_with(key=Secret("MARKER\nü")), meter))
    told.append(await failure(model_with(url="http://user:MARKER@[bad"), meter))
    assert "MARKER" not in f"{told} {meter.exchanges} {caplog.text}"
    assert fake.heads[0][0].endswith("/chat/completions?code=MARKER2")
    assert fake.heads[0][1]["Authorization"].startswith("Basic ")


@pytest.mark.parametrize(
    ("name", "offered", "id"),
    [
        ("GPT-4o mini (copilot)", ["gpt-4o", "gpt-4o-mini-2024-07", "gpt-4o-mini"], "gpt-4o-mini"),
        ("GPT-4o", ["gpt-4o-mini", "gpt-4o-2024-05-13", "gpt-4o-2024-08-06"], "gpt-4o-2024-08-06"),
        ("Claude Haiku 4", ["anthropic/claude-haiku-4.5"], "anthropic/claude-haiku-4.5"),
        ("My Model", ["my-model", "My Model"], "My Model"),
        ("GPT-4o mini", None, "gpt-4o-mini"),
        ("Qwen3", None, "Qwen3"),
        ("Maker/Unlisted-7B", ["gpt-4o"], "Maker/Unlisted-7B"),
    ],
)
async def test_a_display_name_resolves_to_an_id(fake, model_with, meter, name, offered, id):
    fake.models = offered
    await ask(model_with(name=name), meter)
    assert fake.requests[0]["model"] == id


async def test_an_unknown_model_is_named_in_the_error(fake, model_with, meter):
    message = await failure(model_with(name="Claude Haiku 4"), meter)
    assert message == 'The server has no model "Claude Haiku 4". It offers: gpt-4o, gpt-4o-mini'
    fake.always = error(404)
    assert '"gpt-9"' in await failure(model_with(name="gpt-9"), meter)
