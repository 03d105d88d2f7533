"""From text to a shape and its values. Queries that differ only in values share one parse."""

import re

from events.model.errors import BadInput

MAX_LENGTH = 20_000
MAX_LITERAL = 200  # with its quotes; SAP cuts a line at 255 characters, and a literal cannot wrap
TEXT, NUMBER = "'", "0"  # what stands for a value in a shape

_PART = r"(?:/\w{1,10}/)?\w{1,40}"
_TOKEN = re.compile(
    rf"""(?P<text>'(?:[^'\n]|'')*+')
    | (?P<string>`(?:[^`\n]|``)*+`)
    | (?P<comment>".*|--.*|/\*(?s:.*?)\*/|^\*(?!\s*FROM\b).*)
    | (?P<date>(?:@?SY-DATUM|CURRENT_DATE)\b(?:\s*[-+]\s*\d+\b)?)
    | (?P<time>(?:@?SY-UZEIT|CURRENT_TIME)\b)
    | (?P<host>@\S*|\bSY-\w+)
    | (?P<number>(?:(?<![\w)'])-)?\d{{1,31}}(?:\.\d{{1,14}})?\b)
    | (?P<word>(?!\d){_PART}(?:[~.](?:(?!\d){_PART}|\*))?(?!\w)|<>|<=|>=|!=|==|&&|\|\||/(?!\*)
        |[-+*=<>(),;.])
    | (?P<other>\w+|[^\s\u00a0\ufeff])""",
    re.VERBOSE | re.IGNORECASE | re.MULTILINE | re.ASCII,
)
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
_BEFORE_VALUE = frozenset(("=", "==", "<>", "!=", "<", ">", "<=", ">=", "EQ", "NE", "LIKE"))
USE_SINGLE_QUOTES = "Put text in single quotes, as in 'A'. In ABAP a double quote starts a comment."
_STRAY = {
    **dict.fromkeys("'`", "A quote is not closed on its line."),
    **dict.fromkeys("\u2018\u2019\u201c\u201d", "Use straight single quotes, as in 'A'."),
    "{": "Put a date placeholder in quotes, as in '{today}'.",
    "/": "A comment that starts with /* is not closed.",
}


def literal(value: object) -> str:
    """The value as a quoted literal, which can be nothing but a value."""
    return _checked("'" + str(value).replace("'", "''") + "'")


def _checked(quoted: str) -> str:
    if len(quoted) > MAX_LITERAL:
        raise BadInput(f"A value in a query is longer than {MAX_LITERAL - 2} characters.")
    if _UNPRINTABLE.search(quoted):
        raise BadInput("A value in a query holds a line break or another control character.")
    return quoted


def split(text: str) -> tuple[tuple[str, ...], list[str]]:
    """The shape, in upper case and without comments, and the values in order."""
    if len(text) > MAX_LENGTH:
        raise BadInput(f"The query is longer than {MAX_LENGTH:,} characters.")
    shape: list[str] = []
    values: list[str] = []
    for match in _TOKEN.finditer(text.replace("\r\n", "\n").replace("\r", "\n")):
        kind, token = match.lastgroup, match[0]
        if kind == "word":
            shape.append(token.upper())
        elif kind == "comment":
            if token[0] == '"' and '"' in token[1:] and shape and shape[-1] in _BEFORE_VALUE:
                raise BadInput(USE_SINGLE_QUOTES)
        else:
            values.append(value := _value(kind, token))
            shape.append(TEXT if value[0] == "'" else NUMBER)
    return tuple(shape), values


def _value(kind: str | None, token: str) -> str:
    match kind:
        case "text":
            return _checked(token)
        case "string":
            return literal(token[1:-1].replace("``", "`"))
        case "number":
            return f"'{token}'" if "." in token else token  # ABAP has no bare decimals
        case "date":
            return "'{today" + "".join(re.findall(r"[-+](?=\s*\d)|\d", token)) + "}'"
        case "time":
            return "'{now:time}'"
        case "host":
            raise BadInput(
                f"There is no program around the query, so {token[:40]!r} has no value."
                " Leave out INTO, and write values as literals; for a date, use '{today}'."
            )
    raise BadInput(_STRAY.get(token, f"{token[:40]!r} cannot stand in a query."))
