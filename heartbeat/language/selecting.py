"""Which of the tasks that are there a sentence points at."""

from heartbeat.language import choosing
from heartbeat.language.choosing import one
from heartbeat.language.context import NotUnderstood
from heartbeat.language.marking import Slots
from heartbeat.language.request import Selector


def selector(slots: Slots, system: str | None) -> Selector | None:
    """None if the sentence names no task, or only a system."""
    if "job_word" in slots:
        slots = slots | {"thing": [*slots.get("thing", ()), "job"]}
    thing = slots.keys() & {"thing", "transport"}
    state = choosing.states(slots)
    if task_id := one(slots, "task_id"):
        return Selector(id=task_id)
    named = ("words", "name", "called", "caps", "user", "program", "error")
    words = tuple(
        word for slot in named for text in slots.get(slot, ()) for word in text.lower().split()
    )
    transport = one(slots, "transport")
    if slots.keys() & {"reminders", "reminders_about"}:
        if thing or state:
            raise NotUnderstood
        return Selector(category="reminder", connection_id=system, words=words)
    if not (thing or state or words):
        return None
    check = choosing.choose(slots | {"name": [""]}, state) if thing or state else None
    kind = check.category if check else None
    return Selector(
        category=kind,
        connection_id=system,
        check_type=check.type if check and (state or kind in ("custom", "performance")) else None,
        transport=transport and transport.upper(),
        words=words,
    )
