"""A task's instructions that are understood whole become rules. Only the rest goes to a model."""

import re
from functools import lru_cache

from msgspec.structs import replace

from events.model.errors import BadInput
from events.model.finding import PlannedRead, Rule
from events.model.policy import Policy
from events.model.task import Task
from heartbeat.checks import assignment
from heartbeat.checks.basis.processes import TYPES as PROCESS_TYPES
from heartbeat.checks.catalog import CATALOG, Builtin
from heartbeat.checks.check import Check
from heartbeat.checks.query import Query
from heartbeat.language.context import NotUnderstood, seconds
from heartbeat.language.marking import Slots, marked
from heartbeat.language.row_rules import row_rule

LONGEST = 300  # characters

# What the extension's agent had to be told, and every check does.
_THINGS = (
    r"(?:the )?(?:current |new )?(?:(?:dump|job|idoc) ?)?"
    r"(?:ids|findings|results?|dumps|jobs|idocs|rows)"
)
_ROUTINE = re.compile(
    r"(?:use|call|run) (?:the )?(?:analyze_abap_dumps|execute_data_query)(?: tool)?"
    r"(?: with action ['\"]?list_dumps['\"]?| to (?:list (?:the )?dumps|run the query))?"
    r"|(?:execute|run) the (?:sql |sample ?)?query"
    rf"|compare(?: {_THINGS})? (?:against|with|to) lastnotifiedfindings"
    rf"|only (?:alert|notify)(?: me| the user| user)? (?:for|on|about)"
    rf" (?:genuinely |truly )?new (?:{_THINGS}|ones)"
    rf"|update lastnotifiedfindings(?: with {_THINGS})?"
    r"|(?:(?:if nothing is new|otherwise),? )?update lastresult(?: silently)?",
    re.I,
)
_ALERT = r"(?:alert|notify|page|tell|warn|report|ping|wake)(?: me| us| the user| user)?"
_IGNORE = re.compile(
    rf"(?:ignore|skip|exclude|disregard|suppress|leave out|filter out|no alerts"
    rf"|(?:do not|don't|never) {_ALERT}) (?P<what>.+)",
    re.I,
)
_ONLY = re.compile(rf"(?:only(?: {_ALERT})?|{_ALERT} only) (?P<what>.+)", re.I)
_CODE = re.compile(r"(?-i:[ZY])\w|z\w{3}|.*[_*/]", re.I)
_YOUNGER = re.compile(r"\b(?:less than|under|younger than|newer than|shorter than)\b", re.I)
_IN_A_RULE = {
    "thing",
    "state",
    "when",
    "and",
    "older",
    "span",
    "status",
    "said by_user",
}


def assign(task: Task, policy: Policy, plan: tuple[PlannedRead, ...] = ()) -> Check:
    """The task's check, with its rules."""
    check = assignment.assign(task, policy, plan)
    if not task.instructions or task.is_reminder:
        return check
    if check.assignment.type != "agent":
        return _with_rules(check, task)
    try:  # the check of its category needs no model, if that leaves no instruction out
        by_code = _with_rules(assignment.assign(task, replace(policy, model=None), ()), task)
    except BadInput:
        return check
    return check if by_code.assignment.judged else by_code


def _with_rules(check: Check, task: Task) -> Check:
    if not check.assignment.judged:
        return check
    source = check.parts[0][0]
    columns = source.columns if isinstance(source, Query) else frozenset()
    found = (rule_for(text, check.assignment.type, columns) for text in task.instructions)
    rules = _without_alternatives([rule for rule in found if rule])
    is_judged = len(rules) < len(task.instructions)
    parts = check.parts
    if any(rule.tests for rule in rules):
        parts = tuple((source, replace(filters, with_facts=True)) for source, filters in parts)
    assigned = replace(check.assignment, rules=tuple(rules), judged=is_judged)
    return replace(check, assignment=assigned, parts=parts)


