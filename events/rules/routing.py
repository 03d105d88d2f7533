"""Which channels an alert is owed to."""

from fnmatch import fnmatchcase

from events.model import subjects
from events.model.alert import Alert
from events.model.incident import Labels
from events.model.policy import DESKTOP, Policy, Route
from events.model.state import State, Watch

_NEVER_INCIDENTS = ("reminder", "done", "digest")


def labels_of(policy: Policy, watch: Watch | None, connection: str | None) -> Labels:
    system = policy.connections.get(connection or "")
    labels = dict(system.labels) if system else {}
    if watch and watch.task and watch.task.labels:
        labels |= watch.task.labels
    return labels


def channels_for(state: State, policy: Policy, alert: Alert) -> list[str]:
    """Those that get it now. An escalation comes later, as a notice."""
    if not policy.channels:
        return [] if is_about_channel(alert) else [DESKTOP]
    wanting = interested(state, policy, alert)
    getting = [
        name
        for name, route in policy.channels.items()
        if _gets(state, name, route, alert, is_interested=name in wanting)
    ]
    if is_about_channel(alert):
        # A lone channel may well take this short one.
        others = [name for name in policy.channels if alert.subject != subjects.channel(name)]
        return [name for name in getting if name in others] or others or list(policy.channels)
    if getting or alert.mentions or alert.is_an_ending:
        return getting
    # It will never escalate, and nobody else takes it.
    return [name for name in wanting if policy.channels[name].mirror != "pagerduty"]


def interested(state: State, policy: Policy, alert: Alert) -> list[str]:
    """The channels whose filters it passes."""
    routes = policy.channels.items()
    found = [name for name, route in routes if _takes(state, policy, route, alert)]
    if found or alert.task or alert.connection:
        return found
    # What is about the service itself has no labels, and must not go unheard for that.
    return [name for name, route in routes if _passes_lists(route, alert)]


def escalates_to(state: State, alert: Alert) -> list[str]:
    policy = state.policy
    if not alert.mentions:
        return []
    return [name for name in interested(state, policy, alert) if policy.channels[name].after]


def is_about_channel(alert: Alert) -> bool:
    return subjects.about(alert.subject).channel is not None


def _gets(state: State, name: str, route: Route, alert: Alert, *, is_interested: bool) -> bool:
    if not alert.mentions:
        is_for_incidents = route.after or route.mirror == "pagerduty"
        is_asked_for = alert.kind in _NEVER_INCIDENTS and alert.kind in route.kinds
        return is_interested and (is_asked_for or not is_for_incidents)
    if not alert.is_an_ending:
        return is_interested and (not route.after or _has_escalated(state, name, alert))
    # Alertmanager shows a recovery as an alert of its own. Else an ending only closes something.
    only_closes = route.mirror == "pagerduty" or (route.mirror and alert.kind == "resolved")
    if _knows_of(state, name, alert):
        return bool(only_closes) or _passes(route.kinds, alert.kind)
    return is_interested and not (route.after or only_closes)


def _knows_of(state: State, channel: str, alert: Alert) -> bool:
    incidents = (state.mentioned(alert, mention) for mention in alert.mentions)
    return any(incident and channel in incident.told for incident in incidents)


def _has_escalated(state: State, channel: str, alert: Alert) -> bool:
    """Whether all of its incidents have, and are still nobody's."""
    for mention in alert.mentions:
        incident = state.mentioned(alert, mention)
        if incident is None or incident.acknowledged or channel not in incident.told:
            return False
        if incident.told[channel].episode != mention.episode.key:
            return False
    return True


def _takes(state: State, policy: Policy, route: Route, alert: Alert) -> bool:
    if _passes_lists(route, alert) and _has_labels(route, alert.labels):
        return True
    is_a_systems_trouble = alert.kind in ("problem", "recovery") and not alert.task
    if not (is_a_systems_trouble and alert.connection and _passes(route.kinds, alert.kind)):
        return False
    on_it = (watch for watch in state.tasks.values() if watch.connection == alert.connection)
    return any(takes_task(policy, route, watch) for watch in on_it)


def takes_task(policy: Policy, route: Route, watch: Watch) -> bool:
    """Its `kinds` aside."""
    if watch.task is None or not watch.enabled:
        return False
    return (
        _passes(route.priorities, watch.task.priority)
        and _passes(route.connections, watch.connection)
        and _passes(route.categories, watch.category)
        and _has_labels(route, labels_of(policy, watch, watch.connection))
    )


def _passes_lists(route: Route, alert: Alert) -> bool:
    if alert.kind != "digest" and not _passes(route.priorities, alert.priority):
        return False
    return (
        _passes(route.connections, alert.connection)
        and _passes(route.categories, alert.category)
        and _passes(route.kinds, alert.kind)
    )


def _passes(patterns: tuple[str, ...], value: str | None) -> bool:
    """A list passes an alert that lacks the attribute, such as an outage's category."""
    if not patterns or value is None:
        return True
    return any(fnmatchcase(value, pattern) for pattern in patterns)


def _has_labels(route: Route, labels: Labels) -> bool:
    for name, pattern in route.labels.items():
        if name not in labels or not fnmatchcase(labels[name].lower(), pattern.lower()):
            return False
    return True
