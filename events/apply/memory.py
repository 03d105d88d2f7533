"""How events change what is remembered for one task."""

from events.model.errors import Fault
from events.model.finding import Finding, packed, unpacked
from events.model.state import Span, Turn, Watch
from events.model.task import Document, Task
from events.model.types import (
    AlertRaised,
    Checked,
    FindingsHeld,
    Gathered,
    Judged,
    Recalled,
    Shelved,
    Terms,
)

_READS = ("connectionId", "category", "reminderOnly", "sampleQuery", "check")
_INSTRUCTIONS = ("checkInstructions", "condition")


def redefine(watch: Watch, document: Document, task: Task | None) -> bool:
    """Give the task a new document. True if it now reads something else."""
    before = watch.document
    was_enabled = watch.enabled
    watch.document = document
    watch.task = task

    def differs(*keys: str) -> bool:
        return any(before.get(key) != document.get(key) for key in keys)

    reworded = differs(*_INSTRUCTIONS)
    reads_other = differs(*_READS)
    # A free-form task's description is its instruction, and its plan was made from those.
    if watch.plan and (reworded or differs("description")):
        reworded = reads_other = True
    if reworded:
        watch.met = False
        reconsider(watch, list(watch.dismissed))
    if reads_other:
        watch.widened = True
        watch.plan = ()
    if watch.enabled and not was_enabled:
        watch.capped = True
    return reads_other


def start_afresh(watch: Watch, at: float) -> None:
    """What it saw was on another system. What it holds is still owed."""
    for id in list(watch.waiting):
        _drop(watch, id)
    watch.conditions = {}
    watch.backlogs = {}
    watch.occurrences = {}
    watch.dismissed = {}
    watch.value = None
    watch.awaited = None
    watch.note = ""
    watch.crossed = {}
    watch.instances = ()
    watch.widened = True
    watch.watched_from = at
    watch.shelved = 0


def shelve(watch: Watch, event: Shelved, position: int) -> None:
    # New tables, as one that is emptied keeps its size.
    gone = {finding.id for finding in event.seen}
    watch.conditions = {id: f for id, f in watch.conditions.items() if id not in gone}
    watch.occurrences = {id: f for id, f in watch.occurrences.items() if id not in gone}
    watch.waiting = {id: f for id, f in watch.waiting.items() if id not in gone}
    watch.backlogs = {id: ids for id, ids in watch.backlogs.items() if id not in gone}
    watch.shelved = position


def recall(watch: Watch, event: Recalled | Shelved) -> None:
    waiting = set(event.waiting)
    for finding in event.seen:
        _remember(watch, finding)
        if finding.id in waiting:
            watch.waiting[finding.id] = finding
    watch.backlogs |= event.backlogs
    watch.shelved = 0


def reconsider(watch: Watch, dismissed: list[str]) -> None:
    for id in dismissed:
        del watch.dismissed[id]
        finding = watch.seen(id)
        if finding:
            watch.unjudged[id] = finding


def succeeded(watch: Watch, at: float, read_at: float, look_back: float) -> None:
    """What every successful check does, quiet or not. This is the hot path."""
    count_from = read_at - look_back
    if watch.read_until is not None and watch.read_until < count_from and not watch.capped:
        count_from = watch.read_until
    if watch.task and watch.task.threshold_window:
        count_from = min(watch.read_until or read_at, read_at) - watch.task.threshold_window
    watch.count_from = count_from
    watch.read_until = read_at
    watch.tried_at = at
    watch.widened = False
    watch.capped = False
    watch.fault = None
    watch.churn = 0
    watch.check_count += 1
    if watch.turn:
        watch.turn = None if watch.turn.is_done else Turn(watch.turn.late_since, is_done=True)
    if watch.waiting:
        _drop_aged(watch)
    if watch.dismissed:
        due = [id for id, d in watch.dismissed.items() if d.again_at and d.again_at <= at]
        reconsider(watch, due)


def _drop_aged(watch: Watch) -> None:
    """Occurrences that left the count without ever passing the threshold."""
    for id, finding in list(watch.waiting.items()):
        if finding.occurred is not None and finding.occurred < watch.count_from:
            _drop(watch, id)


def failed(watch: Watch, at: float, fault: Fault) -> None:
    watch.tried_at = at
    watch.fault = fault


