"""A completion, read with care: the openai package hands on whatever the server sent."""

import json
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from events.model.errors import Trouble

T = TypeVar("T")
Message = dict[str, Any]

_FENCE = re.compile(r"```[a-zA-Z0-9]*")
_REASONING_BEGINS = re.compile(r"[<\[](think|thinking|reasoning)[>\]]", re.IGNORECASE)
_REASONING_ENDS = re.compile(r"[<\[]/(think|thinking|reasoning)[>\]]", re.IGNORECASE)
# Not any bracket: prose may say "finding [1]".
_JSON_START = re.compile(r"\{|\[\s*\{")


class Rejected(Trouble):
    """The server found fault with the request itself."""

    def __init__(self, message: str, complaint: str) -> None:
        super().__init__("model", message)
        self.complaint = complaint


class Busy(Trouble):
    """The server says how many seconds to wait."""

    def __init__(self, message: str, wait: float) -> None:
        super().__init__("model", message)
        self.wait = wait


class ToolCall(Struct, frozen=True):
    id: str
    name: str
    arguments: str  # as the model wrote them; see `decode`

    def answer(self, text: str) -> Message:
        return {"role": "tool", "tool_call_id": self.id, "content": text}


class Reply(Struct, frozen=True):
    text: str
    calls: tuple[ToolCall, ...]
    message: Message  # for the next request's history
    cut: bool = False  # the model ran into the cap on output
    input_tokens: int = 0  # 0 where the server did not say
    output_tokens: int = 0


class _Function(Struct):
    name: str = ""
    arguments: str | dict[str, Any] | None = None


class _Call(Struct):
    id: str | None = None
    function: _Function | None = None  # a custom tool's call has none
    extra_content: Any = None  # some servers want their own signature back


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    tool_calls: list[_Call] | None = None


class _Choice(Struct):
    message: _Message
    finish_reason: str | None = None


class _Usage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None

    @property
    def output_tokens(self) -> int:
        """Some servers count thinking only in the total."""
        beyond_prompt = (self.total_tokens or 0) - max(self.prompt_tokens or 0, 0)
        return max(self.completion_tokens or 0, beyond_prompt, 0)


class _Completion(Struct):
    choices: list[_Choice]
    usage: _Usage | None = None


def read_reply(body: bytes) -> Reply:
    try:
        completion = msgspec.json.decode(body, type=_Completion, strict=False)
        choice = completion.choices[0]
    except (ValueError, IndexError, RecursionError):
        message = "The model's server sent no chat completion. Does modelUrl end in /v1?"
        raise Trouble("model", message) from None
    content, usage = choice.message.content or "", completion.usage or _Usage()
    text = content if isinstance(content, str) else "".join(part.text for part in content)
    calls, history = [], []
    for number, sent in enumerate(choice.message.tool_calls or ()):
        function = sent.function or _Function()
        arguments = function.arguments or "{}"
        arguments = arguments if isinstance(arguments, str) else json.dumps(arguments)
        calls.append(call := ToolCall(sent.id or f"call{number}", function.name, arguments))
        history.append(
            {"id": call.id, "type": "function"}
            | {"function": {"name": call.name, "arguments": arguments}}
            | ({"extra_content": sent.extra_content} if sent.extra_content else {})
        )
    return Reply(
        text,
        tuple(calls),
        {"role": "assistant", "content": text, **({"tool_calls": history} if calls else {})},
        choice.finish_reason == "length",
        max(usage.prompt_tokens or 0, 0),
        usage.output_tokens,
    )


def unwrapped(text: str) -> tuple[str, str]:
    """The one JSON value in an answer, and the prose around it. Reasoning is neither."""
    text = text.strip()
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return text, ""
    # The opening tag may be part of the prompt's template, and so not of the answer.
    reasoned = _REASONING_ENDS.search(text)
    if reasoned:
        text = text[reasoned.end() :]
    elif _REASONING_BEGINS.match(text):
        raise ValueError("It ends in the middle of its reasoning.")
    start = _JSON_START.search(text)
    if start is None:
        raise ValueError("It holds no JSON.")
    try:
        _, end = json.JSONDecoder().raw_decode(text, start.start())
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None
    prose = _FENCE.sub(" ", f"{text[: start.start()]} {text[end:]}")
    if _JSON_START.search(prose):
        raise ValueError("It holds more than one answer.")
    return text[start.start() : end], prose


def decode(text: str, type: type[T]) -> T:
    """The one JSON value that the model wrote, or `ValueError` that says what is wrong with it."""
    text, _ = unwrapped(text)
    try:
        value = json.loads(text, object_pairs_hook=_without_repeats)
        # msgspec refuses the half characters that json lets through, and the log could not hold.
        return msgspec.json.decode(json.dumps(value), type=type, strict=False)
    except RecursionError:
        raise ValueError("It is nested too deeply.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A parser would keep the last of two verdicts, and hide that they differ."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("A key is given twice.")
    return fields
