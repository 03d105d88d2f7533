"""Watches on single transport requests: their release, and their import."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache

from events.model.errors import Fault
from events.model.finding import Finding, Reading
from events.model.policy import Capability
from events.model.text import one_line
from events.model.times import moments
from heartbeat.checks.beat import BeatReader, attempt, batches, together
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.rows import Row, row_id, rows_of, wall_clock
from heartbeat.sap.port import Select
from heartbeat.sap.sql import literal, parse

BATCH = 250
FAILED = 8  # return codes from here on
# The log also has the steps of the export, and of a test import.
_NOT_IMPORTING = frozenset("EePXf")
_STATUS = {
    "D": "modifiable",
    "L": "modifiable and protected",
    "O": "being released",
    "P": "being prepared for release",
    "R": "released",
    "N": "released with import protection",
}


def _is_bare(name: str) -> bool:
    """As in K900123, without the id of the system that it comes from."""
    return len(name) == 7 and name[0] == "K"


@lru_cache(maxsize=256)  # the same requests are asked for on every beat
def _by_request(table: str, columns: tuple[str, ...], names: tuple[str, ...]) -> Select:
    tests = [f"TRKORR LIKE {literal('___' + name)}" for name in names if _is_bare(name)]
    if whole := [literal(name) for name in names if not _is_bare(name)]:
        tests.append(f"TRKORR IN ( {', '.join(whole)} )")
    return parse(f"SELECT {', '.join(columns)} FROM {table} WHERE {' OR '.join(tests)}")


class _RequestWatch:
    """Looks up all the requests that tasks name, in batches."""

    table: str
    columns: tuple[str, ...]

    @property
    def needs(self) -> Capability:
        return "sql"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {self.table: self.columns}

    def judge(self, name: str, rows: list[Row], beat: BeatReader) -> Outcome:
        raise NotImplementedError

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        named = [filters.get("transport") for filters, _ in asks]
        names = list(dict.fromkeys([name for some in named for name in some]))
        jobs = [self._look_up(beat, batch) for batch in batches(names, BATCH)]
        outcomes: dict[str, Outcome] = {}
        for batch, found in zip(batches(names, BATCH), await together(jobs), strict=True):
            outcomes.update(zip(batch, found, strict=True))
        return [
            outcomes[some[0]]
            if len(some) == 1
            else _joined({name: outcomes[name] for name in some})
            for some in named
        ]

    async def _look_up(self, beat: BeatReader, names: Sequence[str]) -> Sequence[Outcome]:
        found = await attempt(self._rows(beat, names))
        if isinstance(found, Fault):
            return [found] * len(names)
        if found is not None:
            return [self._one(name, found, beat) for name in names]
        if len(names) == 1:
            return [Fault("bad-reply", f"{self.table} has too many rows for {names[0]}.")]
        halves = await together(self._look_up(beat, h) for h in batches(names, -(-len(names) // 2)))
        return [outcome for half in halves for outcome in half]

    async def _rows(self, beat: BeatReader, names: Sequence[str]) -> dict[str, list[Row]] | None:
        """Rows by whole name and by bare name; None if the cap cut them."""
        bare = [name for name in names if _is_bare(name)]
        table = await beat.select(_by_request(self.table, self.columns, tuple(names)))
        if table.cut:
            return None
        found = defaultdict(list)
        for row in rows_of(table, self.columns):
            found[row["TRKORR"]].append(row)
            if bare and _is_bare(row["TRKORR"][3:]):
                found[row["TRKORR"][3:]].append(row)
        if any(len(_requests(found[name])) > 1 for name in bare):
            beat.memory.known["sid"] = (await beat.ask(beat.sap.system_id, optional=True)).sid
        return found

    def _one(self, name: str, found: dict[str, list[Row]], beat: BeatReader) -> Outcome:
        rows = found.get(name, [])
        if _is_bare(name) and len(requests := _requests(rows)) > 1:
            if (own := beat.memory.known.get("sid", "") + name) not in requests:
                return Fault(
                    "not-found", f"{name} may be {' or '.join(requests)}. Name it in full."
                )
            rows = found[own]
        return self.judge(rows[0]["TRKORR"] if rows else name, rows, beat)


def _requests(rows: list[Row]) -> list[str]:
    return sorted({row["TRKORR"] for row in rows})


def _joined(outcomes: dict[str, Outcome]) -> Outcome:
    """A request that is unknown fails the check, unless that would hide news of another."""
    readings = [outcome for outcome in outcomes.values() if isinstance(outcome, Reading)]
    findings = [finding for reading in readings for finding in reading.findings]
    has_news = bool(findings)
    awaited = sum(reading.awaited or 0 for reading in readings)
    for name, outcome in outcomes.items():
        if isinstance(outcome, Reading):
            continue
        if outcome.kind != "not-found" or not has_news:
            return outcome
        findings.append(_unknown(name, outcome))
        awaited += 1
    note = one_line("; ".join(reading.note for reading in readings if reading.note))
    return Reading(tuple(findings), note=note, awaited=awaited)


def _unknown(name: str, fault: Fault) -> Finding:
    id = f"unknown:{name}"
    return Finding(id, fault.message, "unknown transport(s)", cause=id)


class Releases(_RequestWatch):
    table = "E070"
    columns = ("TRKORR", "TRSTATUS", "AS4USER", "AS4DATE", "AS4TIME")

    def judge(self, name: str, rows: list[Row], beat: BeatReader) -> Outcome:
        if not rows:
            return Fault("not-found", f"There is no transport {name} in this system.")
        row, status = rows[0], rows[0]["TRSTATUS"]
        note = f"{name} is {_STATUS.get(status, 'in an unknown status')} ({status})"
        if status not in ("R", "N"):
            return Reading(note=note, awaited=1)
        wall, zone = wall_clock(row, ("AS4DATE", "AS4TIME")), beat.zone_if_known
        owner = f" of {row['AS4USER']}" if row["AS4USER"] else ""
        when = f" at {beat.say_wall_clock(wall)}" if wall else ""
        finding = Finding(
            f"released:{name}",  # without the status, so that R to N is no news
            one_line(f"Transport {name}{owner} was released{when}"),
            "released transport(s)",
            since=moments(wall, zone)[0] if wall and zone else None,
            title=f"Transport {name} released",
            welcome=True,
        )
        return Reading((finding,), note=note, awaited=0)


class Imports(_RequestWatch):
    table = "TPALOG"
    key = ("TRKORR", "TARSYSTEM", "TRSTEP", "RETCODE", "TRTIME")
    columns = (*key, "TRCLI")

    def judge(self, name: str, rows: list[Row], beat: BeatReader) -> Outcome:
        # Only the last run of a step in a client counts, so that a repeat can mend a failure.
        targets: dict[str, dict[tuple[str, str], Row]] = defaultdict(dict)
        for row in sorted(rows, key=lambda row: row["TRTIME"]):
            if row["TRSTEP"] not in _NOT_IMPORTING:
                targets[row["TARSYSTEM"]][row["TRSTEP"], row["TRCLI"]] = row
        findings = []
        for target, steps in targets.items():
            worst = min(steps.values(), key=lambda r: (-_code(r), r["TRSTEP"] != "I", r["TRTIME"]))
            if _code(worst) < FAILED and not any(map(_has_imported, steps.values())):
                continue
            findings.append(self._finding(name, target, worst))
        if not findings:
            return Reading(note=f"{name} is not imported yet", awaited=1)
        return Reading(tuple(findings), awaited=0)

    def _finding(self, name: str, target: str, worst: Row) -> Finding:
        code = _code(worst)
        how = "imported" if code == 0 else "imported with warnings"
        title = f"Transport {name} {how} (return code {code})"
        if code >= FAILED:
            how = "failed to import"
            title = f"Import of {name} failed with code {code}"
        step = f" in step {worst['TRSTEP']}" if code else ""
        if code and worst["TRCLI"].isdecimal():
            step += f", client {worst['TRCLI']}"
        return Finding(
            row_id("import", [worst[column] for column in self.key]),
            one_line(f"Transport {name} {how} into {target}: return code {code}{step}"),
            "transport import(s)",
            title=title,
            cause=f"import of {name} into {target}",
            welcome=code < FAILED,
        )


def _has_imported(row: Row) -> bool:
    return row["TRSTEP"] == "I" and row["RETCODE"].isdecimal()


def _code(row: Row) -> int:
    """A step that is still under way has no code yet."""
    return int(row["RETCODE"]) if row["RETCODE"].isdecimal() else 0


RELEASES, IMPORTS = Releases(), Imports()