def checked(watch: Watch, event: Checked, terms: Terms) -> None:
    for id in event.cleared:
        watch.conditions.pop(id, None)
        watch.backlogs.pop(id, None)
        watch.dismissed.pop(id, None)
        _drop(watch, id)
    for id in watch.backlogs.keys() & event.left:
        _shrink(watch, id, event.left[id])
    watch.backlogs |= event.backlogs
    succeeded(watch, event.at, event.read_at, terms.look_back)
    watch.cut = event.cut
    watch.value = event.value
    watch.note = event.note
    watch.awaited = event.awaited
    watch.churn = event.churn
    watch.crossed = event.crossed
    watch.instances = event.instances
    if watch.held_spans:
        _follow_spans(watch, event)
    for finding in (*event.appeared, *event.changed):
        _remember(watch, finding)
        watch.dismissed.pop(finding.id, None)
        _queue_of(watch, finding.id)[finding.id] = finding
    if event.appeared:
        if event.cut:
            watch.partial = True
        _forget(watch, event.read_at, terms)


def _shrink(watch: Watch, backlog: str, gone: tuple[str, ...]) -> None:
    """One that is held keeps its count, as what has cleared meanwhile is still to be told."""
    left = set(unpacked(watch.backlogs[backlog])).difference(gone)
    watch.backlogs[backlog] = packed(left)
    smaller = watch.conditions[backlog].with_count(len(left))
    for table in (watch.conditions, watch.unjudged, watch.waiting):
        if backlog in table:
            table[backlog] = smaller


def gathered(watch: Watch, event: Gathered) -> None:
    rows = {id for ids in event.backlogs.values() for id in unpacked(ids)}
    # A new table, as one that is emptied keeps its size.
    watch.conditions = {id: f for id, f in watch.conditions.items() if id not in rows}
    watch.backlogs |= event.backlogs
    for finding in event.findings:
        watch.conditions[finding.id] = finding
        waiting = watch.waiting.keys() & unpacked(event.backlogs[finding.id])  # in a what-if
        for id in waiting:
            _drop(watch, id)
        if waiting:
            watch.waiting[finding.id] = finding


def _follow_spans(watch: Watch, event: Checked) -> None:
    spans = watch.held_spans
    for id in spans.keys() & event.cleared:
        spans[id].gone_at = event.at
    for became, ids in event.became.items():
        for id in spans.keys() & ids:
            spans[id].became = became
    for finding in event.appeared:
        if finding.id in spans:
            spans[finding.id] = Span(spans[finding.id].seen_at)


def _remember(watch: Watch, finding: Finding) -> None:
    if finding.occurred is None:
        watch.conditions[finding.id] = finding
    else:
        watch.occurrences[finding.id] = finding


def _queue_of(watch: Watch, id: str) -> dict[str, Finding]:
    """Where an unreported finding waits."""
    if id in watch.held:
        return watch.held
    if (watch.assignment.judged or watch.assignment.sifts) and id not in watch.waiting:
        return watch.unjudged
    return watch.waiting


def _drop(watch: Watch, id: str) -> None:
    if watch.waiting.pop(id, None):
        watch.unapplied.pop(id, None)


def _forget(watch: Watch, read_at: float, terms: Terms) -> None:
    # Measured from the newest occurrence too, so that a clock that runs ahead forgets nothing.
    newest = max((finding.occurred or 0 for finding in watch.occurrences.values()), default=0)
    floor = min(newest, read_at, watch.count_from + terms.look_back) - terms.memory
    for id, finding in list(watch.occurrences.items()):
        if (finding.occurred or 0) < floor:
            del watch.occurrences[id]
            watch.dismissed.pop(id, None)


def judged(watch: Watch, event: Judged) -> None:
    kept = set(event.verdict.kept)
    dismissals = {dismissal.finding: dismissal for dismissal in event.verdict.dismissed}
    for id in event.findings:
        finding = watch.unjudged.pop(id, None)
        if finding is None:
            continue
        if id in dismissals:
            watch.dismissed[id] = dismissals[id]
            continue
        watch.waiting[id] = finding
        if id not in kept:
            watch.unapplied[id] = event.why_not
    if event.verdict.done:
        watch.met = True


def held(watch: Watch, event: FindingsHeld) -> None:
    for id in event.findings:
        watch.held[id] = watch.waiting.pop(id)
    if not event.by:  # format 1
        return
    if event.by not in watch.held_by:
        watch.held_by += (event.by,)
    for id in event.findings:
        if id in watch.conditions:
            watch.held_spans[id] = Span(event.at)


def reported(watch: Watch, event: AlertRaised) -> None:
    for finding in event.alert.findings:
        for unreported in (watch.unjudged, watch.waiting, watch.held, watch.unapplied):
            unreported.pop(finding.id, None)
    ids = [finding.id for finding in event.alert.findings]
    watch.notified = ", ".join(ids[:20])
    if len(ids) > 20:
        watch.notified += f" and {len(ids) - 20} more"
    watch.notified_at = event.at
    watch.partial = False
    watch.held_by = ()
    watch.held_spans = {}
