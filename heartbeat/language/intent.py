"""Whether a sentence about a check asks for one look, or for a task."""

import re

from events.model.errors import Question
from heartbeat.language.choosing import (
    UNLABELLED,
    names_of,
)
from heartbeat.language.context import Context, NotUnderstood
from heartbeat.language.looks import look
from heartbeat.language.marking import Slots
from heartbeat.language.phrases import UNKNOWN
from heartbeat.language.request import Request
from heartbeat.language.systems import find_system
from heartbeat.language.watches import new_watch

# These would have SAP do something.
_A_COMMAND = re.compile(
    r"(?:run|cancel|abort|terminate|release|import|lock|open|start|stop|restart|end|finish"
    r"|complete|delay|hold|free|print|mail|update|make it|ignore|exclude|skip|leave out)"
    r" (?!errors?|fail|terminat|table|status|entr|locks|dia|btc|work ?pro|wps|requests?|queue"
    r"|records?|and |monitoring|watching|tracking)"
    r"|(?:clear|clean|block|transport \S+ (?:in)?to) ",
    re.I,
)
_A_COMMAND_LATER = re.compile(
    r"[,.;] (?:so |please )*(?:cancel|abort|terminate|release|import|lock|open|stop|restart|clear"
    r"|clean|end|finish|free|run|start) (?:it|them)\b|^(?:leave|keep) (?:the|client)\b",
    re.I,
)
_A_QUESTION = re.compile(
    r"(?:is|are|was|were|has|have|did|does|do|any\w*|will|when (?:does|will)) ", re.I
)
_DEFINITE = (
    r"\b(?:the|my|our|this|that) (?!next |last |past )(?:[\w*/-]+ ){0,3}(?=\w+\b(?! (?:me|us)\b))"
)
_APART = r"\b(?:to|into|except|but|without)(?: on| in| for)?(?: the)?"
_IF_IT_WAS = re.compile(r"\bif\b.*\b(?:already|yet|was|were|had|did(?! not|n't))\b", re.I)
_TELL_ABOUT = re.compile(
    r"(?:(?:i |we )?(?:want to |need to )?know|tell (?:me|us)) about (?!the )", re.I
)
_PAST = re.compile(r"\b(?:was|were|did|had|has|have|ran|got|(?<!is )(?<!gets )[a-z]+ed)\b", re.I)


def about_a_check(sentence: str, slots: Slots, context: Context) -> Request:
    if UNKNOWN in slots or _A_COMMAND.match(sentence) or _A_COMMAND_LATER.search(sentence):
        raise NotUnderstood
    is_a_question = bool(_A_QUESTION.match(sentence)) or next(iter(slots), "") in ("asks", "looks")
    verbs = [*slots.get("watch", ()), *slots.get("alert", ())]
    if len(verbs) == 1 and re.search(rf"{_DEFINITE}{re.escape(verbs[0])}\b", sentence, re.I):
        raise NotUnderstood  # "the dump alert" is one that is there, and asks for no new one
    users = [slot for slot in names_of(slots) if "user" in slot]
    if "said by_user" in slots and not users:
        raise NotUnderstood
    family = re.search(r"(?<!\S)([A-Z][A-Z0-9]+) jobs\b", sentence)
    if family and any(family[1] in slots.get(slot, ()) for slot in UNLABELLED):
        raise Question(f'Do you mean "{family[1]}* jobs", or "job {family[1]}"?')
    if _TELL_ABOUT.match(sentence) and _is_open(slots):
        raise Question('Now, or from now on? Begin with "show me" or "watch".')
    if "watch" not in slots and _is_about_the_past(sentence, slots):
        return look(sentence, slots, context)
    is_repeated = "tell" in slots and bool(slots.keys() & {"every", "clock"})
    if (is_a_question and not is_repeated and "alert" not in slots) or not _is_a_watch(slots):
        if slots.keys() & {"watch", "alert", "must"} or re.match("remind", sentence, re.I):
            raise NotUnderstood
        return look(sentence, slots, context)
    named = {find_system(word, context.systems): word for word in slots.get("system", ())}
    systems = list(context.systems if "everywhere" in slots else named.values())
    each = [slots | {"system": [system]} for system in systems] if len(systems) > 1 else [slots]
    task, *twins = (new_watch(sentence, some, context) for some in each)
    is_no_list = any(
        re.search(rf"{_APART} {re.escape(word)}\b", sentence, re.I) for word in named.values()
    )
    if twins and (is_no_list or "transport" in slots or ("everywhere" in slots and named)):
        raise NotUnderstood  # "from DEV to PRD", "everywhere except DEV"
    return Request(action="add_task", task=task, twins=tuple(twins))


def _is_about_the_past(sentence: str, slots: Slots) -> bool:
    """As in "tell me if ZBILLING failed today"."""
    if not slots.keys() & {"tell", "alert"} or "when" not in slots:
        return False
    if _IF_IT_WAS.search(sentence) and "by" not in slots:
        return "alert" not in slots
    has_a_period = bool(slots.keys() & {"during", "since"})
    return slots["when"] == ["whether"] or (has_a_period and bool(_PAST.search(sentence)))


def _is_open(slots: Slots) -> bool:
    """No word tells a look from a watch."""
    return not (_is_a_watch(slots) or slots.keys() & {"during", "since", "within"})


def _is_a_watch(slots: Slots) -> bool:
    if slots.keys() & {"watch", "alert", "must"}:
        return True
    if "polls" in slots and "tell" not in slots:  # a threshold is of no use to one look
        return bool(slots.keys() & {"every", "clock", "over", "least"})
    return "tell" in slots and bool(slots.keys() & {"when", "every", "clock"})
