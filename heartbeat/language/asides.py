"""What stands beside a request: courtesies, a remark, a reason, a note."""

import re

from events.model.text import plain
from heartbeat.language.amounts import LENGTH
from heartbeat.language.context import NotUnderstood
from heartbeat.language.timewords import TIME, WEEKDAY

_TYPOGRAPHY = str.maketrans(
    "\u2018\u2019\u201c\u201d\u201e\u00ab\u00bb\u2010\u2011\u2013\u2014", '\'\'"""""----'
)
_OPENING = re.compile(
    r"^(?:(?:hey|hi|hello|ok|okay|alright|so|quick question|quickly"
    r"|(?:good )?morning(?=[,!])|(?:quick|short|one) (?:one|question|thing)|question(?=[,:])|btw"
    r"|sorry(?: to bother you)?|fyi|just (?:curious|in case|to be (?:sure|safe))|one more thing"
    r"|before i (?:go|leave)|dear heartbeat|yo|is it possible to|(?:could|can) (?:we|someone)"
    r"|please|pls|plz|kindly|just|go ahead and|let's|copilot"
    r"|heartbeat(?=[,:])|(?:would|do) you mind|(?:can|could|would|will) (?:you|u)|(?:can|could"
    r"|may) i have|(?:can|could|may) i(?= see| get)"
    r"|i(?: want| need| would like|'d like)(?: you)? to)[,:!]? )+",
    re.I,
)
_THANKS = "(?:many )?thanks(?: a lot)?|thank you(?: very much)?|cheers|ty|thx"
_CLOSING = re.compile(
    rf"(?:[ ,.!?]+(?:please|pls|plz|(?:{_THANKS})(?: in advance)?|for me))*[ .!?]*$", re.I
)
_WORKS = (
    "(?:maintenance|upgrade|patch(?:ing)?|refresh|downtime|restart|reboot|copy|migration|window"
    "|update|tests?|testing|outage|cutover|changes?|backup|import|deployment|go-live|works?|load"
    "|switch|move)"
)
_SILENCE = re.compile(
    r"((?:.* )?(?:silence|mute|snooze|suppress|quiet|no alerts|^pause) .+?)"
    r"(?:,? (?:because(?: of)?|due to|reason:?"
    rf"|(?:for|during)(?= (?:the |an? )?(?:\w+ ){{0,2}}{_WORKS}$))"
    rf"|,(?= (?:we|i|they|it)\b| (?:\w+ ){{0,2}}{_WORKS}\b))"
    rf" (.+?)(,? for {LENGTH}|,? until {TIME})?",
    re.I,
)
_REASON_FIRST = re.compile(r"((?:we|i|they)\b[^,]+), (?:so )?((?:silence|mute|snooze) .+)", re.I)
# In a reason, these would add to the request itself.
_NOT_A_REASON = re.compile(
    r"\b(?:but|except|unless|only|if|start\w*|from|until|and|then|too|also|yet|my mind|tonight"
    r"|tomorrow)\b",
    re.I,
)
# With these, it may be meant for another time than now.
LATER = re.compile(
    rf"\b(?:will|going to|about to|later|after|soon|next|weekend|easter|christmas|holidays?"
    rf"|{WEEKDAY}|\d\d?(?::\d\d| ?[ap]m))\b",
    re.I,
)
_NOT_A_NOTE = re.compile(
    r"^(?:no|not|wait|actually|later|after|when|once|in|at|for|or)\b|never ?mind"
    r"|\b(?:ack|close|silence|mute|snooze|remind|watch|remove|disable|pause|show)\b"
    r"|\b(?=[a-z]*\d)(?-i:[a-z]\w{3,7})\b",  # a further id
    re.I,
)
_NOTED = re.compile(r"(.+?)(?:[,.:;]| -|,? (?:with (?:the |a )?)?(?:note|comment):?) (.+)", re.I)


def bare(text: str) -> str:
    """Without quotation marks and courtesies."""
    sentence = plain(" ".join(text.translate(_TYPOGRAPHY).split()))
    sentence = re.sub(r"""^(["'])(.*)\1[.!?]?$""", r"\2", sentence)
    return _CLOSING.sub("", _OPENING.sub("", sentence))


def reason_of(sentence: str) -> tuple[str, str | None]:
    """A silence or a pause, and why."""
    reason = None
    if explained := _SILENCE.fullmatch(sentence):
        sentence, reason = explained[1] + (explained[3] or ""), explained[2]
    elif led := _REASON_FIRST.fullmatch(sentence):
        reason, sentence = led[1], led[2]
    if reason and (_NOT_A_REASON.search(reason) or LATER.search(reason)):
        raise NotUnderstood
    return sentence, reason


def note_of(sentence: str) -> tuple[str, str] | None:
    """As in "close k3x9, the job was run again"."""
    noted = _NOTED.fullmatch(sentence)
    if not noted or _NOT_A_NOTE.search(noted[2]) or _NOT_A_REASON.search(noted[2]):
        return None
    return noted[1], noted[2]