def _without_alternatives(rules: list[Rule]) -> list[Rule]:
    """Two such as "only ZA" and "only ZB" may mean either. Both would let nothing through."""
    onlys = [rule for rule in rules if rule.keeps and rule.tests]
    return [rule for rule in rules if rule not in onlys] if len(onlys) > 1 else rules


@lru_cache(maxsize=4096)
def rule_for(instruction: str, type: str, columns: frozenset[str] = frozenset()) -> Rule | None:
    """`columns` are those of a query."""
    text = " ".join(instruction.replace("\u2019", "'").split()).rstrip(".!")
    if len(text) > LONGEST:
        return None
    if _ROUTINE.fullmatch(text):
        return Rule(instruction)
    ignore = _IGNORE.fullmatch(text)
    framed = ignore or _ONLY.fullmatch(text)
    if not framed:
        return None
    try:
        if type == "query":
            return row_rule(instruction, framed["what"], columns, keeps=not ignore)
        return _rule(instruction, framed["what"], CATALOG[type], keeps=not ignore)
    except (NotUnderstood, BadInput):
        return None


def _rule(instruction: str, what: str, check: Builtin, *, keeps: bool) -> Rule:
    from heartbeat.language import choosing, phrases

    is_young = bool(_YOUNGER.search(what))
    # A lone name is in capitals, and must not be taken for shouting.
    slots = phrases.read(marked(f"the {_YOUNGER.sub('over', what)}", ()) or "?")
    names = choosing.names_of(slots)
    if slots.keys() - _IN_A_RULE - names.keys() or any("except" in slot for slot in slots):
        raise NotUnderstood
    _require_all_of_the_check(slots, check)
    tests = [_test(check, introducer, said, keeps) for introducer, said in names.items()]
    if "status" in slots:
        tests.append((("status",), tuple(slots["status"])))
    if "and" in slots and (len(tests) != 1 or len(tests[0][1]) == 1):  # both, or either?
        raise NotUnderstood
    if not all(check.facts.issuperset(fields) and fields for fields, _ in tests):
        raise NotUnderstood
    age = choosing.one(slots, "older", "span")
    if not age:
        if not tests or is_young:
            raise NotUnderstood
        return Rule(instruction, keeps, tuple(tests))
    if tests or keeps == is_young or not check.has_ages:
        raise NotUnderstood
    return Rule(instruction, keeps=True, least_age=seconds(age))


def _require_all_of_the_check(slots: Slots, check: Builtin) -> None:
    """No rule tells apart what `jobs` finds, as "ignore failed ZX jobs" would need."""
    from heartbeat.language import choosing, lexicon

    if not all(check in lexicon.checks_called(noun) for noun in slots.get("thing", ())):
        raise NotUnderstood
    said = choosing.states(slots)
    if "older" in slots or "span" in slots:  # an age holds only for what lasts
        lasting = {"running", "stuck", "waiting", "held"}
        if "idoc" in check.type:
            lasting.add("failed")
        if not said <= lasting:
            raise NotUnderstood
    elif said and choosing.choose({"thing": [check.type]}, said) != check:
        raise NotUnderstood


def _test(
    check: Builtin, introducer: str, names: list[str], keeps: bool
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """In doubt, as little as can be is set aside: "only ZFI jobs" keeps all that start so."""
    from heartbeat.language import choosing

    if any(name.islower() and not _CODE.match(name) for name in names):  # it may be prose
        raise NotUnderstood
    if keeps and introducer in choosing.UNLABELLED:
        types = re.compile(f"{choosing.MESSAGE_TYPES}|(?:{'|'.join(PROCESS_TYPES)})$", re.I)
        if not all(_CODE.match(name) or types.match(name) for name in names):
            raise NotUnderstood  # "only REAL dumps"
        fields = check.facts - {"status", "userType"}
        return tuple(sorted(fields)), tuple(f"{name.rstrip('*')}*" for name in names)
    named = {choosing.field_for(check, introducer, name.upper()) for name in names}
    return tuple(sorted(named)), tuple(names)
