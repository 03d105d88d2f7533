"""The figures that replay depends on. A log states them, so a change here alters no old one."""

from events.model.finding import LOOK_BACK, MEMORY
from events.model.state import State
from events.model.times import DAY
from events.model.types import Event, Terms, TermsChanged

SAVES_KEPT = 16
ALIVE_EVERY = 300.0
OWED_FOR = DAY


def adopt(state: State, now: float) -> list[Event]:
    terms = Terms(LOOK_BACK, MEMORY, SAVES_KEPT, ALIVE_EVERY, OWED_FOR, incidents=True)
    if terms == state.terms:
        return []
    return [TermsChanged(now, terms)]
