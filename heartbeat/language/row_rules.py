"""Instructions that test one column of a query's rows, as "Ignore rows where BNAME is DDIC"."""

import re
from collections.abc import Collection

from events.model.finding import Rule
from heartbeat.language.context import NotUnderstood

_VALUE = r"'[^']+'|\"[^\"]+\"|(?-i:[A-Z0-9_/*]+)"
_TEST = re.compile(
    r"(?:(?:for|on|about) )?(?:(?:the |all )?(?:rows?|entries|records|those) )?"
    r"(?:(?:where|with|whose|if|when) )?(?:the )?(?:column |field )?(?P<column>[\w/]+)"
    r"(?: ?(?P<sign>=|<>|!=) ?| (?P<verb>is not|is|equals|starts with|begins with) | )"
    rf"(?P<values>(?:{_VALUE})(?:(?:,? or |, )(?:{_VALUE}))*)",
    re.I,
)
# "Only if STATUS is ERROR" may speak of the code E, and SAP stores no date with dashes. Either
# would let nothing through.
_NOT_AS_STORED = re.compile(r"^(?:[A-Y][A-Z]{2,}|OK|NO|ON)$|\d[-.:/]\d|\{")


def row_rule(instruction: str, what: str, columns: Collection[str], *, keeps: bool) -> Rule:
    found = _TEST.fullmatch(what)
    if not found or found["column"].upper() not in columns:
        raise NotUnderstood
    verb = (found["sign"] or found["verb"] or "").lower()
    if verb in ("<>", "!=", "is not"):
        keeps = not keeps
    values = [value for value in re.findall(_VALUE, found["values"]) if value != "OR"]
    if keeps and any(map(_NOT_AS_STORED.search, values)):
        raise NotUnderstood
    ending = "*" if verb.endswith("with") else ""
    patterns = tuple(value.strip("'\" ").replace("%", "*") + ending for value in values)
    return Rule(instruction, keeps, (((found["column"].upper(),), patterns),))
