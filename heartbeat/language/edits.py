"""A change to a task that is there, in phrases of any order: "cooldown 1h on the SM58 watch"."""

import re
from functools import cache

from events.model.task import Document
from heartbeat.language import choosing, lexicon, phrases
from heartbeat.language.amounts import LENGTH
from heartbeat.language.context import Context, NotUnderstood
from heartbeat.language.filling import filters_of
from heartbeat.language.marking import Slots, marked
from heartbeat.language.request import Request
from heartbeat.language.selecting import selector
from heartbeat.language.systems import find_system
from heartbeat.language.watches import times, tuning
from heartbeat.sap.requests import REQUEST

_VERB = re.compile(
    r"^(?:change|set|update(?= (?:the|my) )|make|raise|increase|lower|reduce|bump|switch|give"
    r"|run|only (?:run|check|poll)|check(?=.* instead$)|limit|restrict|put|move|adjust|slow"
    r"|speed up) (?!up |an? )",
    re.I,
)
_OF_ONE_THAT_RUNS = re.compile(
    r"(?:^only (?:check|poll)\b.*\b(?:every|hourly|daily|once)\b.*|^check .* instead)(?P<noun>)$",
    re.I,
)
_BY_OR_TO = re.compile("raise|increase|lower|reduce|bump|move", re.I)
_A_QUESTION = re.compile(r"(?:is|are|was|were|do|does|did|has|have|will|should)\b", re.I)
_CREATES = re.compile(r"\b(?:new(?! dump)|add|create|set ?up|an?|another|start)\b", re.I)
_POINTS = re.compile(r"\b(?:the|my|our|cool[- ]?down|interval|ignore|exclude|skip)\b", re.I)
_RESPELT = (
    (r"\b(?:check )?(?:interval|frequency)(?: (?:to|of))?(?: every)?(?= \d)", "every"),
    (r"\b(?:(?:to|should|can) )(?:only )?(?:run|check|poll)\b|\bshould(?= (?:ignore|skip))", ""),
    (rf" (?:limit|age|threshold) to (?={LENGTH})", " over "),
    (rf"(\blong.*)(?<!down) to (?={LENGTH})", r"\1 over "),
    (
        r"\binstead$|\bfrom now on\b|\bso that it (?:runs|checks)\b|\bruns?(?= every| once"
        r"| hourly| daily)|\bdown(?= to every)",
        "",
    ),
    (r"\bat most one(?: alert)?\b", "at most once"),
)
_OF_WHICH_TASK = {"thing", "state", "system", "transport", "name", "for", "and", "only"}
_OF_A_CHANGE = {
    *("priority", "cooldown", "every", "over", "least", "percent", "older", "by", "team"),
    *("days", "clock", "hours", "except", "said except"),
}


@cache
def _a_task() -> re.Pattern[str]:
    """As a noun, after what it watches."""
    words = [*map(lexicon.nouns_of, lexicon.spoken_checks()), *lexicon.STATES.values(), REQUEST]
    return re.compile(
        rf"(?:(?<![\w-])(?:{lexicon.any_of(words)})|\bthe|\bmy)"
        r"(?P<noun> (?:watch|task|monitor(?:ing)?|check|alerts?(?=.*cool ?down)))\b",
        re.I,
    )


def edit(sentence: str, context: Context) -> Request | None:
    """None if it does not speak of a task that is there."""
    found = _a_task().search(sentence) or _OF_ONE_THAT_RUNS.search(sentence)
    if not found or _CREATES.search(sentence[: found.start("noun")]):
        return None
    has_a_verb = bool(_VERB.match(sentence))
    if not (has_a_verb or (_POINTS.search(sentence) and found["noun"].lower() != " check")):
        return None
    if _A_QUESTION.match(sentence) or (_BY_OR_TO.match(sentence) and " to " not in sentence):
        raise NotUnderstood
    before, after = sentence[: found.start("noun")], sentence[found.end() :]
    text = _VERB.sub("", marked(before + after, context.systems) or "?")
    for pattern, plain in _RESPELT:
        text = re.sub(pattern, plain, text, flags=re.I)
    slots = phrases.read(" ".join(text.split()))
    others = [slot for slot in slots.keys() - _OF_WHICH_TASK - _OF_A_CHANGE if "except" not in slot]
    if others or any(name not in before for name in slots.get("name", ())):
        raise NotUnderstood
    return _request(slots, context)


def _request(slots: Slots, context: Context) -> Request:
    word = choosing.one(slots, "system")
    system = find_system(word, context.systems) if word else None
    which = {slot: said for slot, said in slots.items() if slot in _OF_WHICH_TASK}
    select = selector(which | {"words": which.get("for", [])}, system)
    if not (select and "thing" in slots):
        raise NotUnderstood
    check = choosing.choose(slots | {"name": [""]}, choosing.states(slots))
    change = {slot: said for slot, said in slots.items() if slot not in which}
    filters = filters_of(check, change, span="", within=False)
    changes: Document = tuning(change) | times(change, system, context)
    if "moreThan" in filters:
        del changes["alertThreshold"]
    excluded = filters.pop("exclude", None)
    if excluded and changes.keys() & {"activeHours", "schedule"}:
        raise NotUnderstood  # "skip ZTMP* on weekends"
    if filters:
        changes["check"] = filters
    if not (changes or excluded):
        raise NotUnderstood
    params = {"exclude": excluded} if excluded else None
    return Request(action="update_task", select=select, task=changes, params=params)
