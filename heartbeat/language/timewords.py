"""The pieces that a time is said in: a day, a clock time, a part of the day, a zone."""

import re

from heartbeat.language.amounts import LENGTH, SPELT

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|mon|tues?|wed|thu(?:rs?)?|fri|sat|sun)"
MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_YEAR = r"(?: (?P<year>20\d\d|19[789]\d))?"
_HOUR = rf"(?P<hour>\d\d?|{SPELT})"
_HALF = r"(?: ?(?P<half>[ap])\.?m\.?)"
_AT = r"(?:at |@ ?)"
_ON = r"(?:on )?"
_REGIONS = "africa|america|antarctica|asia|atlantic|australia|europe|indian|pacific|etc|us"
_ABBREVIATION = (
    "utc|gmt|z|zulu|cet|cest|mez|mesz|eet|eest|wet|west|jst|kst|sgt|hkt|aest|aedt|nzst|nzdt|sast"
    "|msk|[ecmp][sd]?t|ist|bst|ast|gst"
)

# The first that fits is taken, so a longer form stands before one that it starts with.
_PIECES = (
    r"(?P<now>(?:right |just )?now)",
    rf"(?P<ago>{LENGTH}) ago",
    rf"(?:in )?(?P<ahead>{LENGTH}) from now",
    rf"(?:in|after) (?P<ahead>{LENGTH})(?:'?s?'? time)?",
    r"(?P<near>(?:the )?day (?:after tomorrow|before yesterday)|today|tomorrow|tmrw|yesterday)",
    r"(?P<near>tonight|last night)",
    r"(?P<near>this) (?P<part>morning|afternoon|evening)",
    r"(?:in the |at )?(?P<part>morning|afternoon|evening|night)",
    r"(?P<shift>this|next|last) (?P<period>week|month|year)",
    rf"{_ON}(?:(?P<which>this coming|this|coming|next|last) )?(?P<weekday>{WEEKDAY})",
    rf"{_ON}(?P<year>\d{{4}})-(?P<month>\d\d?)(?:-(?P<day>\d\d?))?",
    rf"{_ON}(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{{4}})?",
    rf"{_ON}(?P<slashed>\d\d?/\d\d?)(?:/(?P<year>\d{{4}}))?",
    rf"{_ON}(?:the )?{_DAY} (?:of )?(?P<month>{MONTH}){_YEAR}",
    rf"{_ON}(?P<month>{MONTH}) (?:the )?{_DAY}(?! [ap]\.?m\b){_YEAR}",
    rf"(?:in )?(?P<month>{MONTH}){_YEAR}",
    rf"{_ON}the (?P<day>\d\d?)(?:st|nd|rd|th)",
    rf"{_AT}?(?:12 )?(?P<named>noon|midday|midnight)",
    rf"{_AT}?(?:a )?(?P<fraction>half past|quarter past|quarter to) {_HOUR}{_HALF}?",
    rf"{_AT}?{_HOUR}:(?P<minute>\d\d)(?::(?P<second>\d\d))?(?:{_HALF}|h)?",
    rf"{_AT}?{_HOUR}(?:[. ](?P<minute>\d\d|fifteen|thirty|forty[ -]five))?{_HALF}",
    rf"{_AT}{_HOUR}[.h]?(?P<minute>\d\d)",
    rf"{_AT}?{_HOUR} o'?clock",
    rf"{_AT}{_HOUR}",
    r"(?:utc|gmt)? ?(?P<offset>[+-]\d\d?(?::?\d\d)?)",
    rf"(?:in )?(?P<zone>(?:{_REGIONS})/[a-z0-9_/+-]+)(?: time)?",
    rf"(?P<zone>{_ABBREVIATION})(?: time)?",
    r"(?P<zone>(?:new |hong |los |sao )?[a-z]+) time",
)
_READERS = [re.compile(f"{piece} ") for piece in (*_PIECES, _HOUR)]

# A run of pieces, for finding a time within a sentence. A zone cannot be its start.
_UNNAMED = [re.sub(r"\?P<\w+>", "?:", piece) for piece in _PIECES]
_END = r"(?=,|:? |$)"
TIME = rf"(?:{'|'.join(_UNNAMED[:-4])}){_END}(?:,? (?:{'|'.join(_UNNAMED)}){_END}){{0,5}}"

Said = dict[str, str]
CLOCK_ONLY = {"hour", "minute", "half", "fraction", "named", "zone", "offset"}


def read_time(text: str) -> Said | None:
    """The pieces by name, or None unless the text is all pieces and none comes twice."""
    rest = " ".join(re.sub("[,()]", " ", text.lower().replace("\u2019", "'")).split()) + " "
    said: Said = {}
    while rest:
        found = next(filter(None, (reader.match(rest) for reader in _READERS)), None)
        if not found:
            return None
        pieces = {name: value for name, value in found.groupdict().items() if value}
        if pieces.keys() & said.keys():
            return None
        said |= pieces
        rest = rest[found.end() :]
    return said
