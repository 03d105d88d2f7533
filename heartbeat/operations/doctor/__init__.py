"""What `heartbeat doctor` tries. Each test gives a `Result`, and each bad one has its fix."""

from typing import Literal, TypedDict

from msgspec import Struct

from events.model.text import one_line

Grade = Literal["ok", "warning", "failed"]


class Result(Struct, frozen=True):
    subject: str  # "connection:ID", "channel:NAME", "task:ID", "model", "files" or "service"
    test: str
    outcome: Grade
    detail: str
    fix: str | None = None


class ResultJson(TypedDict):
    subject: str
    test: str
    outcome: Grade
    detail: str
    fix: str | None


class Report(TypedDict):
    ok: bool
    failed: int
    warned: int
    results: list[ResultJson]


def report(results: list[Result]) -> Report:
    outcomes = [result.outcome for result in results]
    return {
        "ok": "failed" not in outcomes,
        "failed": outcomes.count("failed"),
        "warned": outcomes.count("warning"),
        "results": [_result_json(result) for result in results],
    }


def _result_json(result: Result) -> ResultJson:
    return {
        "subject": result.subject,
        "test": result.test,
        "outcome": result.outcome,
        "detail": one_line(result.detail, 1000),
        "fix": result.fix,
    }
