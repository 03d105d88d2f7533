"""From a sentence to an action and its parameters. Carrying it out is up to the caller."""

from typing import TYPE_CHECKING, Annotated, Any, NotRequired, TypedDict

from events.model.errors import BadInput, Question, Trouble
from events.model.task import Document
from heartbeat.operations.declaration import About, operation

if TYPE_CHECKING:
    from heartbeat.operations.call import Call

LONGEST = 2000  # characters


class Understood(TypedDict):
    action: str
    question: NotRequired[str]  # if the action is "clarify"
    steps: NotRequired[list[dict[str, Any]]]  # parameters: the action is carried out for each
    only: NotRequired[list[str]]  # the tasks to list
    task: NotRequired[Document]
    problem: NotRequired[str]  # why that task cannot be added
    check: NotRequired[Document]  # of a look
    connections: NotRequired[list[str]]
    settings: NotRequired[Document]
    understood: NotRequired[list[str]]
    by: NotRequired[str]


@operation("changes", actions=(), command=False)
async def understand(
    call: "Call",
    *,
    text: Annotated[str, About("The sentence.")],
    now: Annotated[str | None, About("As if it were said at this time.")] = None,
) -> Understood:
    """Say what a sentence asks for. It changes no task or setting."""
    from heartbeat.language import sentences
    from heartbeat.language.when import past_time
    from heartbeat.operations.plan import plan

    if not text.strip() or len(text) > LONGEST:
        raise BadInput(f"Say what you want, in up to {LONGEST:,} characters.")
    at = real = call.now
    if now is not None:
        at = await call.with_zone(lambda zone: past_time(now, real, lambda: zone(None)))
    systems = list(call.state.policy.connections)
    try:
        request = await call.with_zone(lambda zone: sentences.understand(text, at, systems, zone))
        if request:
            return {**plan(call, request, text), "by": "grammar"}
        if not call.state.policy.model:
            raise Question(_hint(text, at, systems))
        return {**await _by_model(call, text, at, systems), "by": "model"}
    except Question as question:
        return {"action": "clarify", "question": str(question)}


async def _by_model(call: "Call", text: str, now: float, systems: list[str]) -> Understood:
    from heartbeat.language.context import Context
    from heartbeat.operations import form
    from heartbeat.operations.filled import to_request
    from heartbeat.operations.plan import plan

    tasks = [{"id": watch.id} | watch.document for watch in call.state.tasks.values()]
    try:
        answer = await call.use_model(
            lambda chat, meter: form.interpret(chat, text, systems, tasks, meter)
        )
        request = await call.with_zone(
            lambda zone: to_request(answer, text, Context(now, systems, zone))
        )
        return plan(call, request, text)
    except Question:
        raise
    except (Trouble, BadInput) as error:
        raise Question(f"{_hint(text, now, systems)}\nThe model could not help. {error}") from None


def _hint(text: str, now: float, systems: list[str]) -> str:
    from heartbeat.language import asides, sentences
    from heartbeat.language.hints import hint

    def is_understood(sentence: str) -> bool:
        try:
            return bool(sentences.understand(sentence, now, systems, lambda system: "UTC"))
        except BadInput:
            return False

    if len(text) > sentences.MAX_LENGTH:
        return f"I did not understand that. Say it in up to {sentences.MAX_LENGTH} characters."
    return hint(asides.bare(text), systems, is_understood)
