"""ABAP SQL to SQLite, token by token. It shares nothing with the grammar that it helps to test."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from heartbeat.simulator.tables import CLIENT_COLUMN, Column

_TOKEN = re.compile(r"""'(?:[^'\n]|'')*'|`[^`\n]*`|".*|@[\w-]+|\d+\.\d+|[\w/]+|<>|<=|>=|\S""")
_CLAUSES = {"SELECT", "FROM", "WHERE", "GROUP", "HAVING", "ORDER"}
_KEPT = (
    "ALL AND AS BETWEEN BY CASE CROSS DISTINCT ELSE END ESCAPE EXISTS IN INNER IS JOIN LEFT LIKE "
    "NOT NULL ON OR OUTER RIGHT THEN UNION WHEN ( ) , * + - / = <> < > <= >="
)
_WORDS = {word: word for word in (*_KEPT.split(), *_CLAUSES)} | {
    "EQ": "=",
    "NE": "<>",
    "LT": "<",
    "GT": ">",
    "LE": "<=",
    "GE": ">=",
    "ASCENDING": "ASC",
    "DESCENDING": "DESC",
    "~": ".",
    "PRIMARY": "1",
    "KEY": "",
}


class Refusal(Exception):
    """SAP will not run the statement. `number` is the data preview's message number."""

    def __init__(self, message: str, number: str = "001") -> None:
        super().__init__(message)
        self.number = number


class Translation(NamedTuple):
    sql: str
    columns: dict[str, Column]  # of all its tables
    union: bool
    lone_count: bool


def translate(
    text: str, client: str, describe: Callable[[str], dict[str, Column]], fields: Mapping[str, str]
) -> Translation:
    """`describe` gives a table's columns, or raises the `Refusal` that is due for it.

    `fields` are the system fields, such as @SY-DATUM.
    """
    tokens = [t if t[0] in "'`" else t.upper() for t in _TOKEN.findall(text) if t[0] != '"']
    triples = list(zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False))
    tables = [token for before, token, _ in triples if before in ("FROM", "JOIN") and token != "("]
    columns = {name: column for table in tables for name, column in describe(table).items()}
    client_columns = {CLIENT_COLUMN[table] for table in tables if table in CLIENT_COLUMN}
    lone_count = tokens[1:3] == ["COUNT", "("] and "," not in tokens
    if lone_count and "GROUP" in tokens:
        raise Refusal("A lone COUNT( * ) cannot be grouped")

    out, clause = [], ""
    compared: Column | None = None  # a literal takes the type of the column before it
    for before, token, after in triples:
        if token in _WORDS:
            out.append(_WORDS[token])
            clause = token if token in _CLAUSES else clause
            compared = None if token in (")", "LIKE", "THEN", "+", "-", "*") else compared
        elif token[0].isdigit() or (token[0] in "'`" and len(token) > 1):
            out.append(_literal(token, compared))
        elif token in fields:
            out.append(f"'{fields[token]}'")
        elif token == "INITIAL":
            out[-2 if before == "NOT" else -1] = ""  # its IS
            out.append(f"IN ('', 0, {_literal('0', compared)}, '000000', '00000000')")
        elif not re.match(r"[\w/]", token) or re.fullmatch(r"\[.*\]", out[-1] if out else ""):
            # Also LIMIT, TOP, INTO, UP TO, DESC and SINGLE: each puts two names in a row.
            raise Refusal(f'"{token}" is invalid here (due to grammar)')
        elif before in ("FROM", "JOIN") and token in CLIENT_COLUMN:
            out.append(f"(SELECT * FROM {token} WHERE {CLIENT_COLUMN[token]} = '{client}')")
            out.extend(() if after == "AS" else (f"[{token}]",))
        elif clause == "WHERE" and token in client_columns:
            raise Refusal(f'The client field "{token}" cannot be specified in the WHERE condition')
        else:
            out.append(token if after == "(" else f"[{token}]")
            compared = columns.get(token)
    return Translation(" ".join(out), columns, "UNION" in tokens, lone_count)


def _literal(token: str, column: Column | None) -> str:
    if token[0].isdigit() and not (column and column.kind == "N"):
        return token
    text = token if token[0].isdigit() else token[1:-1].replace("''", "'")
    value = str(column.convert(text)) if column else text
    return "'" + value.replace("'", "''") + "'"
