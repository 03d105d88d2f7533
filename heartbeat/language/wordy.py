"""Roundabout ways to say a thing, each with the plain way that the grammar knows."""

import re
from functools import cache

from heartbeat.language.amounts import LENGTH, UNIT

_ALERTS = "alerts|notifications|messages|pages"
_PLAINER = {
    r"^(?:and )?(?:you (?:can|may|could)|it is enough (?:if|to))\b": "",
    r"(?<=.)\b(?:can|could|would|will) you\b": "",
    r"\b(?:kindly|itself|anymore|any longer|any more$|(?:is|are) (?:enough|sufficient))\b": "",
    r"\b(?:with (?:the )?id|by the way|for me$|for us$)\b": "",
    r"\b(?:the )?(?:whole|entire|complete) (?=monitoring|heartbeat|service)": "the ",
    r"\b(?:at (?:this|the) (?:moment|time|point)|for the (?:moment|time being)|atm|rn)\b": "now",
    r"\b(?:until|till|til) (?:i (?:say so|tell you)|further notice|i (?:resume|come back"
    r"|am back))\b": "",
    r"\b(?:for )?(?:the )?rest of (?:the day|today)\b": "until midnight",
    r"\b(?:(?:in|for) the (?:case|event)(?: that)?|in case of)\b": "if",
    r"\b(?:explain|tell) (?:to )?me(?= why)": "explain",
    r"\bsince (?=more than|over|longer than)": "for ",
    rf"\b(running|waiting|stuck|hanging|blocked|held) since (?={LENGTH})": r"\1 for ",
    rf"\b(\d+) ?\+ ?({UNIT}|[hmd])\b": r"over \1 \2",
    rf"\b(\d+ ?(?:{UNIT}|[hmd]))\+": r"over \1",
    r"\brc ?(8|12)\+?(?!\w)": "rc 8",
    r"\b(?:observe|supervise|keep (?:on )?(?:checking|looking at))\b": "watch",
    r"\b(?:treat|mark|consider|classify|rate) (?:it|them|this|that|these) as(?= \w+(?: prio\w*)?$)"
    r"(?! (?:ack|closed|resolved|done|fixed))": "as",
    rf"^do not (?:send|give|raise)(?: me| us)?(?: any)? (?:{_ALERTS})\b": "no alerts",
    r"\b(?:should|must|shall) (?:not|no longer) (?:report|include|alert (?:on|about|for))\b": (
        "should ignore"
    ),
    r"^add (.+) to (?:the )?(?:exclusions?|(?:exclude|exclusion|ignore) list) (?:of|for|on|in)": (
        r"exclude \1 from"
    ),
    r"\b(?:send|sending|transmission) (?=errors|failures)": "",
    r"\breleased (?=jobs)": "",
    r"\b(?:technical|service|interface|batch) (?=user \S)": "",
    r"\bsystem users?(?: type B)?\b": "users of type B",
    r"\b(?:go(?:es|ing)?|gone|went|runs?|running) (?=in(?:to)? errors?\b)": "",
    r"\b(?:at|on) (?:its|their|the) (?:planned|scheduled) (?:start )?time\b": "on time",
    r"\b(finished|done|completed?) (?:until|till) (?=\d)": r"\1 by ",
    r"\b(?:has|had) no (?:(?:good|successful|finished) )?runs?\b": "has not run",
    r"\b(dialog|background|batch|update) (?=process(?:es)?\b)": r"\1 work ",
    r"\bno (?:(?:good|successful|finished) )?(\S+) runs? (?=in|for|within)": r"\1 has not run ",
    r"\bfrom (?=\w+day to \w+day\b)": "",
    r"\bback (?=up\b(?: yet| again| now|$))": "",
    r"^\w+ (?:wants|needs) (?=an? alert)": "i want ",
    r"^(show|list)( me)? (yesterday|today|this week|last week) (incidents|alerts)\b": (
        r"\1 \4 from \3"
    ),
    r"^anything (?:i|we) have not (?=ack)": "anything nobody has ",
    r"^it would be (?:nice|good|great|helpful) to\b": "",
    r"\bor not$": "",
    r"\btoday (?=morning|afternoon|evening)": "this ",
    r"\b(?:needs?|takes?|taking) (?:much |far )?more time than\b": "takes longer than",
    r"^keep (.+) under observation$": r"watch \1",
    r"\ball (?:message types|programs|users|destinations|objects) (?=except|but)": "",
    r"^(?:shut|turn|switch) off (?:the |all )?(?=alerts .* (?:for|until) \d)": "mute ",
    r"^(?:alerts|notifications) back on\b": "unmute",
    r"^(.+) is (?:not|no longer) needed (?:so )?(remove|delete) it$": r"\2 \1",
    r"^what did (?:i|we) miss\b": "what happened",
    r"^(?:you )?reach (?=\S+$)": "is reachable ",
    r"^(?:only (alert|notify|page) (?:me|us)|(alert|notify|page) (?:me|us) only)"
    r" once (?=an? |per )": r"\1\2 me at most once ",
    r"\berrs\b": "errors",
    r"\bneeds (?=more than \d)": "takes ",
    r"\b(?:want|need|would like) to receive\b": "want",
    r"\bexisting (?=.*(?:watch|task|monitor))": "",
    r"\bso that (?:i|we) can \w+(?: \w+ing| it)?$": "",
    r"\bkeep eye\b": "keep an eye",
    r"\bexcl\b\.?": "excluding",
    r"^rm\b": "remove",
    r"\b(?:nr|no\.?|num) (?=ranges?\b)": "number ",
    r"^(?:i|we) (?:do not|no longer) want (?:to (?:receive|get|see|have) )?(?:any )?(?:more )?"
    rf"(?:{_ALERTS}) ": "no more alerts ",
    r"^((?:i|we) (?:do not|no longer) need .+?) (?:so )?(?:remove|delete|drop) it$": r"\1",
    r"^(do we have|are there) some\b": r"\1 any",
    r"\bshould have started(?: by now| already)? but (?:have|has|did) not\b": "are delayed",
    r"\b(?:and )?(?:but )?(?:do not|not) (?:delete|remove) it$|\bbut keep it$": "",
    r"^set (.+) (?:to|as) (?=closed|resolved|done)": r"mark \1 as ",
    r"\bmark (.+) as (?:acknowledged|acked|seen|mine)$": r"ack \1",
    r"\b(?:continue|go on|carry on) with\b": "resume",
}


@cache
def _compiled() -> list[tuple[re.Pattern[str], str]]:
    """Not at import, which every start of the service would pay for."""
    return [(re.compile(wordy, re.I), plain) for wordy, plain in _PLAINER.items()]


def plainer(text: str) -> str:
    """Of a text with no commas or contractions. What is in quotation marks stays as it is."""
    if '"' in text:
        return text
    for wordy, plain in _compiled():
        text = " ".join(wordy.sub(plain, text).split())
    return text
