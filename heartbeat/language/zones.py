"""Zones as people name them beside a time."""

import re
from functools import cache
from zoneinfo import available_timezones

from events.model.errors import BadInput, Question
from events.model.times import local

_ONE_MEANING = {
    **dict.fromkeys(("utc", "gmt", "z", "zulu"), "UTC"),
    **dict.fromkeys(("et", "eastern"), "America/New_York"),
    **dict.fromkeys(("pt", "pacific"), "America/Los_Angeles"),
    "jst": "Asia/Tokyo",
    "kst": "Asia/Seoul",
    "sgt": "Asia/Singapore",
    "hkt": "Asia/Hong_Kong",
    "sast": "Africa/Johannesburg",
    "msk": "Europe/Moscow",
}
# People write "CET" all year, for local time. So these hold only in their own season.
_SEASONAL = {
    name: (zone, hours + summer)
    for zone, hours, names in (
        ("Europe/Berlin", 1, ("cet", "cest")),
        ("Europe/Berlin", 1, ("mez", "mesz")),
        ("Europe/Athens", 2, ("eet", "eest")),
        ("Europe/Lisbon", 0, ("wet", "west")),
        ("America/New_York", -5, ("est", "edt")),
        ("America/Los_Angeles", -8, ("pst", "pdt")),
        ("Australia/Sydney", 10, ("aest", "aedt")),
        ("Pacific/Auckland", 12, ("nzst", "nzdt")),
    )
    for summer, name in enumerate(names)
}


def offset_zone(offset: str) -> str:
    """The POSIX rule for "+2" or "-05:30". POSIX counts westwards."""
    sign, hours, minutes = re.findall(r"([+-])(\d\d??):?(\d\d)?$", offset)[0]
    if int(hours) > 14 or int(minutes or 0) > 59:
        raise BadInput(f'"{offset}" is not an offset from UTC.')
    return f"<FIX>{'-' if sign == '+' else '+'}{int(hours)}:{minutes or '00'}"


def named_zone(name: str) -> str:
    """The zone for a lower-case IANA name, its city, or an abbreviation."""
    if name in _SEASONAL:
        return offset_zone(f"{_SEASONAL[name][1]:+}")
    if zone := _ONE_MEANING.get(name) or _places().get(name.replace(" ", "_")):
        return zone
    raise Question(f'Which time zone is "{name}"? Name it like Europe/Berlin or UTC+2.')


def check_season(name: str, at: float) -> None:
    if name in _SEASONAL:
        zone, hours = _SEASONAL[name]
        if local(at, zone).utcoffset() != local(at, named_zone(name)).utcoffset():
            raise Question(
                f"{name.upper()} is not in force on that day. Do you mean {zone} or UTC{hours:+}?"
            )


@cache
def _places() -> dict[str, str]:
    names = sorted(name for name in available_timezones() if "/" in name)
    regional = ("US/", "Canada/", "Australia/", "Brazil/", "Chile/", "Mexico/", "Etc/")
    cities = {n.rpartition("/")[2].lower(): n for n in names if not n.startswith(regional)}
    return {**cities, "sydney": "Australia/Sydney", **{name.lower(): name for name in names}}
