"""Old locks, and a lock table that fills. A lock's argument is a business key, and is not kept."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from msgspec.structs import replace

from events.model.errors import Fault, Trouble
from events.model.finding import Finding, Measure, Reading, Window
from events.model.policy import Capability
from events.model.text import counted, one_line
from events.model.times import moments, show_duration
from heartbeat.checks.basis.visit import SEE_INSTANCES, ControlSource, Visit, unread
from heartbeat.checks.beat import BeatReader, attempt
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.filters import Filters, passes
from heartbeat.sap.control import replies
from heartbeat.sap.control.replies import Item
from heartbeat.sap.dumps import number

HELD_BY_DESIGN = "/SDF/"
_POOLS = ("locks", "owner", "arguments")


class Lock(NamedTuple):
    table: str
    user: str
    client: str
    transaction: str
    taken: datetime | None  # on its host's clock


def of_sapcontrol(item: Item) -> Lock:
    owner = "owner" if number(item.get("use-count-owner", "")) else "owner-vb"
    names = (item.get(key, "") for key in ("lock-name", "user", "client", "transaction"))
    table, user, client, transaction = names
    return Lock(table, user, client, transaction, replies.wall_clock(item.get(owner, "")[:14]))


def _of_rfc(row: dict[str, Any]) -> Lock:
    cells = defaultdict(str, {name: str(value).strip() for name, value in row.items()})
    stamps = (cells["GTDATE"] + cells["GTTIME"], cells["GUSR"][:14], cells["GUSRVB"][:14])
    taken = next(filter(None, map(replies.wall_clock, stamps)), None)
    return Lock(cells["GNAME"], cells["GUNAME"], cells["GCLIENT"], cells["GTCODE"], taken)


def judge(
    locks: list[Lock],
    filters: Filters,
    now: float,
    moment_of: Callable[[datetime], float],
    say: Callable[[float], str],
) -> Reading:
    """The locks that one session took together are one finding."""
    sessions = defaultdict(list)
    for lock in locks:
        if lock.taken and not lock.table.startswith(HELD_BY_DESIGN):
            sessions[lock.user, lock.client, lock.transaction, lock.taken].append(lock.table)
    findings, oldest = [], 0.0
    for (user, client, transaction, taken), all_tables in sessions.items():
        since = moment_of(taken)
        oldest = max(oldest, now - since)
        tables = [table for table in all_tables if passes(filters, name=table, user=user)]
        if not tables or now - since < (filters.older_than or 0):
            continue
        where = "".join(
            [client and f" in client {client}", transaction and f", from {transaction}"]
        )
        names = ", ".join(sorted(set(tables))[:5])
        # A rule on one table must not set aside the locks on the others.
        facts = {"user": user} | ({"name": tables[0]} if len(set(tables)) == 1 else {})
        summary = f"{counted(len(tables), 'lock(s)')} on {names} since {say(since)}{where}"
        findings.append(
            Finding(
                one_line(f"lock:{user}|{client}|{transaction}|{taken:%Y%m%d%H%M%S}", 200),
                one_line(summary),
                "old lock(s)",
                since=since,
                title=one_line(
                    f"{user} has held locks for over {show_duration(filters.older_than or 0)}"
                ),
                cause=one_line(f"locks of {user}"),
                facts=filters.facts(**facts),
            )
        )
    measures = (Measure("locks", len(locks)), Measure("oldest_lock_seconds", round(oldest)))
    return Reading(tuple(findings), measures=measures)


def _fullness(statistic: Item) -> Iterator[tuple[float, str]]:
    for pool in _POOLS:
        used, size = (number(statistic.get(f"{pool}-{figure}", "")) for figure in ("now", "max"))
        if size:
            yield used / size, f"{used:,} of {size:,} {pool.removesuffix('s')}s are in use"


class ThroughControl(ControlSource):
    methods = ("EnqGetLockTable", "EnqGetStatistic")

    async def read(self, visit: Visit, filters: Filters, window: Window) -> Reading:
        servers = visit.running("ENQUE") or visit.running("ABAP")
        if not servers:
            raise Trouble("unavailable", f"No instance with the locks is running. {SEE_INSTANCES}")
        server = servers[0]
        locks = list(map(of_sapcontrol, await visit.ask(server, "EnqGetLockTable")))
        # Its work process stamps a lock, and not the enqueue server.
        clocks = [await attempt(visit.clock_of(each)) for each in visit.running("ABAP")[:1]]
        known = [clock for clock in clocks if not isinstance(clock, Fault)]
        clock = known[0] if known else await visit.clock_of(server)
        reading = judge(locks, filters, visit.now, clock, visit.say)

        statistic = await attempt(visit.ask(server, "EnqGetStatistic"))
        limits, unseen = unread("lock-table", "lock statistics", {server.name: statistic})
        measures = reading.measures
        fullest = (
            None if isinstance(statistic, Fault) else max(_fullness(statistic[0]), default=None)
        )
        if fullest:
            ratio, summary = fullest
            measures += (Measure("lock_table_ratio", ratio),)
            if 100 * ratio >= filters.percent:
                id, title = f"lock-table:{server.name}|full", "The lock table is filling up"
                limits.append(Finding(id, summary, "lock table(s)", title=title, cause=id))
        return replace(
            reading,
            limits=tuple(limits),
            holds_for=filters.holds_for,
            unseen=unseen,
            measures=measures,
        )


class ThroughRfc:
    @property
    def needs(self) -> Capability:
        return "functions"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        zone = beat.need_zone()
        # Left out, the client and the user would be the caller's own.
        reply = await beat.ask(lambda: beat.sap.call("ENQUEUE_READ", GCLIENT="", GUNAME="*"))
        if "ENQ" not in reply or reply.get("SUBRC"):
            raise Trouble("bad-reply", "ENQUEUE_READ could not read the lock table.")
        locks = list(map(_of_rfc, reply["ENQ"]))
        return [
            judge(locks, filters, beat.now, lambda wall: moments(wall, zone)[0], beat.say)
            for filters, _ in asks
        ]


THROUGH_CONTROL, THROUGH_RFC = ThroughControl(), ThroughRfc()
