"""How events change what is remembered for one task. Part of `events.apply`."""

from events.model.state import Watch
from events.model.task import Document, Task
from events.model.types import AlertRaised, Checked, FindingsHeld, Judged, Recalled, Shelved, Terms

_READS = ("connectionId", "category", "reminderOnly", "sampleQuery", "check")
_INSTRUCTIONS = ("checkInstructions", "condition")


def redefine(watch: Watch, document: Document, task: Task | None) -> bool:
    """Give the task a new document. True if it now reads something else."""
    before, was_enabled = watch.document, watch.enabled
    watch.document, watch.task = document, task

    def differs(*keys: str) -> bool:
        return any(before.get(key) != document.get(key) for key in keys)

    # A free-form task's description is its instruction.
    reworded = differs(*_INSTRUCTIONS) or (bool(watch.plan) and differs("description"))
    if reworded:
        watch.met = False
        reconsider(watch, list(watch.dismissed))
    reads_other = differs(*_READS) or (reworded and bool(watch.plan))
    if reads_other:
        watch.widened, watch.plan = True, ()
    if watch.enabled and not was_enabled:
        watch.capped = True
    return reads_other


def start_afresh(watch: Watch, at: float) -> None:
    """What it saw was on another system. What it holds is still owed."""
    for id in list(watch.waiting):
        _drop(watch, id)
    watch.conditions, watch.occurrences, watch.dismissed = {}, {}, {}
    watch.value, watch.awaited, watch.note = None, None, ""
    watch.widened, watch.watched_from = True, at
    watch.shelved = 0


def shelve(watch: Watch, event: Shelved, position: int) -> None:
    # New tables, as one that is emptied keeps its size.
    gone = {finding.id for finding in event.seen}
    watch.conditions = {id: f for id, f in watch.conditions.items() if id not in gone}
    watch.occurrences = {id: f for id, f in watch.occurrences.items() if id not in gone}
    watch.waiting = {id: f for id, f in watch.waiting.items() if id not in gone}
    watch.shelved = position


def recall(watch: Watch, event: Recalled | Shelved) -> None:
    waiting = set(event.waiting)
    for finding in event.seen:
        seen = watch.conditions if finding.occurred is None else watch.occurrences
        seen[finding.id] = finding
        if finding.id in waiting:
            watch.waiting[finding.id] = finding
    watch.shelved = 0


def reconsider(watch: Watch, dismissed: list[str]) -> None:
    for id in dismissed:
        del watch.dismissed[id]
        if finding := watch.seen(id):
            watch.unjudged[id] = finding


def succeeded(watch: Watch, at: float, read_at: float, look_back: float) -> None:
    """What every successful check does, quiet or not. This is the hot path."""
    count_from = read_at - look_back
    if watch.read_until is not None and watch.read_until < count_from and not watch.capped:
        count_from = watch.read_until
    watch.count_from, watch.read_until, watch.tried_at = count_from, read_at, at
    watch.widened = watch.capped = False
    watch.fault = None
    watch.check_count += 1
    if watch.waiting:
        for id, finding in list(watch.waiting.items()):
            if finding.occurred is not None and finding.occurred < count_from:
                _drop(watch, id)  # it aged out without ever passing the threshold
    if watch.dismissed:
        due = [id for id, d in watch.dismissed.items() if d.again_at and d.again_at <= at]
        reconsider(watch, due)


def checked(watch: Watch, event: Checked, terms: Terms) -> None:
    for id in event.cleared:
        watch.conditions.pop(id, None)
        watch.dismissed.pop(id, None)
        _drop(watch, id)
    succeeded(watch, event.at, event.read_at, terms.look_back)
    watch.cut, watch.value, watch.note = event.cut, event.value, event.note
    watch.awaited = event.awaited
    unreported = watch.unjudged if watch.assignment.judged else watch.waiting
    for finding in (*event.appeared, *event.changed):
        (watch.conditions if finding.occurred is None else watch.occurrences)[finding.id] = finding
        watch.dismissed.pop(finding.id, None)
        if finding.id in watch.held:
            watch.held[finding.id] = finding
        elif finding.id in watch.waiting:
            watch.waiting[finding.id] = finding
        else:
            unreported[finding.id] = finding
    if event.appeared:
        watch.partial |= event.cut
        _forget(watch, event.read_at, terms)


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
        if not (finding := watch.unjudged.pop(id, None)):
            continue
        if id in dismissals:
            watch.dismissed[id] = dismissals[id]
            continue
        watch.waiting[id] = finding
        if id not in kept:
            watch.unapplied[id] = event.why_not
    watch.met |= event.verdict.done


def held(watch: Watch, event: FindingsHeld) -> None:
    for id in event.findings:
        watch.held[id] = watch.waiting.pop(id)


def reported(watch: Watch, event: AlertRaised) -> None:
    for finding in event.alert.findings:
        for unreported in (watch.unjudged, watch.waiting, watch.held, watch.unapplied):
            unreported.pop(finding.id, None)
    ids = [finding.id for finding in event.alert.findings]
    watch.notified = ", ".join(ids[:20]) + (f" and {len(ids) - 20} more" if ids[20:] else "")
    watch.notified_at, watch.partial = event.at, False
