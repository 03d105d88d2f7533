"""Which active hours hold for a task, and in which zone."""

from math import inf

from events.model.hours import ALWAYS, HOST, ActiveHours
from events.model.state import State
from events.model.task import Task
from events.rules.zones import display_zone, system_zone, tells_its_zone


def own_hours(task: Task) -> ActiveHours | None:
    """None where those of the settings hold."""
    return ALWAYS if task.schedule else task.active_hours


def active_window(
    state: State, connection: str | None, now: float, own: ActiveHours | None = None
) -> tuple[float, float]:
    """The hours that are open now, or else the next."""
    hours = own or state.policy.active_hours
    if hours is None or hours == ALWAYS:
        return -inf, inf
    zone = hours.timezone or state.policy.timezone
    if zone == HOST:
        zone = state.policy.host_zone
    if not zone and connection and tells_its_zone(state, connection):
        zone = system_zone(state, connection)
        if not zone:
            return -inf, inf  # rather check at night than sit silent by day
    return hours.window(now, zone or display_zone(state))
