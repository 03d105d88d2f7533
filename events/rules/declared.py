"""`heartbeat apply`: what it takes for the watchlist to match the tasks of a file."""

from msgspec import Struct

from events.model.state import State
from events.model.task import Document
from events.rules.merge import differing, is_a_new_errand


class Difference(Struct):
    add: list[Document] = []
    change: list[Document] = []
    dropped: list[str] = []  # that an earlier apply added
    ended: list[str] = []  # by themselves, and so not added again
    unchanged: int = 0


def difference(state: State, tasks: dict[str, Document]) -> Difference:
    found = Difference()
    for id, wanted in tasks.items():
        watch, gone = state.tasks.get(id), state.gone.get(id)
        if watch and differing(state, watch.document, wanted):
            found.change.append(wanted)
        elif watch:
            found.unchanged += 1
        elif gone and gone.ended and not is_a_new_errand(state, gone, wanted):
            found.ended.append(id)
        else:
            found.add.append(wanted)
    found.dropped = [id for id, watch in state.tasks.items() if watch.applied and id not in tasks]
    return found
