"""The settings that the rules depend on. They enter the log, so they hold no address or key.

Fields at their default are stored too, so that a default can change.
"""

from datetime import date, datetime, timedelta
from typing import Literal

from msgspec import Struct

from events.model.incident import Labels
from events.model.times import local, zone_of

CONSOLE = "stdout"  # the channel that is always there
DESKTOP = "desktop"  # the channel that is there when no other is configured

# What a connection can do. A check names those that it needs.
Capability = Literal[
    "sql",  # plain columns of one table
    "full-sql",  # joins, groups and subqueries too
    "dumps",
    "functions",
]
OVER_ADT: tuple[Capability, ...] = ("sql", "full-sql", "dumps")
OVER_RFC: tuple[Capability, ...] = ("sql", "dumps", "functions")


class ActiveHours(Struct, frozen=True):
    """A daily window, in minutes after midnight. An end at or before the start is the next day."""

    start: int
    end: int
    timezone: str | None = None
    days: tuple[int, ...] = (0, 1, 2, 3, 4, 5, 6)  # on which a window opens; Monday is 0

    def next_open(self, now: float, zone: str) -> float:
        """`now` inside a window, else the start of the next one."""
        zone = self.timezone or zone
        today = local(now, zone).date()
        for day in (today + timedelta(days=n) for n in range(-1, 9)):
            if day.weekday() in self.days:
                end = self.end if self.end > self.start else self.end + 24 * 60
                if now < _moment(day, end, zone):
                    return max(now, _moment(day, self.start, zone))
        return now

    def __str__(self) -> str:
        return "-".join(f"{m // 60:02}:{m % 60:02}" for m in (self.start, self.end))


def _moment(day: date, minutes: int, zone: str) -> float:
    midnight = datetime(day.year, day.month, day.day, tzinfo=zone_of(zone))
    return (midnight + timedelta(minutes=minutes)).timestamp()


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

    def route(self, channel: str) -> Route:
        """The two built-in channels have one too."""
        return self.channels.get(channel) or (_PACED if channel == DESKTOP else _PLAIN)


_PLAIN, _PACED = Route(), Route(pace=True)
