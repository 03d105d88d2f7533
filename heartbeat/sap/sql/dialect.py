"""What people type, respelt as what SAP takes. The grammar then judges the result."""

import re
from collections.abc import Sequence
from itertools import count

from events.model.errors import BadInput, suggest
from heartbeat.sap.sql.tokens import NUMBER, TEXT

MAX_DEPTH = 20


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_CLAUSES = _words("SELECT FROM WHERE GROUP HAVING ORDER")
_KEYWORDS = _CLAUSES | _words(
    "ALL AND ANY AS ASCENDING BETWEEN BY CASE CROSS DESCENDING DISTINCT ELSE END ESCAPE EXISTS IN "
    "INITIAL INNER IS JOIN LEFT LIKE NOT NULL ON OR OUTER PRIMARY RIGHT SOME THEN UNION WHEN"
)
_FUNCTIONS = _words(
    "ABS AVG CAST CEIL COALESCE CONCAT CONCAT_WITH_SPACE COUNT DATS_ADD_DAYS DATS_ADD_MONTHS "
    "DATS_DAYS_BETWEEN DATS_IS_VALID DIV DIVISION FLOOR INSTR LEFT LENGTH LOWER LPAD LTRIM MAX MIN "
    "MOD REPLACE RIGHT ROUND RPAD RTRIM SUBSTRING SUM TIMS_IS_VALID UPPER"
)
_TYPES = _words("CHAR CLNT CURR DATS DEC NUMC QUAN TIMS")  # those that take a length in CAST
_RESPELT = {"!=": "<>", "==": "=", "||": "&&", "ASC": "ASCENDING", "DESC": "DESCENDING"}
_RESPELT |= {"EQ": "=", "NE": "<>", "LT": "<", "GT": ">", "LE": "<=", "GE": ">="}
_REFUSED = {
    **dict.fromkeys(("INTO", "APPENDING"), "Leave out INTO and its target: SAP adds its own."),
    **dict.fromkeys((";", "."), "Only one statement is allowed, with nothing after its end."),
    **dict.fromkeys(("USING", "SPECIFIED"), "A query reads the logon client, and joins with ON."),
    **dict.fromkeys(("FULL", "NATURAL"), "ABAP joins are INNER, LEFT, RIGHT or CROSS."),
    **dict.fromkeys(("EXCEPT", "INTERSECT"), "Use EXISTS or NOT EXISTS to compare two SELECTs."),
    "FOR": "FOR ALL ENTRIES and FOR UPDATE need a program around the query. Use a join or IN.",
    "BYPASSING": "Leave out BYPASSING BUFFER.",
    "OVER": "Window functions (OVER) are not supported.",
}
_ROW_LIMIT = re.compile(r" (LIMIT|TOP|OFFSET|UP TO|FETCH FIRST|FETCH NEXT) (\( )?0")


class _Implied(str):
    """A token that the user did not type, and so is not shown in a message."""


_COMMA, _AS = _Implied(","), _Implied("AS")


def respell(shape: Sequence[str]) -> list[str]:
    """The statement's tokens, with #0, #1 and so on for its values."""
    tokens = list(shape)
    while tokens and tokens[-1] in (";", "."):
        tokens.pop()
    if tokens[:1] != ["SELECT"]:
        raise BadInput("A query must start with SELECT: SAP is only ever read.")
    if found := _ROW_LIMIT.search(" ".join(tokens)):
        raise BadInput(f"Leave out {found[1]}: rows are capped for you. Narrow the WHERE instead.")
    if tokens[1:2] == ["SINGLE"]:
        del tokens[1]  # a watch wants every row that matches
    numbers = count()
    tokens = [f"#{next(numbers)}" if t in (TEXT, NUMBER) else _RESPELT.get(t, t) for t in tokens]
    return _punctuated(_fields_first(tokens))


def explain(tokens: Sequence[str], values: Sequence[str], at: int) -> str:
    """Why the grammar stopped at the token with this index, in the user's own words."""

    def typed(part: Sequence[str]) -> list[str]:
        return [values[int(t[1:])] if t[0] == "#" else t for t in part if type(t) is not _Implied]

    before, rest = typed(tokens[:at])[-5:], typed(tokens[at:])
    hints = (suggest(word, _CLAUSES) for word in (*before, *rest[:1]) if _is_name(word))
    what = f'cannot go on with "{rest[0]}"' if rest else "ends too early,"
    return f'The query {what} after "{" ".join(before)}".{next(filter(None, hints), "")}'


def _fields_first(tokens: list[str]) -> list[str]:
    """SELECT FROM t FIELDS a, b in the order that older releases know."""
    if tokens[1:2] != ["FROM"] or "FIELDS" not in tokens:
        return tokens
    start = tokens.index("FIELDS")
    ends = (i for i in range(start, len(tokens)) if tokens[i] in _CLAUSES or tokens[i] == "UNION")
    end = next(ends, len(tokens))
    return ["SELECT", *tokens[start + 1 : end], *tokens[1:start], *tokens[end:]]


def _is_name(token: str) -> bool:
    return bool(re.fullmatch(r"[\w/~]*\w", token)) and token not in _KEYWORDS


def _punctuated(tokens: list[str]) -> list[str]:
    """Join each function to its parenthesis, and add the commas and each AS that were left out."""
    out: list[str] = []
    clauses = [""]  # the clause that is open at each depth
    for token in tokens:
        if token in _REFUSED:
            raise BadInput(_REFUSED[token])
        token = token.replace(".", "~")
        before = out[-1] if out else ""
        _follow(clauses, token)
        if token == "(" and (before in _FUNCTIONS or before in _TYPES):
            out[-1] += token
            continue
        if token == "(" and _is_name(before):
            hint = suggest(before, _FUNCTIONS | _KEYWORDS) or " For a date, use '{today}'."
            raise BadInput(f"{before}( ) is not a function that a query may use.{hint}")
        if token == ")" and before[0] == "#" and out[-2] == "COUNT(":
            out[-1] = "*"
        elif _is_name(token):
            out += _left_out(clauses[-1], before)
        out.append(token)
    return out


def _follow(clauses: list[str], token: str) -> None:
    if token in ("(", "CASE"):
        clauses.append("FROM" if clauses[-1] == "FROM" else "")
        if len(clauses) > MAX_DEPTH + 1:
            raise BadInput(f"The query is nested more than {MAX_DEPTH} levels deep.")
    elif token in (")", "END") and len(clauses) > 1:
        clauses.pop()
    elif token == "JOIN":
        clauses[-1] = "FROM"
    elif token in _CLAUSES or token == "ON":
        clauses[-1] = token


def _left_out(clause: str, before: str) -> list[str]:
    """What belongs between `before` and a name."""
    if before in ("ASCENDING", "DESCENDING"):
        return [_COMMA]
    if clause in ("SELECT", "GROUP", "ORDER") and _is_name(before):
        return [_COMMA]
    if clause == "FROM" and _is_name(before):
        return [_AS]
    if clause == "SELECT" and before in (")", "END"):
        return [_AS]
    return []
