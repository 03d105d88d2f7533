"""What a sentence is read against, and the values that depend on it."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from events.model.errors import BadInput, Question
from events.model.times import DAY, LONGEST, show_duration
from heartbeat.language.amounts import length
from heartbeat.language.when import end_time, future_time, past_time


class NotUnderstood(Exception):
    """The words fit the grammar, but acting on them would drop or twist a part."""


@dataclass(frozen=True)
class Context:
    now: float
    systems: Collection[str]
    zone: Callable[[str | None], str]

    def ahead(self, text: str, system: str | None) -> float:
        return _asking(lambda: future_time(text, self.now, lambda: self.zone(system)))

    def end(self, text: str, start: float, system: str | None) -> float:
        return _asking(lambda: end_time(text, start, self.now, lambda: self.zone(system)))

    def back(self, text: str, system: str | None, *, end: bool = False) -> float:
        return _asking(lambda: past_time(text, self.now, lambda: self.zone(system), end=end))


def _asking(resolve: Callable[[], float]) -> float:
    try:
        return resolve()
    except Question:
        raise
    except BadInput as error:  # the rest of the sentence was understood
        raise Question(str(error)) from None


def seconds(text: str) -> float:
    """The seconds in a length of time, or in a lone unit, as in "every hour"."""
    words = {"hourly": "hour", "daily": "day"}.get(text.lower(), text.lower())
    months, days, rest = length(words) if any(length(words)) else length(f"a {words}")
    if months:
        raise Question("Months differ in length. How many days?")
    return days * DAY + rest


def duration_text(text: str) -> str:
    """A length of time as settings spell it, such as "1h30m"."""
    if not 1 <= (total := round(seconds(text))) <= LONGEST:
        raise Question(f'"{text}" is not from a second to ten years. How long do you mean?')
    days, rest = divmod(total, 86400)
    parts = (days * 86400, rest - rest % 60, rest % 60)
    return "".join(show_duration(part) for part in parts if part).replace(" ", "")
