"""Reminders. Their text is free, so the work is to tell it from the time that is meant."""

import re

from events.model.errors import BadInput, Question
from events.model.schedule_words import as_schedule
from events.model.task import Document
from events.model.times import iso
from heartbeat.language.amounts import LENGTH, NUMBER, UNIT
from heartbeat.language.context import Context, NotUnderstood, duration_text
from heartbeat.language.systems import matching
from heartbeat.language.timewords import CLOCK_ONLY, TIME, WEEKDAY, read_time
from heartbeat.sap.requests import REQUEST

_ASK = (
    r"(?:remind(?: me| us)?(?: please)?|(?:ping|nudge|poke) me|give me a (?:nudge|ping)"
    r"|(?:do not|don't) let me forget"
    r"|(?:(?:set(?: up)?|add|create|schedule|make|(?:send|give|set) me|i need) )?(?:an? )?"
    r"(?:new )?reminder|be reminded|(?P<alert>(?:alert|notify|tell|message) me))"
)
_VAGUE = r"later(?: on| today)?|soon|some ?time|in a (?:bit|while|moment)"
_FRAME = re.compile(
    rf"(?:(?P<before>{TIME}),? (?:please )?)?{_ASK}(?: please)?"
    rf"(?:[,:]? (?:for )?(?P<after>{TIME}|{_VAGUE}))?"
    r"(?:,? (?P<link>to|about|of|that|regarding|re:?|saying|for|(?=not to ))|:| -)"
    r" ?(?<= )(?P<text>.+)",
    re.I,
)
# With no word between the time and the text, which then must not go on with the time.
_A_TEXT = (
    r"(?!(?:\d|(?:when|if|once|after|before|until|and|or|but|not|at|on|in|by|for|from|to|again"
    r"|too|every|each|next|last|this|sharp|around|about|instead|earlier|later|only|week|ish|time"
    r"|[ap]m) ))"
    r"(?!(?:\S+ ){1,4}(?:to|about|that) )(?P<text>\S+ .+|[a-z]+\d+)"
)
_TERSE = re.compile(
    rf"(?:remind(?: me| us)?|reminder)[,:]? (?:for )?(?P<after>(?>{TIME}|{LENGTH})),? {_A_TEXT}"
    "(?P<before>)(?P<link>)(?P<alert>)",
    re.I,
)
_LAST = re.compile(rf",? (?:for )?(?P<time>{TIME})$", re.I)
_ANYWHERE = re.compile(rf"(?<![^ ])(?:{TIME})", re.I)
_REPEATS = re.compile(
    rf"\b(?:every|each) (?:other |{NUMBER} ?)?(?:{UNIT}|[hm]|{WEEKDAY}|morning|afternoon|evening"
    rf"|night|weekday|weekend|work(?:ing)? ?day|year|quarter)\b|\b(?:on )?{WEEKDAY}s\b|\bweekdays\b"
    r"|\b(?:hourly|daily|nightly|weekly|monthly|repeat\w*)(?: at\b|$)|\band (?:then )?again\b",
    re.I,
)
# A condition on the reminder, or a second request after it. "Check if" is neither.
_MORE = re.compile(
    r"(?<!check )(?<!see )(?<!ask )(?<!verify )\b(?:if|unless|provided|as long as)\b"
    r"|(?:\band|\bthen|\balso|[,;.]) (?:please )?(?:monitor|watch|silence|mute|pause"
    r"|(?:remind|alert|notify|tell|ping|show) me|(?:stop|start|remove|cancel) (?:the )?"
    r"(?:heartbeat|watching|monitoring|task|reminder))\b"
    r"|\b(?:never ?mind|scratch that|actually|no,? wait|i mean|make (?:that|it)|or rather)\b"
    rf"|(?:\band|\bthen|[,;.]) {TIME} (?:to|about|that)\b",
    re.I,
)
# After these, a closing time may belong to the text: "the job that starts at 5pm".
_CLAUSE = re.compile(
    r"\b(?:that|which|who|when|whether|if|why|because|before|after|is|are|was|were|will|due"
    r"|starts|runs|ran|ends|begins|expires|scheduled|planned|(?:re)?schedule|move|postpone|book)\b"
    r"|\b(?:for|from|to|by|of|until|till|since|than|and|or|the|around|about|not|every|last)$",
    re.I,
)
_MAYBE = {"month", "part", "now"}  # alone, these are seldom times: "call May", "the morning checks"
_HOW_OFTEN = 'How often? Put that first, as in "Remind me every Monday at 9am to …".'
_RECURS = (
    r"(?:every|each|hourly|daily|nightly|weekly|monthly"
    rf"|(?:on )?(?:{WEEKDAY}s|weekdays|weekends)|at \S+(?: [ap]m)? (?:every|each|daily|on weekdays)"
    r"|on the \w+(?: \w+){0,2} of (?:every|each|the (?:month|quarter|year))"
    r"|on the \d+(?:st|nd|rd|th) and)\b"
)
_REPEATING = (
    re.compile(
        rf"{_ASK},? (?:for )?(?P<when>{_RECURS}.*?)(?:,? (?:to|about|that|for(?= the))|:)"
        r" (?P<text>.+)",
        re.I,
    ),
    re.compile(rf"(?P<when>{_RECURS}.*?),? {_ASK} (?:to|about|that) (?P<text>.+)", re.I),
    re.compile(
        rf"(?:(?:set(?: up)?|add|create) an? )?(?:daily|weekly"
        rf"|recurring) reminder,? (?:for )?(?P<when>(?:{_RECURS}"
        rf"|(?:on )?{WEEKDAY}|(?<!weekly reminder )at)"
        r".*? (?:\d\d?:\d\d|\d\d? ?[ap]m))[,:]?(?: to)? (?P<text>.+)(?P<alert>)",
        re.I,
    ),
    re.compile(
        r"(?:set(?: up)?|add|create) an? (?P<when>daily reminder (?:for|at) .+?) to (?P<text>.+)"
        "(?P<alert>)",
        re.I,
    ),
    re.compile(rf"(?P<when>{_RECURS}.*?),? {_ASK}:? {_A_TEXT}", re.I),
    re.compile(rf"{_ASK} (?P<when>{_RECURS}.*? \d\d?(?::\d\d| ?[ap]m)),? {_A_TEXT}", re.I),
    re.compile(
        rf"(?P<when>daily reminder (?:at )?\d\d?(?::\d\d| ?[ap]m))[,:]? {_A_TEXT}(?P<alert>)", re.I
    ),
    re.compile(rf"{_ASK} to (?P<text>.+?),? (?P<when>{_RECURS}.*)", re.I),
)
_OF_A_MONTH = re.compile(
    rf"{_ASK} on the [\w ]{{1,30}}? of (?:every|each|the) (?:month|quarter)", re.I
)
_CLOCK = {"hour", "named", "ahead", "now"}


