"""What a task knows of many rows, held against a plain full read after each beat.

The limits are small here, so that a few dozen rows are paged, stocked and told as backlogs.
"""

import asyncio
import itertools
from collections import Counter

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from actors.ports import Read
from events.apply import memory
from events.model.finding import LATENESS, Reading, Window, unpacked
from events.model.state import State, Watch
from events.model.task import read_task
from events.model.times import DAY, HOUR, MINUTE
from events.rules import backlogs, readings
from heartbeat.checks import survey
from heartbeat.checks.system import SapSystem
from tests.checks.landscape import builtin, landscape

CAP = 16
LONG_AGO = 400 * DAY
TASK = read_task({"id": "task", "connectionId": "dev100"})
CHECKS = {
    "all": builtin("idocs-error"),
    "orders": builtin("idocs-error", name="orders", exclude="INVOIC"),
    "aged": builtin("idocs-error", olderThan="20m", within="3d"),
    "stuck": builtin("idocs-stuck"),
    "calls": builtin("trfc-errors"),
    "refused": builtin("trfc-errors", error="*logon*"),
    "queues": builtin("queues-blocked"),
}
TABLES = {
    "EDIDC": ("STATUS", ("51", "56", "64", "53"), "UPDDAT", "UPDTIM"),
    "ARFCSSTATE": (
        "ARFCSTATE",
        ("SYSFAIL", "CPICERR", "RECORDED", "SENDED"),
        "ARFCDATUM",
        "ARFCUZEIT",
    ),
    "TRFCQOUT": ("QSTATE", ("SYSFAIL", "READY", "READY", "NOSEND"), "QRFCDATUM", "QRFCUZEIT"),
}

tables = st.sampled_from(["EDIDC", "EDIDC", "ARFCSSTATE", "TRFCQOUT"])
states, picks = st.integers(0, 3), st.integers(0, 999)
# On time, written late, from a clock that is off either way, and dated far back.
ages = st.sampled_from([0, 0, 10 * MINUTE, 3 * HOUR, LATENESS - MINUTE, -2 * HOUR, LONG_AGO])
change = st.one_of(
    st.tuples(st.just("come"), tables, st.sampled_from([1, 1, 3, 25]), states, ages),
    st.tuples(st.just("go"), tables, st.sampled_from([1, 1, 3, 60]), picks),
    st.tuples(st.just("move"), tables, picks, states, st.none() | ages),
)
beats = st.tuples(
    st.lists(change, max_size=4),
    st.sampled_from([0, 5 * MINUTE, 5 * MINUTE, 5 * MINUTE, 25 * MINUTE, 7 * HOUR, 2 * DAY]),
    st.sampled_from(["", "", "", "", "lost", "restart"]),
)


