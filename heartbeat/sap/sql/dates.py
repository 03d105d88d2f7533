"""Date placeholders inside literals, such as '{today-1}' and '{now-2h:time}'."""

import re
from datetime import timedelta

from msgspec.structs import replace

from events.model.errors import BadInput
from events.model.times import duration, local
from heartbeat.sap.port import Select, TableRead

_BRACES = re.compile(r"\{ *((?:today|now|yesterday|tomorrow)\b[^{}]*)\}", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"(?:today([-+]\d{1,4})?d?|now(?:([-+])([^:]+))?)(?::(\w+))?")
_FORMATS = {"date": "%Y%m%d", "time": "%H%M%S", "timestamp": "%Y%m%d%H%M%S", "utc": "%Y%m%d%H%M%S"}

_COLUMN = r"[\w/~.]+"
_DAY = rf"(?P<day>{_COLUMN})\s*(?P<side>[<>])=\s*'\{{(?P<of_day>now[^:}}]*):date\}}'"
_TIME = rf"(?P<time>{_COLUMN})\s*(?P<test>[<>]=?)\s*'\{{(?P<of_time>now[^:}}]*):time\}}'"
_TWO_BOUNDS = [
    rf"(?i)(?P<lead>(?:\b(?:WHERE|AND|OR|ON)\s|\()\s*){first}\s+AND\s+{second}"
    for first, second in ((_DAY, _TIME), (_TIME, _DAY))
]


def across_midnight(text: str) -> str:
    """A bound on the day AND one on the time are meant as one moment. As typed, they lose rows."""

    def one_bound(found: re.Match[str]) -> str:
        moment, day, side = found["of_day"], found["day"], found["side"]
        if moment.lower() != found["of_time"].lower() or side != found["test"][0]:
            return found[0]
        date, time = f"'{{{moment}:date}}'", f"'{{{moment}:time}}'"
        same_day = f"{day} = {date} AND {found['time']} {found['test']} {time}"
        return f"{found['lead']}( {day} {side} {date} OR ( {same_day} ) )"

    for pattern in _TWO_BOUNDS if ":time" in text.lower() else ():
        text = re.sub(pattern, one_bound, text)
    return text


def _value(written: str, now: float, zone: str) -> str:
    text = written.lower().replace(" ", "")
    text = text.replace("yesterday", "today-1").replace("tomorrow", "today+1")
    found = _PLACEHOLDER.fullmatch(text)
    if not found or (found[4] and found[4] not in _FORMATS):
        raise BadInput(
            f"{{{written}}} is not a date placeholder. Write it like {{today}}, {{today-1}} or"
            " {now-2h:date}; after the colon comes date, time, timestamp or utc."
        )
    days, sign, amount, form = found.groups()
    if text.startswith("today"):
        midnight = local(now, zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
        at, form = (midnight + timedelta(int(days or 0))).timestamp(), form or "date"
    else:
        at, form = now + (int(f"{sign}1") * duration(amount) if sign else 0), form or "timestamp"
    return f"{local(at, 'UTC' if form == 'utc' else zone):{_FORMATS[form]}}"


def filled(token: str, now: float, zone: str) -> str:
    return _BRACES.sub(lambda found: _value(found[1], now, zone), token) if "{" in token else token


def is_dated(select: Select) -> bool:
    """It has placeholders, so it must pass through `fill` before it is sent."""
    return any(_BRACES.search(token) for token in select.tokens if "{" in token)


def fill(select: Select, now: float, zone: str) -> Select:
    """The SELECT as of `now` on SAP's clock, in the SAP system's zone."""
    read = select.over_rfc
    if isinstance(read, TableRead):
        read = replace(read, where=tuple(filled(token, now, zone) for token in read.where))
    return replace(select, tokens=tuple(filled(t, now, zone) for t in select.tokens), over_rfc=read)
