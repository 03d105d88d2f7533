"""Rule 11: when the model is asked, and what it is entitled to say."""

from events.model import subjects
from events.model.finding import Verdict
from events.model.state import State, Watch
from events.model.task import Task
from events.model.types import Event, Judged
from events.rules import blocks


def instructions(watch: Watch, task: Task) -> tuple[str, ...]:
    """The user's words that the model may dismiss a finding under."""
    if watch.assignment.type == "agent" and task.description:
        return (task.description, *task.instructions)
    by_code = {rule.instruction for rule in watch.assignment.rules}
    return tuple(text for text in task.instructions if text not in by_code)


def why_no_model(state: State, watch: Watch, now: float) -> str | None:
    """Why the model cannot be asked about this task now, if it cannot."""
    if not state.policy.model:
        return "No model is configured."
    if state.is_private(watch, watch.connection):
        return "This data is not shared with the model."
    health = state.health.get(subjects.MODEL)
    if health and health.paused and now < blocks.next_probe(health, state.policy.every):
        return "The model is auto-paused."
    return None


def judge(
    watch: Watch, asked: tuple[str, ...], verdict: Verdict, why_not: str, now: float
) -> list[Event]:
    """`why_not` is for the findings that the verdict leaves out."""
    ids = tuple(id for id in asked if id in watch.unjudged)
    if not ids:
        return []
    valid = _entitled(watch, ids, verdict)
    if len(valid.kept) + len(valid.dismissed) == len(ids):
        why_not = ""
    elif not why_not:
        why_not = "The model gave no valid verdict."
    return [Judged(now, watch.id, ids, valid, why_not)]


def _entitled(watch: Watch, ids: tuple[str, ...], verdict: Verdict) -> Verdict:
    grounds = instructions(watch, watch.task) if watch.task else ()
    said_to_keep = set(verdict.kept)
    kept = tuple(id for id in ids if id in said_to_keep)
    dismissible = set(ids) - said_to_keep
    dismissed = {}
    for dismissal in verdict.dismissed:
        if dismissal.finding in dismissible and dismissal.instruction in grounds:
            dismissed[dismissal.finding] = dismissal
    return Verdict(kept, tuple(dismissed.values()), done=verdict.done and bool(kept))
