"""What `heartbeat doctor` tries. Each test gives a `Result`, and each bad one has its fix."""

from typing import Any, Literal

from msgspec import Struct, to_builtins

from events.model.text import one_line

Outcome = Literal["ok", "warning", "failed"]


class Result(Struct, frozen=True):
    subject: str  # "connection:ID", "channel:NAME", "task:ID", "model", "files" or "service"
    test: str
    outcome: Outcome
    detail: str
    fix: str | None = None


def report(results: list[Result]) -> dict[str, Any]:
    outcomes = [result.outcome for result in results]
    return {
        "ok": "failed" not in outcomes,
        "failed": outcomes.count("failed"),
        "warned": outcomes.count("warning"),
        "results": [to_builtins(r) | {"detail": one_line(r.detail, 1000)} for r in results],
    }
