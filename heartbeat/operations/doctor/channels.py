"""Whether an alert would reach anybody. An address is a secret, so no result repeats it."""

import asyncio
from uuid import uuid4

from msgspec.structs import replace

from events.model import subjects
from events.model.alert import Alert
from events.model.errors import Trouble
from events.model.policy import DESKTOP
from events.model.state import State
from events.model.text import counted
from events.rules.routing import interested, labels_of, takes_task
from heartbeat.channels import address
from heartbeat.channels.desktop import has_desktop
from heartbeat.operations.call import Call
from heartbeat.operations.doctor import Result
from heartbeat.operations.warnings import NOBODY_IS_TOLD
from heartbeat.workspace.settings.schema import ChannelSettings


async def examine(call: Call, *, send: bool) -> list[Result]:
    channels = call.service.outside.settings.channels
    if not channels and not has_desktop():
        detail, _, fix = NOBODY_IS_TOLD.partition(" Add ")
        return [Result("channels", "any", "warning", detail, f"Add {fix}")]
    each = await asyncio.gather(
        *(_channel(call, name, channels.get(name), send) for name in channels or [DESKTOP])
    )
    return [*(result for results in each for result in results), *_routes(call.state)]


async def _channel(
    call: Call, name: str, settings: ChannelSettings | None, send: bool
) -> list[Result]:
    subject = subjects.channel(name)
    try:
        found = await asyncio.to_thread(_address, settings) if settings else "Pop-ups, here"
    except Trouble as trouble:
        fix = f"Correct [channels.{name}] in heartbeat.toml, or the variable or file that it names."
        return [Result(subject, "address", "failed", str(trouble), fix)]
    results = [Result(subject, "address", "ok", found if send else f"{found}; nothing was sent")]
    if found.endswith("Apprise (pagerduty)"):
        detail = "Through Apprise, nothing resolves, and each all-clear opens another incident."
        results.append(Result(subject, "type", "warning", detail, 'Use type = "pagerduty".'))
    fix = "Check the address, its credentials, and that the receiver is up."
    if send:
        attempt = await call.context.outside.channel(name).send(_test_message(call.now))
        results.append(
            Result(subject, "test message", "ok", "It was accepted")
            if attempt.outcome == "delivered"
            else Result(subject, "test message", "failed", attempt.detail, fix)
        )
    # Its own last try counts, unless a test has just shown more.
    if not send and (health := call.state.health.get(subject)):
        owed = counted(len(call.state.pending.get(name, ())), "alert(s)")
        detail = f"{health.fault.message} It is owed {owed}."
        results.append(Result(subject, "deliveries", "failed", detail, fix))
    for failing, health in call.state.health.items():
        if failing != subject and subjects.about(failing).channel == name and not send:
            fix = "Correct that recipient, or take it out of the address."
            results.append(Result(subject, "recipients", "failed", health.fault.message, fix))
    return results


def _address(settings: ChannelSettings) -> str:
    url = address.reveal(settings)
    address.reveal_key(settings)
    address.require_sound(settings, url)
    return f"It is for {address.described(settings, url)}"


def _test_message(now: float) -> Alert:
    """It is no alert of the log's, so it is tried once and owed to nobody."""
    return Alert(
        id=uuid4().hex[:16],
        at=now,
        kind="reminder",
        priority="low",
        title="Test message from Heartbeat",
        body="This channel works. Somebody ran: heartbeat doctor --send",
        subject=subjects.DOCTOR,
    )


def _routes(state: State) -> list[Result]:
    results = _unrouted(state)
    for name, route in state.policy.channels.items():
        takes_any = any(takes_task(state.policy, route, watch) for watch in state.tasks.values())
        if route.labels and not takes_any:
            labels = ", ".join(f"{label}={value}" for label, value in route.labels.items())
            detail = f"It takes no task. It asks for the labels {labels}."
            fix = "Check the spelling, or give a task or a connection those labels."
            results.append(Result(subjects.channel(name), "labels", "warning", detail, fix))
    return results


def _unrouted(state: State) -> list[Result]:
    """Tasks whose alerts pass no channel's filters."""
    unheard = []
    for watch in state.tasks.values():
        if watch.enabled and (task := watch.task):
            alert = replace(
                _test_message(0),
                kind="reminder" if task.is_reminder else "finding",
                priority=task.priority,
                connection=task.connection_id,
                category=watch.category,
                task=watch.id,
                labels=labels_of(state.policy, watch, watch.connection),
            )
            if state.policy.channels and not interested(state, state.policy, alert):
                unheard.append(watch.id)
    if not unheard:
        return []
    more = f" and {len(unheard) - 5} more" if unheard[5:] else ""
    detail = f"Nobody is being told of {', '.join(unheard[:5])}{more}: no channel takes the alerts."
    fix = "Widen a channel's priorities, connections, categories, kinds or labels."
    return [Result("channels", "routes", "warning", detail, fix)]
