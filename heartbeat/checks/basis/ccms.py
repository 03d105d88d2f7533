"""Red nodes of each instance's alert tree. A branch is red with its leaves, so only those count."""

from collections.abc import Iterator

from events.model.finding import Finding, Measure, Reading, Window
from events.model.text import one_line
from heartbeat.checks.basis.visit import ControlSource, Visit, succeeded, unread
from heartbeat.checks.filters import Filters, passes
from heartbeat.checks.rows import row_id
from heartbeat.sap.control import replies
from heartbeat.sap.control.replies import RED, Item

DEEPEST = 20
_NOUN = "red CCMS node(s)"


class Ccms(ControlSource):
    methods = ("GetAlertTree",)

    async def read(self, visit: Visit, filters: Filters, window: Window) -> Reading:
        trees = await visit.of_each("ABAP", lambda each: visit.ask(each, "GetAlertTree"))
        limits, unseen = unread("ccms", "alert tree", trees)
        measures = []
        for instance, tree in succeeded(trees):
            red = list(red_leaves(tree))
            measures.append(Measure("ccms_red_nodes", len(red), (instance,)))
            for path, value in red:
                names = ("/".join(path), *path)
                if passes(filters, name=names):
                    id = row_id(f"ccms:{instance}|node", path)
                    summary = one_line(f"{'/'.join(path)}: {value or 'red'}")
                    title = one_line(f"{path[-1]} is red on {instance}", 160)
                    facts = filters.facts(name=names)
                    limits.append(Finding(id, summary, _NOUN, title=title, cause=id, facts=facts))
        return Reading(
            limits=tuple(limits),
            holds_for=filters.holds_for,
            unseen=unseen,
            measures=tuple(measures),
        )


def red_leaves(tree: list[Item]) -> Iterator[tuple[list[str], str]]:
    """ActualValue is the present state. HighAlertValue may be years old."""
    red = [n for n, node in enumerate(tree) if replies.colour(node.get("ActualValue", "")) == RED]
    branches = {_parent(tree, place) for place in red}
    for place in red:
        if place not in branches:
            yield _path(tree, place), tree[place].get("description", "")


def _parent(tree: list[Item], place: int) -> int | None:
    parent = tree[place].get("parent", "")
    is_a_node = parent.isdecimal() and int(parent) < len(tree) and int(parent) != place
    return int(parent) if is_a_node else None


def _path(tree: list[Item], leaf: int) -> list[str]:
    path: list[str] = []
    place: int | None = leaf
    while place is not None and len(path) < DEEPEST:
        path.insert(0, tree[place].get("name", ""))
        place = _parent(tree, place)
    return path


CCMS = Ccms()
