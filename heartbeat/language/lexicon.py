"""The words for checks, their states and their filters. Most come from their declarations."""

import re
from collections.abc import Iterable
from functools import cache

from heartbeat.checks.catalog import CATALOG, Builtin
from heartbeat.checks.vocabulary import FILTERS

_HAVE = "(?:did|does|do|has|have|is|are|was|were|will)"
_DONE = "(?:finish(?:ed|es)?|complete[ds]?|done|through|end(?:ed|s)?|succeed(?:ed|s)?|wraps? up)"

# What a thing may be said to be. A check lists those that it finds.
STATES = {
    "failed": (
        "fail(?:s|ed|ing|ures?)?|cancel(?:s|l?ed|lations?)?|abort(?:s|ed|ions?)?|abend(?:s|ed)?"
        "|terminat(?:es?|ed|ions?)|crash(?:es|ed)?"
        "|(?:ends? |ended )?(?:in|into|with) (?:an )?errors?(?: status)?|errors?(?: status)?"
        "|error(?:s|ed|ing) out|errored|erroneous|faulty|die[sd]?|dead|broken?|breaks?|reds"
        "|bomb(?:s|ed)(?: out)?|falls? over|fell over|red|bad|sysfail|cpicerr"
        "|not (?:be )?(?:sent|printed|posted)"
        "|(?:goes|go|went) wrong"
        "|(?:end(?:s|ed)? )?(?:with |in )?(?:rc|return code) ?(?:>= ?)?8(?: or (?:more|higher"
        "|worse))?"
    ),
    "stuck": (
        "stuck|hang(?:s|ing)?|hung|block(?:ed|s)?|stall(?:ed|s)|jam(?:med|s)|clog(?:ged|s)"
        f"|(?:{_HAVE} )?not (?:moving|moved?|processed|processing)|unprocessed|unsent"
    ),
    "waiting": (
        "wait(?:s|ing)?|sit(?:s|ting)?(?: around)?|pending|queu(?:ing|eing|ed)(?: up)?"
        "|(?:pil(?:e|es|ed|ing)|back(?:s|ed|ing)?|build(?:s|ing)?) up|backlogs?"
    ),
    "slow": (
        "long[- ]?runn(?:ing|ers?)|(?:runs?|running|takes?|taking) (?:too long|long|forever)|slow"
    ),
    "unusual": (
        "unusual(?:ly)?(?: long| slow)?|abnormal(?:ly)?(?: long| slow)?"
        "|(?:(?:much|way|far|a lot) )?(?:longer|slower) than (?:usual|normal(?:ly)?|(?:it"
        "|they) (?:usually|normally) (?:do|does|takes?))"
    ),
    "running": "running|runs?|takes?|taking|active|going",
    "delayed": (
        "(?:start )?delay(?:ed|s)?|(?:start(?:s|ed|ing)? )?late(?: starting| to start)?|overdue"
        "|past due"
        f"|(?:{_HAVE} )?not (?:start(?:ed|ing)?)(?: on time)?|waiting to start"
    ),
    "not_run": (
        f"(?:{_HAVE} )?not (?:run|been run|ran)(?: successfully)?|missing|no (?:(?:finished"
        f"|successful|good) )?runs?|fail(?:s|ed)? to run"
    ),
    "unfinished": (
        f"(?:{_HAVE} )?not (?:be )?{_DONE}(?: successfully)?|miss(?:es|ed)? (?:its|the) deadline"
        "|deadline|missed"
    ),
    "finished": (
        f"{_DONE}(?: successfully| ok| running)?|ran(?: ok| successfully)?|run (?:ok|successfully)"
    ),
    "released": "release[ds]?",
    "imported": (
        "imported|moved|transported|deployed|arrive[ds]?|reach(?:es|ed)?|land(?:s|ed)?"
        "|ma[kd]es? it|hits?"
        "|(?:go(?:es)?|went|gone) live"
    ),
    "open": (
        "(?:left |leave )?open(?:ed|s)?(?: up)?(?: for (?:changes?|customi[sz]ing))?|modifiable"
        "|changeable"
    ),
    "locked": "locked(?: out)?|lock-?outs?",
    "full": (
        "(?:almost |nearly )?(?:full|consumed|exhausted|used(?: up)?)|fill(?:s|ing|ed)?(?: up)?"
        "|usage"
        "|(?:close|about) to run(?:ning)? out|run(?:s|ning)? (?:out|low|short)(?: of| on)?|busy"
        "|in use|utili[sz](?:ed|ation)|occupied"
        "|(?:out of|short of|low on|no|too few|enough) free|free|left|remaining|short (?:of|on)"
        "|low on"
    ),
    "held": "old|stale|kept|held|holds?|holding|left ?over|long[- ]held",
    "expiring": "(?:about to |going to |due to )?expir(?:es?|ed|ing|y|ation)(?: soon)?",
    "down": "down|drops? out|stop(?:s|ped)|restart(?:s|ed)?|not green|yellow|gr[ae]y",
    "unreachable": (
        "unreachable|unavailable|offline"
        f"|(?:{_HAVE} )?not (?:reachable|available|up|respond(?:ing)?|answer(?:ing)?)"
        "|stops? (?:responding|answering)"
    ),
    "up": "up(?: and running)?|alive|reachable|available|responding|green",
    "private": "(?:in(?:to)? )?priv(?: mode)?",
    "trouble": "problems?|issues?|trouble|wrong|ok|okay|fine|healthy|good|clean|clear",
}


