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
    tokens = _tokens(text)
    triples = list(zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False))
    tables = [token for before, token, _ in triples if before in ("FROM", "JOIN") and token != "("]
    columns = {name: column for table in tables for name, column in describe(table).items()}
    lone_count = tokens[1:3] == ["COUNT", "("] and "," not in tokens
    if lone_count and "GROUP" in tokens:
        raise Refusal("A lone COUNT( * ) cannot be grouped")

    writer = _Writer(client, tables, columns, fields)
    for before, token, after in triples:
        writer.take(before, token, after)
    return Translation(" ".join(writer.out), columns, "UNION" in tokens, lone_count)


def _tokens(text: str) -> list[str]:
    """Without comments, and in upper case but for literals."""
    found = [token for token in _TOKEN.findall(text) if token[0] != '"']
    return [token if token[0] in "'`" else token.upper() for token in found]


class _Writer:
    def __init__(
        self, client: str, tables: list[str], columns: dict[str, Column], fields: Mapping[str, str]
    ) -> None:
        self.out: list[str] = []
        self._client = client
        self._client_columns = {CLIENT_COLUMN[table] for table in tables if table in CLIENT_COLUMN}
        self._columns = columns
        self._fields = fields
        self._clause = ""
        self._compared: Column | None = None  # a literal takes the type of the column before it

    def take(self, before: str, token: str, after: str) -> None:
        if token in _WORDS:
            self._word(token)
        elif token[0].isdigit() or (token[0] in "'`" and len(token) > 1):
            self.out.append(_literal(token, self._compared))
        elif token in self._fields:
            self.out.append(f"'{self._fields[token]}'")
        elif token == "INITIAL":
            self.out[-2 if before == "NOT" else -1] = ""  # its IS
            self.out.append(f"IN ('', 0, {_literal('0', self._compared)}, '000000', '00000000')")
        else:
            self._name(before, token, after)

    def _word(self, token: str) -> None:
        self.out.append(_WORDS[token])
        if token in _CLAUSES:
            self._clause = token
        if token in (")", "LIKE", "THEN", "+", "-", "*"):
            self._compared = None

    def _name(self, before: str, token: str, after: str) -> None:
        out = self.out
        # So also LIMIT, TOP, INTO, UP TO, DESC and SINGLE: each puts two names in a row.
        follows_a_name = out and re.fullmatch(r"\[.*\]", out[-1])
        if follows_a_name or not re.match(r"[\w/]", token):
            raise Refusal(f'"{token}" is invalid here (due to grammar)')
        if before in ("FROM", "JOIN") and token in CLIENT_COLUMN:
            out.append(f"(SELECT * FROM {token} WHERE {CLIENT_COLUMN[token]} = '{self._client}')")
            if after != "AS":
                out.append(f"[{token}]")
        elif self._clause == "WHERE" and token in self._client_columns:
            raise Refusal(f'The client field "{token}" cannot be specified in the WHERE condition')
        else:
            out.append(token if after == "(" else f"[{token}]")
            self._compared = self._columns.get(token)


def _literal(token: str, column: Column | None) -> str:
    if token[0].isdigit() and not (column and column.kind == "N"):
        return token
    text = token if token[0].isdigit() else token[1:-1].replace("''", "'")
    value = str(column.convert(text)) if column else text
    return "'" + value.replace("'", "''") + "'"
