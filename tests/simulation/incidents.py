"""What should be open, and what should escalate, written plainly from the rules.

From the log it takes when an incident ended or escalated, and checks that it was allowed to. After
each step it checks that nothing is overdue.
"""

from events.model import types as e
from tests.simulation.world import ESCALATES_AFTER, program_of

HOUR = 3600
ROWS = ("task:rows", "")


class Open:
    def __init__(self, at):
        self.rows = set()
        self.flaps = False
        self.clear_since = None
        self.alerted_at = at  # all times are on the clock that only runs forward
        self.begin_episode(at)

    @property
    def is_done_with(self):
        return self.acknowledged or self.escalated

    def begin_episode(self, at):
        self.began, self.acknowledged, self.escalated = at, False, False


class Incidents:
    def __init__(self, reference):
        self.reference, self.world = reference, reference.world
        self.open = {}  # by subject and cause
        self.resolved = {}  # the same, for those that may come back
        self.ids = {}
        self.closed_rows = set()  # by hand, so they may stay quiet
        self.started_at = 0
        self.failing = set()  # tasks whose last check failed

    @property
    def now(self):
        return self.reference.forward

    def hear(self, event):
        match event:
            case e.AlertRaised(alert=alert) if alert.kind in ("finding", "problem"):
                self.grow(alert)
            case e.IncidentsInherited(untold=untold):
                for mention in untold.mentions:
                    assert self.rows_without_an_end(), "an incident was revived for nothing"
                    self.mentioned(ROWS, mention).rows |= self.rows_without_an_end()
                self.note_clear()
            case e.IncidentAcknowledged():
                self.open[self.ids[event.incident]].acknowledged = True
            case e.IncidentResolved():
                self.resolve(event)
            case e.NoticeRaised(notice=notice) if notice.notice == "escalation":
                self.escalate(notice)
            case e.Recovered():
                assert (event.subject, "problem") not in self.open, "a problem outlived its cause"
            case e.TaskRemoved():
                left = [key for key in self.open if key[0].endswith(f":{event.task}")]
                assert not left, f"{left} outlived their task"
            case e.ServiceStarted():
                self.started_at = self.now
            case e.CheckFailed():
                self.failing.add(event.task)
            case e.Beat(fault=fault) if fault:
                self.failing.update(map(self.reference.numbers.get, event.tasks))

    def checked(self, task):
        self.failing.discard(task.id)
        if task.id != "rows":
            return
        self.closed_rows &= task.present
        for known in (self.open, self.resolved):
            if ROWS in known:
                known[ROWS].rows &= task.present
        self.note_clear()

    def rows_without_an_end(self):
        """Those that were reported, are still there, and count."""
        task = self.reference.tasks["rows"]
        if task.count <= task.fields.get("alertThreshold", 0):
            return set()
        return task.present - task.owed - task.waiting

    def note_clear(self):
        incident = self.open.get(ROWS)
        if incident and not self.rows_are_clear(incident):
            incident.clear_since = None
        elif incident and incident.clear_since is None:
            incident.clear_since = self.now

    def rows_are_clear(self, incident):
        task = self.reference.tasks["rows"]
        if task.owed & task.present:
            return False
        return not incident.rows or task.count <= task.fields.get("alertThreshold", 0)

    def causes_of(self, alert):
        if alert.kind == "problem":
            return {"problem": set()}
        if alert.task != "rows":
            return {f"ERROR in {program_of(finding.id)}": set() for finding in alert.findings}
        present = {f.summary[-1] for f in alert.findings} & self.reference.tasks["rows"].present
        return {"": present} if present or ROWS in self.open else {}

    def grow(self, alert):
        causes = self.causes_of(alert)
        assert len(causes) == len(alert.mentions), f"{alert.title} names the wrong incidents"
        for mention in alert.mentions:
            cause = "problem" if alert.kind == "problem" else mention.episode.cause
            key = (alert.subject, cause)
            self.check_the_news(key, mention)
            self.mentioned(key, mention).rows |= causes[cause]
            self.open[key].alerted_at = self.now
        self.note_clear()

    def mentioned(self, key, mention):
        if mention.news == "returned":
            self.open[key] = self.resolved.pop(key)
            self.open[key].flaps = True
        elif mention.news == "opened":
            self.open[key] = Open(self.now)
            self.resolved.pop(key, None)
        incident = self.open[key]
        is_on_its_way = mention.news not in ("opened", "returned") and not incident.is_done_with
        if mention.news and not is_on_its_way:  # an episode puts off no escalation
            incident.begin_episode(self.now)
        if mention.news:
            incident.alerted_at = self.now
        self.ids[mention.episode.incident] = key
        return incident

    def check_the_news(self, key, mention):
        if key not in self.open:
            ended = self.resolved.get(key)
            is_recent = ended and self.now - ended.resolved_at < HOUR
            may_be_recent = ended and (is_recent or self.world.clock_has_jumped)
            may_be_recent = may_be_recent or (ended and self.now - ended.resolved_at == HOUR)
            allowed = {"returned"} if is_recent else {"opened"}
            assert mention.news in allowed or (may_be_recent and mention.news), mention.news
            return
        incident = self.open[key]
        assert self.ids[mention.episode.incident] == key, "a second incident of one cause"
        is_steady = self.now - incident.alerted_at < HOUR and mention.count < 10
        if is_steady and key[1] != "problem":
            assert not mention.news, "a repeat was taken for news"

    def resolve(self, event):
        key = self.ids[event.incident]
        incident = self.open.pop(key)
        if event.how == "closed":
            self.closed_rows |= incident.rows
        if event.how in ("closed", "unwatched"):
            return
        incident.resolved_at = self.now
        self.resolved[key] = incident
        if key[1] == "problem":
            return
        task = self.reference.tasks[key[0].removeprefix("task:")]
        assert event.at >= self.reference.silent_until, "a resolution broke a silence"
        assert task.id not in self.failing, "it resolved while it could not be checked"
        if task.id == "rows":
            assert self.rows_are_clear(incident), "a false all-clear"
            clear_for = self.now - (
                self.now if incident.clear_since is None else incident.clear_since
            )
            assert not incident.flaps or clear_for >= 1800, "a flap resolved too soon"
        else:
            assert self.now - incident.alerted_at >= HOUR, "dumps resolved too soon"
            assert not self.is_to_escalate(incident), "it resolved before it could escalate"

    def is_to_escalate(self, incident):
        return self.world.on_call and not incident.is_done_with

    def escalate(self, notice):
        incident = self.open[self.ids[notice.incidents[0]]]
        assert not incident.acknowledged, "an acknowledged incident escalated"
        assert not incident.escalated, "it escalated twice"
        assert self.now - incident.began >= ESCALATES_AFTER, "it escalated too soon"
        assert not (notice.connection and notice.at < self.reference.silent_until)
        incident.escalated = True

    def assert_nothing_is_overdue(self, listed, went_back_at):
        """`listed` is what `open` shows."""
        shown = {self.ids[each["id"]]: each["state"] == "acknowledged" for each in listed}
        expected = {key: incident.acknowledged for key, incident in self.open.items()}
        assert shown == expected, f"open shows {shown}, and not {expected}"
        task = self.reference.tasks["rows"]
        if task.live and not task.fresh and self.rows_without_an_end() - self.closed_rows:
            assert ROWS in self.open, "rows that are still there have no incident"
        if self.world.clock.now() < self.reference.silent_until:
            return
        for key, incident in self.open.items():
            waited = self.now - max(incident.began, went_back_at)
            # Where a channel fails, any other is told at once.
            if self.is_to_escalate(incident) and not key[0].startswith("channel:"):
                awaits_a_check = self.now - self.started_at < 60
                assert waited < ESCALATES_AFTER or awaits_a_check, f"{key} did not escalate"
        rows = self.open.get(ROWS)
        if rows and task.live and not (rows.flaps or task.fresh or "rows" in self.failing):
            assert not self.rows_are_clear(rows), "no all-clear came"