def nouns_of(check: Builtin) -> str:
    spoken = check.nouns or re.escape(check.label.removesuffix("s")) + "s?"
    return "|".join([spoken, re.escape(check.type), *map(re.escape, check.transactions)])


def spoken_checks() -> list[Builtin]:
    """A query is typed, and not said."""
    return [check for check in CATALOG.values() if check.sources]


def any_of(patterns: Iterable[str]) -> str:
    return "|".join(f"(?:{pattern})" for pattern in dict.fromkeys(patterns))


def is_wholly(pattern: str, text: str) -> bool:
    return re.fullmatch(pattern, text, re.IGNORECASE) is not None


def checks_called(noun: str) -> list[Builtin]:
    """A check's own type names it alone, unless that is an ordinary word such as "jobs"."""
    if "-" in noun and noun.lower() in CATALOG:
        return [CATALOG[noun.lower()]]
    return [check for check in spoken_checks() if is_wholly(nouns_of(check), noun)]


def is_a_transaction(noun: str) -> bool:
    return any(noun.upper() in check.transactions for check in spoken_checks())


def state_of(text: str) -> str:
    return next(state for state, pattern in STATES.items() if is_wholly(pattern, text))


@cache
def _labels(type: str) -> dict[str, str]:
    """By field: the words that its value may follow. "Only these log objects" gives two."""
    labels = {}
    for field in CATALOG[type].fields:
        if field.kind not in ("patterns", "names") or field.name in ("exclude", "transport"):
            continue
        words = [re.sub("[A-Z]", r" ?\g<0>", field.name) + "s?", FILTERS[field.name].words]
        named = re.match(r"Only these ([a-z ]+?)s\b", field.help)
        if named and field.name == "name":
            words += [f"{named[1]}s?", f"{named[1].split()[-1]}s?"]
            words += [FILTERS[named[1]].words] if named[1] in FILTERS else []
        labels[field.name] = any_of(filter(None, words))
    return labels


def all_labels() -> list[str]:
    return [words for check in spoken_checks() for words in _labels(check.type).values()]


def field_labelled(check: Builtin, label: str) -> str | None:
    fitting = (field for field, words in _labels(check.type).items() if is_wholly(words, label))
    return next(fitting, None)
