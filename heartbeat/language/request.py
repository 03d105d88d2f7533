"""What a sentence asks for."""

import re
from collections.abc import Iterable

from msgspec import Struct

from events.model.errors import Question, suggest
from events.model.task import Document
from events.model.text import one_line

_OFFERED = 10


class Selector(Struct, frozen=True, kw_only=True, omit_defaults=True, rename="camel"):
    """Existing tasks, as a person points at them. Every field that is set must fit."""

    id: str | None = None
    category: str | None = None
    connection_id: str | None = None
    check_type: str | None = None
    transport: str | None = None
    words: tuple[str, ...] = ()  # lower case

    def matching(self, tasks: Iterable[Document]) -> list[Document]:
        return [task for task in tasks if self._fits(task)]

    def pick(self, tasks: Iterable[Document]) -> Document:
        """The one task that is meant, or a `Question`."""
        tasks = list(tasks)
        found = self.matching(tasks)
        found = [task for task in found if task.get("id") == self.id] or found
        if len(found) == 1:
            return found[0]
        if not found:
            hint = suggest(self.id, [str(task.get("id")) for task in tasks]) if self.id else ""
            raise Question(f"No task fits that.{hint or ' Which one do you mean, by its id?'}")
        names = [f"{t.get('id')} ({one_line(str(t.get('description', '')), 60)})" for t in found]
        more = f", or one of {len(found) - _OFFERED} more" if len(found) > _OFFERED else ""
        raise Question(f"Which task do you mean: {', '.join(names[:_OFFERED])}{more}?")

    def _fits(self, task: Document) -> bool:
        if self.id:
            return str(task.get("id")).lower() == self.id.lower()
        check = task["check"] if isinstance(task.get("check"), dict) else {}
        kind = task.get("checkType") or check.get("type")
        category = "reminder" if task.get("reminderOnly") else task.get("category")
        about = [task.get(key, "") for key in ("id", "description", "sampleQuery")]
        text = " ".join(map(str, [*about, *check.values()])).lower()
        words = set(re.findall(r"\w+", text))
        if self.check_type and not _same_check(self.check_type, kind, category, words):
            return False
        typed = self.category is not None and category is None and self.category in str(kind)
        return (
            (self.category in (None, category) or typed)
            and self.connection_id in (None, str(task.get("connectionId")).lower())
            and (self.transport or "").lower() in text
            and all(words.issuperset(re.findall(r"\w+", word)) for word in self.words)
        )


def _same_check(wanted: str, kind: object, category: object, words: set[str]) -> bool:
    """A task with no typed check has to say in its own words that it is of that type."""
    if kind == wanted or category == "reminder":
        return kind == wanted
    stems = [part[:4] for part in wanted.split("-")]
    return all(any(word.startswith(stem) for word in words) for stem in stems)


class Request(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """An action and what it needs. Times are seconds since the epoch."""

    action: str
    task: Document | None = None  # add_task: all of it but the id; update_task: what changes
    twins: tuple[Document, ...] = ()  # add_task: the same for further systems
    # Set for remove_task, update_task, enable_task, disable_task and why.
    # It may narrow list_tasks, trigger, silence and history.
    select: Selector | None = None
    systems: tuple[str, ...] = ()  # may narrow status, resume, trigger, silence and history
    settings: Document | None = None  # configure; `enabled: True` also starts the service
    since: float | None = None  # history
    until: float | None = None  # history, and the end of a silence
    at: float | None = None  # why; None is now
    reason: str | None = None  # silence
    params: Document | None = None  # any others of its operation
