"""What stops nothing, and so is said wherever someone may look."""

from itertools import chain, islice
from typing import TYPE_CHECKING

from events.model.effect import extras_without_effect, without_effect
from events.model.state import State
from events.rules.merge import declined_lately

if TYPE_CHECKING:
    from heartbeat.service.host import Service

SHOWN = 5
NOBODY_IS_TOLD = (
    "Nobody is being told: there is no channel and no desktop, so alerts are only printed."
    " Add a channel to heartbeat.toml."
)


def standing_warnings(service: "Service", state: State, now: float) -> list[str]:
    from heartbeat.channels.desktop import has_desktop

    settings = service.outside.settings
    warnings = list(settings.notes)
    if not (settings.channels or has_desktop()):
        warnings.append(NOBODY_IS_TOLD)
    return warnings + _about_tasks(state, now)


def _about_tasks(state: State, now: float) -> list[str]:
    fields = (
        f"Task {id}: {warning}"
        for id, watch in state.tasks.items()
        for warning in without_effect(watch.document).values()
    )
    declined = declined_lately(state, now).values()
    found = chain(declined, extras_without_effect(state.file_extras), fields)
    warnings = list(islice(found, SHOWN + 1))
    if len(warnings) > SHOWN:
        warnings[-1] = "There are more warnings about tasks. See: heartbeat list"
    return warnings
