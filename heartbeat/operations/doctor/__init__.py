"""What `heartbeat doctor` tries. Each test gives a `Result`, and each bad one has its fix."""

from typing import TYPE_CHECKING, Annotated, Literal, NotRequired, TypedDict

from msgspec import Struct

from events.model.text import one_line
from heartbeat.operations.declaration import About, operation

if TYPE_CHECKING:
    from heartbeat.operations.call import Call

Grade = Literal["ok", "warning", "failed"]


class CostJson(TypedDict):
    requests: int
    rows: int
    bytes: int
    seconds: float


class Result(Struct, frozen=True):
    subject: str  # "connection:ID", "channel:NAME", "task:ID", "model", "files" or "service"
    test: str
    outcome: Grade
    detail: str
    fix: str | None = None
    beat: CostJson | None = None
    first_read: CostJson | None = None


class ResultJson(TypedDict):
    subject: str
    test: str
    outcome: Grade
    detail: str
    fix: str | None
    beat: NotRequired[CostJson]
    firstRead: NotRequired[CostJson]


class Report(TypedDict):
    ok: bool
    failed: int
    warned: int
    results: list[ResultJson]


@operation("changes", actions=())
async def doctor(
    call: "Call", *, send: Annotated[bool, About("Send each channel a test message.")] = False
) -> Report:
    """Test every connection, right, task, model and channel."""
    from heartbeat.operations.doctor.examine import examine

    return await examine(call, send=send)


def report(results: list[Result]) -> Report:
    outcomes = [result.outcome for result in results]
    return {
        "ok": "failed" not in outcomes,
        "failed": outcomes.count("failed"),
        "warned": outcomes.count("warning"),
        "results": [_result_json(result) for result in results],
    }


def _result_json(result: Result) -> ResultJson:
    shown: ResultJson = {
        "subject": result.subject,
        "test": result.test,
        "outcome": result.outcome,
        "detail": one_line(result.detail, 1000),
        "fix": result.fix,
    }
    if result.beat:
        shown["beat"] = result.beat
    if result.first_read:
        shown["firstRead"] = result.first_read
    return shown
