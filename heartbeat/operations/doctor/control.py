"""Whether sapcontrol is there, which of its methods are open, and what opens the rest."""

import asyncio
from collections.abc import Iterator

from actors.runtime import deadline
from events.model import subjects
from events.model.errors import Fault, Trouble
from events.model.text import counted
from events.model.times import MINUTE
from events.rules.zones import display_zone
from heartbeat.checks.basis.system import ControlSystem
from heartbeat.checks.basis.visit import ControlSource
from heartbeat.checks.beat import attempt
from heartbeat.checks.check import Check
from heartbeat.operations.call import Call
from heartbeat.operations.doctor import Grade, Result, costs
from heartbeat.sap.control import survey
from heartbeat.sap.control.client import Control
from heartbeat.sap.control.replies import GRAY, Instance

LONGEST = 10 * MINUTE
NAMED = 10  # instances


async def examine(
    call: Call, id: str, checks: dict[str, list[Check]], has_tasks: bool
) -> list[Result]:
    """`checks` are those that go through sapcontrol."""
    settings, clock = call.service.outside.settings.connections[id], call.context.clock
    subject = subjects.connection(id)
    if settings.sapcontrol is None:
        found = await survey.find(settings, clock) if settings.seeks_sapcontrol else None
        if found is None:
            return []
        detail = f"It answers at {found.url}, and is not used. {found}"
        fix = (
            f'Add to the connection: sapcontrol = {{ url = "{found.url}" }}, or sapcontrol = false.'
        )
        return [Result(subject, "sapcontrol", "warning", detail, fix)]

    async def visit(system: ControlSystem) -> list[Result]:
        async with deadline(clock, LONGEST):
            results = await _tests(system.control, id, _methods_of(checks) if has_tasks else set())
            zone = display_zone(call.state, id)
            return results + await costs.examine(system, id, checks, zone, "sapcontrol")

    try:
        return await call.use_control(id, visit)
    except Trouble as trouble:
        fix = "Check sapcontrol's url and the network. Its ports are 5NN13, and 5NN14 for HTTPS."
        return [Result(subject, "sapcontrol", "failed", str(trouble), fix)]


def _methods_of(checks: dict[str, list[Check]]) -> set[str]:
    sources = (source for alike in checks.values() for check in alike for source, _ in check.parts)
    return {m for source in sources if isinstance(source, ControlSource) for m in source.methods}


async def _tests(control: Control, id: str, needed: set[str]) -> list[Result]:
    subject = subjects.connection(id)
    control.forget()
    instances = await control.instances()
    own = await survey.survey(control)
    names = ", ".join(f"{each.name} {each.colour.lower()}" for each in instances[:NAMED])
    detail = f"{own.sid or 'It'} has {counted(len(instances), 'instance(s)')}: {names}"
    results = [Result(subject, "sapcontrol", "ok", detail)]

    grade: Grade = "ok"
    if own.protected and not control.settings.username:
        grade = "failed" if needed.intersection(own.protected) else "warning"
    detail = str(own)
    fix = f"{own.how_to_open} Or give sapcontrol a username and a password."
    if own.protected and grade == "ok":
        detail += f" {own.how_to_open}"
    results.append(Result(subject, "methods", grade, detail, None if grade == "ok" else fix))

    running = [each for each in instances if each.colour != GRAY]
    surveys = await asyncio.gather(*(attempt(survey.survey(control, each)) for each in running))
    pairs = list(zip(running, surveys, strict=True))
    results += list(_of_instances(control, subject, pairs, needed))[:NAMED]
    return results + await _logon(control, subject, pairs)


def _of_instances(
    control: Control,
    subject: str,
    pairs: list[tuple[Instance, survey.Survey | Fault]],
    needed: set[str],
) -> Iterator[Result]:
    grade: Grade = "failed" if needed else "warning"
    for instance, found in pairs:
        test = f"instance {instance.name}"
        if isinstance(found, Fault):
            fix = "Give sapcontrol its domain, or name this host's address in its hosts."
            yield Result(subject, test, grade, found.message, fix)
        elif found.protected and control.settings.username and control.why_no_logon(instance):
            fix = "Use sapcontrol's https port, and list each instance's host in its hosts."
            yield Result(subject, test, grade, control.why_no_logon(instance), fix)


async def _logon(
    control: Control, subject: str, pairs: list[tuple[Instance, survey.Survey | Fault]]
) -> list[Result]:
    """One call that needs it, under rule 7."""
    for instance, found in pairs:
        if isinstance(found, Fault) or "ABAP" not in instance.features:
            continue
        if found.protected and not control.why_no_logon(instance):
            tried = await attempt(control.call(instance, found.protected[0]))
            if isinstance(tried, Fault):
                fix = f"Correct that, then run: heartbeat resume {control.settings.id}"
                return [Result(subject, "sapcontrol logon", "failed", tried.message, fix)]
            return [Result(subject, "sapcontrol logon", "ok", control.settings.username)]
    return []
