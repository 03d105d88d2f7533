"""How a built-in check is declared."""

from functools import cached_property
from typing import Literal

from msgspec import Struct

from heartbeat.checks.check import Source
from heartbeat.checks.filters import FilterField

Evidence = Literal["recorded replies", "other clients' code", "a schema alone"]

# These hold the same rows in whichever client they are read, and so do dumps.
_CROSS_CLIENT = frozenset(
    ("E070", "TPALOG", "TBTCO", "VBHDR", "VBERROR", "ARFCSSTATE", "T000", "TSP01")
)


class Builtin(Struct, frozen=True, dict=True):
    type: str
    description: str  # one line, which ends in its transactions
    label: str  # what `list` calls it, before its filters
    category: str
    sources: tuple[Source, ...]
    fields: tuple[FilterField, ...]
    private: bool = False  # its findings never reach a model
    other_rights: tuple[str, ...] = ()
    rests_on: Evidence = "other clients' code"
    otherwise: tuple[Source, ...] = ()  # for a connection that cannot serve `sources`
    slower: int = 1  # it is dear, and so is read at every so many beats
    # For `ask`, which also knows it by its type and transactions: a pattern in place of its label,
    # and which of the states in language/lexicon.py it finds. Three more say when none need be
    # said: "plain" to watch it, "shown" to ask for it, and "new" for "when one appears" too.
    nouns: str = ""
    states: str = "plain new failed trouble"

    @cached_property
    def facts(self) -> frozenset[str]:
        """The filters that its findings can tell their value for."""
        named = frozenset(field.name for field in self.fields if field.kind == "patterns")
        tells = all(getattr(source, "tells_facts", False) for source in self.sources)
        return named - {"exclude"} if tells else frozenset()

    @cached_property
    def has_ages(self) -> bool:
        """Whether its conditions say since when they hold."""
        is_dated = all(getattr(source, "tells_ages", True) for source in self.sources)
        return bool(self.facts) and is_dated and any(f.name == "olderThan" for f in self.fields)

    @cached_property
    def transactions(self) -> tuple[str, ...]:
        _, bracket, codes = self.description.removesuffix(")").rpartition(" (")
        return tuple(codes.split(", ")) if bracket and codes.isupper() else ()

    @cached_property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(table for source in self.sources for table in source.tables))

    @cached_property
    def cross_client(self) -> bool:
        return _CROSS_CLIENT.issuperset(self.tables) and bool(self.sources)

    @property
    def rights(self) -> tuple[str, ...]:
        """The least that the SAP user needs, beyond what every check does."""
        tables = [f"S_TABU_NAM: ACTVT 03, TABLE {', '.join(self.tables)}"] if self.tables else []
        return (*tables, *self.other_rights)


def named(what: str, field: str = "name") -> tuple[FilterField, FilterField]:
    return FilterField(field, f"Only these {what}"), FilterField("exclude", f"Not these {what}")
