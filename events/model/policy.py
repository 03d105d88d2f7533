"""The settings that the rules depend on. They enter the log, so they hold no secret.

Fields at their default are stored too, so that a default can change.
"""

from typing import Literal

from msgspec import Struct

from events.model.hours import ActiveHours
from events.model.incident import Labels
from events.model.schedule import Schedule

CONSOLE = "stdout"  # the channel that is always there
DESKTOP = "desktop"  # the channel that is there when no other is configured

# What a connection can do. A check names those that it needs.
Capability = Literal[
    "sql",  # plain columns of one table
    "full-sql",  # joins, groups and subqueries too
    "dumps",
    "functions",
    "adt",  # its other feeds
    "https",
    "sapcontrol",
    "sapcontrol-logon",
    "sapcontrol-https",
]
OVER_ADT: tuple[Capability, ...] = ("sql", "full-sql", "dumps", "adt")
OVER_RFC: tuple[Capability, ...] = ("sql", "dumps", "functions")


class Maintenance(Struct, frozen=True, omit_defaults=True):
    """A silence that comes round."""

    schedule: Schedule
    length: float
    connections: tuple[str, ...]  # patterns
    reason: str = ""


class Route(Struct, frozen=True, omit_defaults=True, rename="camel"):
    """Which alerts a channel takes, and where to. An empty filter takes all."""

    priorities: tuple[str, ...] = ()
    connections: tuple[str, ...] = ()  # patterns such as "prd*"
    categories: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    labels: Labels = {}  # whose values are patterns
    pace: bool = False
    after: float = 0
    repeat_every: float = 0
    mirror: Literal["pagerduty", "alertmanager"] | None = None  # it keeps the state of incidents
    to: str = ""  # such as "Slack", or "mail to basis@example.com"
    address: str = ""  # a digest, to notice a change


class ConnectionPolicy(Struct, frozen=True, rename="camel"):
    address: str = ""  # a digest of host and client, to notice a change
    capabilities: tuple[Capability, ...] = OVER_ADT
    timezone: str | None = None  # overrides what the system says
    share_with_model: bool = True
    allow_tables: tuple[str, ...] | None = None  # upper-case patterns; None allows all
    labels: Labels = {}
    web_gui: str = ""  # the link to SAP GUI for HTML, but for its transaction

    @property
    def has_abap(self) -> bool:
        """Else it has sapcontrol alone."""
        return "sql" in self.capabilities


class Policy(Struct, frozen=True, rename="camel"):
    enabled: bool = True
    every: float = 300.0
    active_hours: ActiveHours | None = None
    timezone: str | None = None
    host_zone: str = "UTC"
    max_consecutive_errors: int = 20
    model: str | None = None
    tokens_per_day: int = 200_000
    digest: int | None = None  # minutes after midnight
    connections: dict[str, ConnectionPolicy] = {}  # by lower-case id
    channels: dict[str, Route] = {}
    maintenance: dict[str, Maintenance] = {}

    def route(self, channel: str) -> Route:
        """The two built-in channels have one too."""
        return self.channels.get(channel) or (_PACED if channel == DESKTOP else _PLAIN)


_PLAIN, _PACED = Route(), Route(pace=True)
