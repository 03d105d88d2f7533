"""A statement beside a request, as in "PRD feels slow, check SM66". It is the request's reason.

Whatever in it could bear on the request is carried over, or else the sentence is not understood.
"""

import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from heartbeat.language import choosing, phrases
from heartbeat.language.asides import LATER
from heartbeat.language.marking import MARK, Slots, marked

_GAP = re.compile(r"(?:[,.:;?!]| -+) (?:(?:and )?so,? |therefore )?| so (?!that|far)", re.I)
_VERB = (
    r"is|are|am|was|were|has|have|had|will|cannot|can|did|does|do|got|gets?|go(?:es)?|went|says?"
    r"|(?:feel|seem|look|keep|start|run|fail|crash|dump|hang|report|complain)s?|always|just|still"
    r"|\w{3,}ed"
)
_A_STATEMENT = re.compile(
    rf"(?P<subject>(?:\S+ ){{1,6}}?)(?:{_VERB})\b.*|(?:just |\w{{2,}}ing )\S.*"
    r"|\S+(?: \S+)? (?:tonight|today|this weekend|tomorrow|done|over|ongoing)",
    re.I,
)
_A_SUBJECT = re.compile(
    rf"(?:i|we|the|our|my|it|this|that|there|some\w+|every\w+|\w+s|{MARK}\S+|(?-i:\S*[A-Z\d]\S+))\b"
    r"|\S+ (?:team |\w+s )?$",
    re.I,
)
# These would make it a condition, a wish or a request of its own.
_NO_REMARK = re.compile(
    r"^(?:what|which|who|why|how|any\w*|is|are|do|did|does|has|have|can|never|after|before|once"
    r"|as)\b"
    r"|\b(?:if|unless|when(?:ever)?|until|till|only|except|but|then|also|too(?! many| noisy)|either"
    r"|instead|want|need|should|must|prefer|care|interested|mean|ignore|matter|relevant|fine|normal"
    r"|expected|harmless|known|teams|slack|sms|channel|never ?mind|actually|wait|mistake)\b",
    re.I,
)
_GOES_ON = re.compile(r"(?:then|but|and|or|not|also|only|except)\b", re.I)
_DENIES = re.compile(r"\b(?:no|not|never|nobody|cannot|my mind)\b|n't\b", re.I)
_IT = re.compile(r"\b(?:it|them)\b", re.I)
_HARMLESS = {
    *(phrases.UNKNOWN, "thing", "state", "occurs", "and", "system", "during", "into", "looks"),
    *("said by_user", "polls", "watch", "only"),
}


class Remarked(NamedTuple):
    request: str  # with what it takes from the remark
    remark: str
    names_a_time: bool
    has_the_subject: bool  # as in "IDocs are noisy, mute for an hour"
    may_narrow: bool = False  # or take back: "watch dumps, test programs are not my concern"


def readings(sentence: str, systems: Collection[str]) -> Iterator[Remarked]:
    for gap in islice(_GAP.finditer(sentence), 3):  # each costs a parse
        first, second = sentence[: gap.start()], sentence[gap.end() :]
        for remark, request in ((first, second), (second, first)):
            is_last = remark is second
            if _GOES_ON.match(second) or (is_last and _DENIES.search(remark)):
                continue
            if found := _reading(remark, request, systems):
                yield found._replace(may_narrow=is_last or bool(_DENIES.search(remark)))


def _reading(remark: str, request: str, systems: Collection[str]) -> Remarked | None:
    text = marked(remark, systems) or ""
    statement = _A_STATEMENT.fullmatch(text)
    if not statement or _NO_REMARK.search(text):
        return None
    if statement["subject"] and not _A_SUBJECT.match(statement["subject"]):
        return None
    slots = phrases.read(re.sub(r"\b\w+ team\b", "", text).strip())
    named = choosing.names_of(slots)
    if slots.keys() - _HARMLESS - named.keys() - {"transport"} or "number" in slots:
        return None
    names = [*slots.get("transport", ()), *(name for some in named.values() for name in some)]
    names = [name for name in names if not (name.isalpha() and name.islower())]  # as "orders"
    request = _with_its_subject(request, (statement["subject"] or "").replace(MARK, ""), names)
    if any(name not in request for name in names):
        return None
    has_the_subject = "thing" in slots and MARK not in (marked(request, systems) or "")
    request = _with_its_system(request, slots, systems)
    names_a_time = "during" in slots or bool(LATER.search(text))
    return Remarked(request, remark, names_a_time, has_the_subject) if request else None


def _with_its_subject(request: str, subject: str, names: list[str]) -> str:
    """A pronoun stands for the remark's one name, or else for its subject."""
    is_a_person = re.match(r"(?:i|we|it|this|that|there)\b", subject, re.I)
    meant = subject.strip() if subject and not is_a_person else ""
    if len(names) == 1 and names[0] not in meant:
        meant = names[0]
    return _IT.sub(lambda _: meant, request, count=1) if meant else request


def _with_its_system(request: str, slots: Slots, systems: Collection[str]) -> str:
    """Nothing, if the remark names several."""
    named = list(dict.fromkeys(slots.get("system", ())))
    if not named or MARK in (marked(request, systems) or ""):
        return request
    return f"{request.rstrip('?.!')} on {named[0]}" if len(named) == 1 else ""