def new_reminder(sentence: str, context: Context) -> Document | None:
    """None if the sentence is not framed as a reminder."""
    frame = _FRAME.fullmatch(sentence) or _TERSE.fullmatch(sentence)
    if not (frame and (frame["before"] or frame["after"])) or _OF_A_MONTH.search(sentence):
        repeating = _repeating(sentence, context)
        if repeating or not frame:
            return repeating
    text, link = frame["text"], (frame["link"] or "").lower()
    said = " ".join(filter(None, (frame["before"], frame["after"])))
    if frame["alert"] and not (said and link == "to"):  # "alert me about dumps" is a watch
        return None
    if _MORE.search(text):
        raise NotUnderstood
    if _REPEATS.search(text):
        raise Question(_HOW_OFTEN)
    if re.fullmatch(_VAGUE, said, re.I):
        said = ""
    if re.fullmatch(LENGTH, said, re.I):
        said = f"in {said}"
    said, text = _split(said, text, link)
    system = _system(text, context)
    return _reminder(text, system) | {"startAt": iso(context.ahead(said, system))}


def _reminder(text: str, system: str | None) -> Document:
    text = text.strip('" ')
    return {
        "description": text[:1].upper() + text[1:],
        "category": "reminder",
        **({"connectionId": system} if system else {}),
        "reminderOnly": True,
    }


def _repeating(sentence: str, context: Context) -> Document | None:
    found = next(filter(None, (frame.fullmatch(sentence) for frame in _REPEATING)), None)
    if not found or found["alert"]:  # "alert me every hour about dumps" is a watch
        return None
    text, when = found["text"], re.sub(" reminder(?: for| at)?", " at", found["when"])
    timing = _timing(when)
    if timing is None:
        return None
    if _MORE.search(text):
        raise NotUnderstood
    is_last = found.start("when") > found.start("text")
    if _REPEATS.search(text) or (is_last and (_CLAUSE.search(text) or _names_a_time(text))):
        raise Question(_HOW_OFTEN)
    system = _system(text, context)
    if "schedule" in timing and not as_schedule(when).zone:
        context.zone(system)  # which asks SAP, or the user
    return _reminder(text, system) | timing


def _timing(when: str) -> Document | None:
    interval = re.fullmatch(rf"(?:every|each) ({LENGTH}|hour|minute)|(hourly)", when, re.I)
    if interval:
        return {"every": duration_text(interval[1] or interval[2])}
    try:
        as_schedule(when)
    except Question:
        raise
    except BadInput:
        return None
    return {"schedule": when}


def _split(said: str, text: str, link: str) -> tuple[str, str]:
    """The reminder's time and its text. A time that stands before the text comes first."""
    front = (read_time(said) or {}).keys()
    last = _LAST.search(text)
    back = (read_time(last["time"]) or {}).keys() if last else set()
    if back <= _MAYBE:
        last = None
    lacks_day = last and front <= CLOCK_ONLY and not back & _CLOCK
    if (front & _CLOCK and not lacks_day) or (said and not last):
        return said, text
    if not last:
        raise Question('When should I remind you? Say, for example, "in 2 hours".')
    rest = text[: last.start()]
    ours = link != "that" and not (said and link != "to") and " for " not in last[0].lower()
    if front & _CLOCK or not ours or _CLAUSE.search(rest) or _names_a_time(rest):
        raise Question(f'Is "{last["time"]}" when to remind you? Put the whole time first.')
    return f"{said} {last['time']}".strip(), rest


def _names_a_time(text: str) -> bool:
    found = (read_time(time) or {} for time in _ANYWHERE.findall(text))
    return any(said.keys() - _MAYBE for said in found)


def _system(text: str, context: Context) -> str | None:
    """The one system that the text clearly names, for its zone. "The dev team" names none."""
    found: set[str] = set()
    for word in re.findall(r"\w[\w-]*", text):
        if re.fullmatch(REQUEST, word.lower()):
            found.update(matching(word[:-7], context.systems))
        elif word.isupper() or word.lower() in context.systems:
            found.update(matching(word, context.systems))
    return found.pop() if len(found) == 1 else None
