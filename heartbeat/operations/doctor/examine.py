"""Trying all that an alert depends on, from the files to the channels."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from events.model import subjects
from events.model.effect import extras_without_effect, without_effect
from events.model.errors import BadInput
from events.model.lines import OS_LOGON
from events.model.state import State
from events.model.task import read_task
from events.model.text import counted
from events.rules import blocks, verdicts
from events.rules.assignment import check_for
from events.rules.merge import declined_lately
from heartbeat.checks.assignment import probes
from heartbeat.checks.check import Check
from heartbeat.checks.dumps import DUMPS
from heartbeat.operations.call import Call
from heartbeat.operations.doctor import (
    Grade,
    Report,
    Result,
    channels,
    control,
    model,
    report,
    systems,
)
from heartbeat.operations.preset import morning

TASKS_NAMED = 20
_HELD = {
    "not-enabled": ("enabled is false in the settings.", "Set enabled = true."),
    "paused": ("It is paused.", "Run: heartbeat resume"),
}


async def examine(call: Call, *, send: bool) -> Report:
    state = call.state
    needs = _needs(call)
    tried = await asyncio.gather(
        *(_connection(call, id, needs[id]) for id in state.policy.connections),
        model.examine(call),
        channels.examine(call, send=send),
    )
    outside = [result for results in tried for result in results]
    return report([*_files(call), *_tasks(state), *outside, *_service(call)])


async def _connection(call: Call, id: str, needs: systems.Needs) -> list[Result]:
    abap, sapcontrol = await asyncio.gather(
        systems.examine(call, id, needs),
        control.examine(call, id, needs.through_control, has_tasks=needs.tasks > 0),
    )
    return abap + sapcontrol


def _needs(call: Call) -> dict[str, systems.Needs]:
    found: dict[str, systems.Needs] = defaultdict(systems.Needs)
    for watch in call.state.tasks.values():
        if not (blocks.is_checked(watch) and watch.task):
            continue
        check = check_for(call.state, call.assign, watch.task, watch.plan)
        needs = found[watch.connection or ""]
        needs.tasks += 1
        needs.dumps |= any(source is DUMPS for source, _ in check.parts)
        for table, select in probes(check).items():
            needs.tables.setdefault(table, (select, []))[1].append(watch.id)
        if check.parts:
            type = check.assignment.type
            name = watch.id if type in ("query", "agent") else type
            _by_line(needs, check).setdefault(name, []).append(check)
    for id in call.state.policy.connections.keys() - found.keys():
        for check in _morning_checks(call, id):
            _by_line(found[id], check)[check.assignment.type] = [check]
    return found


def _by_line(needs: systems.Needs, check: Check) -> dict[str, list[Check]]:
    return needs.through_control if check.assignment.via else needs.checks


def _morning_checks(call: Call, connection: str) -> Iterator[Check]:
    """What a system would be asked, for whoever must answer for it before any task is added."""
    for document in morning(connection, "production"):
        with suppress(BadInput):  # the connection cannot serve it, or allowTables forbids it
            yield check_for(call.state, call.assign, read_task(document))


def _files(call: Call) -> list[Result]:
    fix = "Correct the file, and save it."
    results = [Result("files", "read", "failed", text, fix) for text in call.service.warnings]
    results = results or [Result("files", "read", "ok", "The settings and the watchlist are sound")]
    state = call.state
    for note in call.service.outside.settings.notes:
        results.append(Result("files", "settings", "warning", note, "Correct heartbeat.toml."))
    unused = extras_without_effect(state.file_extras)
    for note in (*declined_lately(state, call.now).values(), *unused)[:TASKS_NAMED]:
        results.append(Result("files", "watchlist", "warning", note, "Look at heartbeat.json."))
    if not state.policy.connections:
        detail = "No SAP system is configured, so only reminders work."
        results.append(Result("files", "connections", "warning", detail, "Run: heartbeat init"))
    return results


def _tasks(state: State) -> list[Result]:
    results = []
    for watch in state.tasks.values():
        subject = subjects.task(watch.id)
        fix = f"Correct it in heartbeat.json, or with: heartbeat edit {watch.id}"
        if not watch.enabled:
            continue
        if problem := watch.assignment.problem:
            outcome: Grade = "warning" if blocks.awaits_zone(state, watch) else "failed"
            results.append(Result(subject, "valid", outcome, problem, fix))
        elif health := state.health.get(subject):
            command = "resume" if health.fault.part else "trigger"
            id = watch.connection if health.fault.part == OS_LOGON else watch.id
            fix = f"Correct that, then run: heartbeat {command} {id}"
            results.append(Result(subject, "last check", "failed", health.fault.message, fix))
        elif health := state.health.get(subjects.cut(watch.id)):
            results.append(Result(subject, "last check", "warning", health.fault.message, fix))
        elif watch.assignment.judged and (why := verdicts.why_no_model(state, watch, state.at)):
            detail = f"Its instructions are not applied, so every finding goes out. {why}"
            fix = "Use a model, or put the instructions as filters or a query."
            results.append(Result(subject, "instructions", "warning", detail, fix))
        for warning in without_effect(watch.document).values():
            results.append(Result(subject, "fields", "warning", warning, fix))
    results.sort(key=lambda result: result.outcome != "failed")
    if rest := results[TASKS_NAMED:]:
        detail = f"There are {len(rest):,} more."
        results[TASKS_NAMED:] = [
            Result("tasks", "others", rest[0].outcome, detail, "See: heartbeat list")
        ]
    return results or [Result("tasks", "valid", "ok", counted(len(state.tasks), "task(s)"))]


def _service(call: Call) -> list[Result]:
    reasons = [_HELD[block.cause] for block in blocks.of_service(call.state, call.now)]
    if call.service.duty != "service":
        reasons.insert(0, ("It is not running.", "Run: heartbeat start"))
    if not reasons:
        return [Result("service", "running", "ok", "It is running")]
    return [
        Result("service", "running", "warning", f"Nothing is being checked. {why}", fix)
        for why, fix in reasons
    ]
