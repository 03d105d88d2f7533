"""Requests that wait in a dispatcher's queue."""

import re

from events.model.finding import Finding, Measure, Reading, Window
from heartbeat.checks.basis.visit import ControlSource, Visit, succeeded, unread
from heartbeat.checks.filters import Filters, passes
from heartbeat.sap.dumps import number

MOST = 20  # queues of an instance, which has eight
_NOUN = "dispatcher queue(s)"


class DispatcherQueues(ControlSource):
    methods = ("GetQueueStatistic",)

    async def read(self, visit: Visit, filters: Filters, window: Window) -> Reading:
        found = await visit.of_each("ABAP", lambda each: visit.ask(each, "GetQueueStatistic"))
        limits, unseen = unread("dispatcher", "dispatcher queues", found)
        measures = []
        for instance, queues in succeeded(found):
            for queue in queues[:MOST]:
                name = re.sub(r"^ABAP/|[^\w/]", "", queue.get("Typ", ""))[:20]
                waiting = number(queue.get("Now", ""))  # High is the peak since the start
                measures.append(Measure("queue_depth", waiting, (instance, name)))
                if waiting > filters.more_than and passes(filters, name=name):
                    id = f"dispatcher:{instance}|{name}"
                    summary = f"{waiting:,} wait, of at most {number(queue.get('Max', '')):,}"
                    title = f"Requests wait in the {name} queue of {instance}"
                    facts = filters.facts(name=name)
                    limits.append(Finding(id, summary, _NOUN, title=title, cause=id, facts=facts))
        return Reading(
            limits=tuple(limits),
            holds_for=filters.holds_for,
            unseen=unseen,
            measures=tuple(measures),
        )


DISPATCHER_QUEUES = DispatcherQueues()