class World:
    def __init__(self, dev, names):
        self.dev, self.sap = dev, dev.simulator
        self.serial = itertools.count(1)
        self.watches = {name: Watch(id=name, number=0, document={}) for name in names}
        self.sap.execute("DELETE FROM ARFCSSTATE")

    def come(self, table, count, state, age):
        column, values, *stamp = TABLES[table]
        for n in itertools.islice(self.serial, count):
            row = {"ARFCTIDCNT": f"{n * 37 % 4096:04X}"}
            if table == "EDIDC":
                row = {"DOCNUM": n * 37 % 1009, "MESTYP": ("ORDERS", "INVOIC", "MATMAS")[n % 3]}
            elif table == "ARFCSSTATE":
                row |= {"ARFCDEST": "CRM", "ARFCMSG": ("Logon failed", "Time-out")[n % 2]}
            else:
                row |= {"QNAME": f"Q{n % 7}", "DEST": "CRM"}
            self.sap.insert(table, **row, **{column: values[state]}, **self.dev.ago(age, *stamp))

    def some(self, table, count, pick):
        rows = [row for (row,) in self.sap.execute(f"SELECT rowid FROM {table}")]
        start = pick % max(len(rows), 1)
        return ", ".join(map(str, (rows[start:] + rows[:start])[:count]))

    def go(self, table, count, pick):
        self.sap.execute(f"DELETE FROM {table} WHERE rowid IN ({self.some(table, count, pick)})")

    def move(self, table, pick, state, age):
        column, values, *stamp = TABLES[table]
        cells = {column: values[state]} | ({} if age is None else self.dev.ago(age, *stamp))
        changes = ", ".join(f"{name} = :{name}" for name in cells)
        rows = self.some(table, 1, pick)
        self.sap.execute(f"UPDATE {table} SET {changes} WHERE rowid IN ({rows})", cells)

    async def beat(self, *, is_lost=False):
        now = self.dev.clock.now()
        reads = [
            Read(CHECKS[name], readings.window(w, TASK, now), w.conditions, None, name, w.backlogs)
            for name, w in self.watches.items()
        ]
        result = await self.dev.system.read(reads)
        for watch, reading in zip(self.watches.values(), result.outcomes, strict=True):
            assert isinstance(reading, Reading) and not reading.cut, reading
            news = readings.observe(watch, TASK, reading, result.read_at, now)
            if is_lost:
                continue
            if news is None:
                memory.succeeded(watch, now, result.read_at, DAY)
                continue
            before = known(watch)
            memory.checked(watch, news, State().terms)
            told = [id for f in news.appeared for id in unpacked(news.backlogs.get(f.id, f.id))]
            assert sorted(told) == sorted(known(watch) - before), "it told of what it knew"

    async def truth(self):
        """Few enough rows to be read whole, by a reader that remembers nothing."""
        plain = SapSystem(self.dev.system.sap, self.dev.clock)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("heartbeat.checks.scan_run.FEW_WITH_COUNTS", 10_000)
            patch.setattr("heartbeat.checks.scan_run.FEW_WITHOUT", 10_000)
            found = await plain.read([Read(CHECKS[name], Window()) for name in self.watches])
        ids = ({finding.id for finding in reading.findings} for reading in found.outcomes)
        return dict(zip(self.watches, ids, strict=True))

    def knows(self):
        return {name: known(watch) for name, watch in self.watches.items()}


def known(watch):
    ids = Counter(id for key in watch.conditions for id in unpacked(watch.backlogs.get(key, key)))
    assert ids.total() == len(ids) == sum(finding.count for finding in watch.conditions.values())
    return set(ids)


def is_seen_at_once(transport, changes):
    """What the docs promise of the next beat. All else is seen by the next sweep."""
    if transport == "rfc":
        return all(
            what == "come" and table != "TRFCQOUT" and not age for what, table, *_, age in changes
        )
    if len(changes) == 1:
        return changes[0][0] != "move" or changes[0][-1] != LONG_AGO
    # An entry that leaves a queue may unpark old ones.
    dated = (what == "go" or age not in (None, LONG_AGO) for what, *_, age in changes)
    return all(dated) and all(table != "TRFCQOUT" for _, table, *_ in changes)


async def run(transport, old_sql, names, backlog, story):
    async with landscape(transport, cap=CAP) as dev:
        dev.simulator.old_sql = old_sql
        world = World(dev, names)
        for table, state in itertools.product(TABLES, range(3)):
            world.come(table, backlog, state, (900 * DAY, 2 * DAY, 2 * HOUR)[state])
        await world.beat()
        assert world.knows() == await world.truth()
        is_exact = True
        for changes, wait, mishap in story:
            dev.clock.advance(wait)
            for name, *details in changes:
                getattr(world, name)(*details)
            if mishap == "restart":
                dev.system = SapSystem(dev.system.sap, dev.clock, cap=CAP)
            await world.beat(is_lost=mishap == "lost")
            is_exact &= is_seen_at_once(transport, changes)
            is_exact |= mishap == "restart" or wait > (HOUR if transport == "rfc" else 12 * HOUR)
            if is_exact and mishap != "lost":
                assert world.knows() == await world.truth()
        dev.clock.advance(61 * MINUTE if transport == "rfc" else 12 * HOUR + MINUTE)
        await world.beat()
        assert world.knows() == await world.truth()


@given(
    old_sql=st.booleans(),
    names=st.sets(st.sampled_from(sorted(CHECKS)), min_size=1).map(sorted),
    backlog=st.sampled_from([0, 6, 30]),
    story=st.lists(beats, max_size=6),
)
@settings(
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
def test_a_task_knows_what_a_full_read_finds(
    transport, monkeypatch, old_sql, names, backlog, story
):
    monkeypatch.setattr(backlogs, "ONE_BY_ONE", 8)
    monkeypatch.setattr(survey, "MOST_GROUPS", 40)
    monkeypatch.setattr(survey, "FEW_ROWS", 5)
    asyncio.run(run(transport, old_sql, names, backlog, story))
