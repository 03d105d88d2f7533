"""What to say of a sentence that is not understood: which words, and what comes nearest."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from difflib import SequenceMatcher, get_close_matches
from pathlib import Path

from events.model.errors import BadInput
from events.model.text import one_line
from heartbeat.language import choosing, lexicon, phrases
from heartbeat.language.context import NotUnderstood
from heartbeat.language.marking import Slots, marked

EXAMPLES = (
    "Any dumps today in DEV?",
    "Show me the failed jobs on PRD",
    "What's broken?",
    "Monitor DEV for new dumps",
    "Alert me if job ZBACKUP has not finished by 6am on PRD",
    "Tell me when transport DEVK900001 is released",
    "Remind me tomorrow at 10am to check the batch job",
    "Remind me every Monday at 9am to check the backups",
    "Silence PRD for 2 hours because of the upgrade",
    "Acknowledge the dump alert on PRD",
    "Close everything on DEV",
    "Stop alerting me about ZDEMO dumps on DEV",
    "Remove the dump task on DEV",
    "Set the cooldown on the dump task to 45 minutes",
    "Why did the dump task not alert yesterday at 14:00?",
    "Pause for 1 hour",
    "List my tasks",
)
NAMED = 6  # words
_TURNS_IT_ROUND = {"not", "no", "never", "unless", "less", "fewer", "under", "below"}


def hint(sentence: str, systems: Collection[str], is_understood: Callable[[str], bool]) -> str:
    slots = phrases.read(marked(sentence, systems) or "")
    unknown = list(dict.fromkeys(slots.get(phrases.UNKNOWN, ())))
    if not choosing.named_checks(slots):  # then it may be one of the grammar's
        grammar = Path(__file__).with_name("sentences.lark").read_text(encoding="utf-8")
        known = set(re.findall("[a-z]+", f"{grammar} {' '.join(EXAMPLES)}".lower()))
        unknown = [word for word in unknown if word.lower() not in known] or unknown
    words = ", ".join(f'"{one_line(word, 40)}"' for word in unknown[:NAMED])
    lead = f"I did not understand {words}." if words else "I know those words, but not together."
    for candidate in _mended(sentence, unknown):
        if is_understood(candidate):
            return f'{lead} Do you mean "{candidate}"?'
    return f"{lead} {_commands(slots) or _example(sentence)}"


def _mended(sentence: str, unknown: list[str]) -> list[str]:
    """With the unknown words respelt, then without them, and then its last clause alone."""
    last = re.split(r"[,.:;] | - ", sentence)[1:][-1:]
    if not unknown or _TURNS_IT_ROUND.intersection(map(str.lower, unknown)):
        return last
    about = " ".join(check.description for check in lexicon.spoken_checks())
    spellings = set(re.findall("[a-z]{3,}", f"{about} {' '.join(EXAMPLES)} watch notify".lower()))
    respelt = without = sentence
    if name := re.search(rf"\b(?:from|for|of|by) ({re.escape(unknown[0])})(?!\w)", sentence):
        return [sentence[: name.start(1)] + name[1].upper() + sentence[name.end(1) :]]
    for word in unknown:
        alone = rf"(?<![\w']){re.escape(word)}(?!\w)"
        near = get_close_matches(word.lower(), spellings, 1, 0.74)
        respelt = re.sub(alone, "".join(near), respelt)
        without = re.sub(alone, "", without)
    return [" ".join(text.split()) for text in dict.fromkeys([respelt, *last, without])]


def _commands(slots: Slots) -> str:
    with suppress(NotUnderstood, BadInput):
        type = choosing.choose(slots, choosing.states(slots)).type
        return (
            f"To look now: heartbeat look {type}. To watch: heartbeat add --check {type}."
            f" For its filters: heartbeat checks {type}"
        )
    return ""


def _example(sentence: str) -> str:
    def likeness(example: str) -> float:
        return SequenceMatcher(None, sentence.lower(), example.lower()).ratio()

    return f'The nearest that I know is "{max(EXAMPLES, key=likeness)}".'
