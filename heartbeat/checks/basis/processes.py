"""Work processes: too few free of a type, or one that is private, stopped or long at work."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from events.model.errors import Fault, Trouble
from events.model.finding import Finding, Measure, Reading, Window
from events.model.policy import Capability
from events.model.text import one_line
from events.model.times import show_duration
from heartbeat.checks.basis.visit import ControlSource, Visit, require_some, succeeded, unread
from heartbeat.checks.beat import BeatReader, attempt, together
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.filters import Filters, passes
from heartbeat.sap.control.replies import Instance, Item
from heartbeat.sap.dumps import number

TYPES = ("DIA", "BTC", "UPD", "UP2", "SPO", "ENQ")
_IS_FREE = 2  # of WP_ISTATUS, as WP_STATUS is translated
_NOUN = "work process limit(s)"
_EMPTY = "{} gave an empty list, as SAP does without the right. Try S_RZL_ADM with ACTVT 03."


class Process(NamedTuple):
    number: str
    type: str
    pid: str
    is_free: bool
    is_stopped: bool
    reason: str
    seconds: int
    user: str
    program: str


def _type(text: str) -> str:
    type = "BTC" if text == "BGD" else text
    return type if type in TYPES else "other"


def _is_stopped(status: str) -> bool:
    return status.lower().startswith(("stop", "ended"))


def of_sapcontrol(item: Item) -> Process:
    status = item.get("Status", "")
    return Process(
        item.get("No", "0"),
        _type(item.get("Typ", "")),
        item.get("Pid", ""),
        status == "Wait",
        _is_stopped(status),
        item.get("Reason", ""),
        number(item.get("Time", "")),
        item.get("User", ""),
        item.get("Program", ""),
    )


def _of_rfc(row: dict[str, Any], own_user: str) -> Process:
    cells = defaultdict(str, {name: str(value).strip() for name, value in row.items()})
    is_this_call = cells["WP_BNAME"] == own_user.upper()
    return Process(
        cells["WP_NO"],
        _type(cells["WP_TYP"]),
        cells["WP_PID"],
        number(cells["WP_ISTATUS"]) == _IS_FREE or is_this_call,
        _is_stopped(cells["WP_STATUS"]),
        cells["WP_WAITING"],
        number(cells["WP_ELTIME"]),
        cells["WP_BNAME"],
        cells["WP_REPORT"],
    )


def judge(tables: dict[str, list[Process] | Fault], filters: Filters) -> Reading:
    limits, unseen = unread("wp", "work processes", tables)
    measures = []
    for instance, processes in succeeded(tables):
        for type in dict.fromkeys(process.type for process in processes):
            alike = [process for process in processes if process.type == type]
            free = sum(process.is_free for process in alike)
            measures.append(Measure("work_processes", len(alike), (instance, type)))
            measures.append(Measure("work_processes_free", free, (instance, type)))
            if passes(filters, name=type):
                found = list(_too_few(instance, alike, free, filters.percent))
                found += (f for one in alike for f in _stuck(instance, one, filters.older_than))
                limits += (replace(each, facts=filters.facts(name=type)) for each in found)
    return Reading(
        limits=tuple(limits), holds_for=filters.holds_for, unseen=unseen, measures=tuple(measures)
    )


def _too_few(instance: str, alike: list[Process], free: int, percent: float) -> Iterator[Finding]:
    if 100 * (len(alike) - free) < percent * len(alike):
        return
    type = alike[0].type
    programs = [process.program for process in alike if process.program and not process.is_free]
    most = max(programs, key=programs.count, default=None)
    summary = f"{len(alike) - free} of {len(alike)} are busy"
    yield Finding(
        f"wp:{instance}|{type}",
        one_line(f"{summary}, {programs.count(most)} of them with {most}" if most else summary),
        _NOUN,
        title=f"{instance} has too few free {type} work processes",
        cause=f"wp:{instance}|{type}",
    )


def _stuck(instance: str, process: Process, longest: float | None) -> Iterator[Finding]:
    is_long = longest and process.type != "BTC" and process.seconds >= longest
    if process.is_free:
        return
    if process.reason == "PRIV":
        kind, state = "priv", "is in PRIV mode"
    elif process.is_stopped:
        kind, state = "stopped", "is stopped"
    elif longest and is_long:
        kind, state = "long", f"has run for over {show_duration(longest)}"
    else:
        return
    details = [
        f"Number {process.number}, process id {process.pid}",
        process.user and f"user {process.user}",
        process.program and f"program {process.program}",
    ]
    yield Finding(
        one_line(f"wp:{instance}|{kind}|{process.number}|{process.pid}|{process.user}", 200),
        one_line(", ".join(filter(None, details))),
        _NOUN,
        title=f"A {process.type} work process of {instance} {state}",
        cause=f"wp:{instance}|{process.type}|{kind}",
    )


class ThroughControl(ControlSource):
    methods = ("ABAPGetWPTable",)
    tells_ages = False

    async def read(self, visit: Visit, filters: Filters, window: Window) -> Reading:
        async def table(instance: Instance) -> list[Process]:
            return list(map(of_sapcontrol, await visit.ask(instance, "ABAPGetWPTable")))

        return judge(await visit.of_each("ABAP", table), filters)


class ThroughRfc:
    @property
    def needs(self) -> Capability:
        return "functions"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        async def table(server: str) -> list[Process]:
            reply = await beat.ask(lambda: beat.sap.call("TH_WPINFO", SRVNAME=server))
            if not reply.get("WPLIST"):
                raise Trouble("forbidden", _EMPTY.format("TH_WPINFO"))
            return [_of_rfc(row, beat.sap.username) for row in reply["WPLIST"]]

        listed = await beat.ask(lambda: beat.sap.call("TH_SERVER_LIST"))
        rows = [*listed.get("LIST", ()), *listed.get("LIST_IPV6", ())]
        servers = sorted({one_line(str(row.get("NAME", "")), 40) for row in rows} - {""})
        if not servers:
            raise Trouble("forbidden", _EMPTY.format("TH_SERVER_LIST"))
        found = await together(attempt(table(server)) for server in servers)
        tables = require_some(dict(zip(servers, found, strict=True)))
        return [judge(tables, filters) for filters, _ in asks]


THROUGH_CONTROL, THROUGH_RFC = ThroughControl(), ThroughRfc()
