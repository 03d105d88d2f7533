"""A Hypothesis state machine over the real actors, rules and log, against `Reference`."""

import asyncio
import json
import os
import shutil
import sqlite3
import sys
import tempfile
from collections import Counter
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule

from events.apply import apply
from events.model import types as e
from events.model.errors import Failure
from events.model.state import State
from events.model.times import iso
from events.projections.incidents import incident_json
from events.store.chain import GENESIS, verified
from events.store.reader import Reader
from heartbeat.operations.audit import what_if, why
from heartbeat.operations.dispatch import perform
from tests.simulation.recurring import RECURRING
from tests.simulation.reference import DAY, Reference
from tests.simulation.world import ALL, CHANNELS, HIGH, IGNORE_NOISE, World

MONITORS = {
    "dumps": {"category": "dump"},
    "judged": {"category": "dump", "checkInstructions": [IGNORE_NOISE]},
    "rows": {"sampleQuery": "SELECT a FROM ztable"},
}
ACTORS = {
    "scheduler": lambda context: context.scheduler,
    "notifier": lambda context: context.notifier,
    "agent": lambda context: context.agent,
    "journal": lambda context: context.journal,
    "connection": lambda context: context.connections["dev"],
    "watcher": lambda context: next(iter(context.watchers.values()), None),
}
FOLLOWED = ("cooldownMinutes", "alertThreshold", "enabled", "reason", "startAt")
MEMORY_DISK = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None

one_of = st.sampled_from
monitors = one_of(list(MONITORS))
channel_sets = one_of([(), (), ("mail",), ("mail", "pager", "duty")])
changes = one_of(
    [
        *({"cooldownMinutes": minutes} for minutes in (0, 7, 45)),
        *({"alertThreshold": count} for count in (0, 2)),
        *({"enabled": enabled} for enabled in (True, True, False)),
        {"reason": "Reworded"},
    ]
)


def followed(task):
    return {key: task[key] for key in FOLLOWED if task.get(key) not in (None, True)}


def all_followed(file):
    return {task["id"]: followed(task) for task in file["tasks"]}


class Machine(RuleBasedStateMachine):
    steps = 0

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(dir=MEMORY_DISK))
        self.loop = asyncio.new_event_loop()
        self.world = World(self.folder)
        self.reference = Reference(self.world, MONITORS)
        self.replayed, self.head, self.db = State(), GENESIS, None
        self.watchlist = {}  # the followed fields that each task should have
        self.reminders = Counter()  # how often each should have fired
        self.copy = None  # of heartbeat.json, open in an editor
        self.committed = None  # the same, as git has it
        self.paused, self.kills = False, True
        self.logons_allowed, self.lost_commits = 1, 0
        self.went_back_at, self.shown_before = -DAY, 0
        self.answers = []  # of `why`, which must be the same when asked about later

    # Running a step

    def run(self, work=None):
        result = self.loop.run_until_complete(self._step(work))
        self.assert_all_is_right()
        return result

    async def _step(self, work):
        world, result = self.world, None
        with suppress(Failure):  # a crash got in the way; the caller looks at what came of it
            result = await work if work else None
        await self._settle()
        while (
            world.blown
            or world.service.supervisor._backoffs
            or not world.service.supervisor.context
        ):
            crashed, world.blown = world.blown, False
            self.lost_commits += 1
            if crashed and self.kills:
                await self._restart(kill=True)
            else:
                self._pass(61)  # the longest backoff
            await self._settle()
        return result

    async def _settle(self):
        await self.world.service.runtime.idle()
        self._read_log()

    async def _restart(self, *, kill, down_for=0):
        with suppress(Failure):
            await self.world.stop(kill=kill)
        self._read_log()
        if self.world.refused_logons and not self._is_blocked():
            # The documented limit: a crash can lose a refusal before it is in the log.
            self.logons_allowed = max(self.logons_allowed, self.world.refused_logons + 1)
        self._pass(down_for)
        try:
            await self.world.start()
        except Failure:  # it crashed at once, and whatever runs it starts it again
            await self._restart(kill=True)

    def _pass(self, seconds):
        self.reference.forward += seconds
        self.world.pass_time(seconds)

    def _read_log(self):
        self.db = self.db or sqlite3.connect(self.world.workspace.log, isolation_level=None)
        position = self.replayed.position
        rows = Reader(self.world.workspace.log, self.db).rows(position)
        for event, head in verified(rows, position, self.head):
            self.head = head
            apply(self.replayed, event)
            self.reference.hear(event)

    def _is_blocked(self):
        health = self.replayed.health.get("connection:dev")
        return bool(health and health.blocked)

    def call(self, name, /, **params):
        return perform(self.world.service, name, params, e.Origin("tester", "cli"))

    def change(self, id, fields, work):
        """A change that was acknowledged must hold. One cut off by a crash may or may not."""

        async def acknowledged():
            with suppress(Failure):
                await work
                return expect()
            await self._settle()
            now = self.replayed.tasks.get(id)
            return expect() if (now and followed(now.document)) == fields else None

        def expect():
            self.watchlist.pop(id) if fields is None else self.watchlist.update({id: fields})

        self.run(acknowledged())

    @initialize(
        kills=st.booleans(),
        cooldown=one_of([0, 7, 45]),
        threshold=one_of([0, 2]),
        paced=st.booleans(),
        on_call=st.booleans(),
        recurring=st.booleans(),
    )
    def start(self, kills, cooldown, threshold, paced, on_call, recurring):
        self.world.paced, self.world.on_call = paced, on_call
        self.kills = kills  # else a failed commit is a disk fault, which the process survives
        self.world.configure()
        self.watchlist = {
            id: {"cooldownMinutes": cooldown, "alertThreshold": 0 if id == "judged" else threshold}
            for id in MONITORS
        }
        tasks = [{"id": id} | fields | self.watchlist[id] for id, fields in MONITORS.items()]
        if recurring:
            self.watchlist |= {id: {} for id in RECURRING}
            tasks += [{"id": id} | fields for id, fields in RECURRING.items()]
        self.world.workspace.watchlist.write_text(json.dumps(tasks))
        self.run(self.world.start())

    # SAP

    @rule(seconds=one_of([0, 0, -11 * 60, 480, -7 * 3600, 7 * 3600]))
    def a_servers_clock_is_set(self, seconds):
        self.world.server_offset = seconds
        self.run()

    @rule(
        count=st.integers(1, 3),
        noise=st.booleans(),
        written_late=one_of([0, 0, 360, 7 * 3600]),
        then_wait=st.booleans(),
    )
    def dumps_happen(self, count, noise, written_late, then_wait):
        world = self.world
        for _ in range(count):
            id = f"{'noise' if noise else 'dump'}{len(world.dumps)}"
            off = world.server_offset - written_late
            world.dumps.append((id, world.sap_now + off - 0.25))
            if off < -600:
                world.late[id] = world.sap_now
        self.time_passes(300) if then_wait else self.run()

    @rule(rows=st.sets(one_of("WXYZ")), then_wait=st.booleans(), flicker=st.booleans())
    def conditions_come_and_go(self, rows, then_wait, flicker):
        if flicker:  # one that a single check sees
            self.world.rows = self.world.rows | {"V"}
            self.time_passes(300)
        self.world.rows = rows
        self.time_passes(300) if then_wait else self.run()

    @rule(
        sap=one_of([None] * 5 + ["unreachable", "logon-page", "forbidden", "password"]),
        model_works=st.booleans(),
        down=channel_sets,
    )
    def things_break_or_mend(self, sap, model_works, down):
        world = self.world
        world.sap_fault, world.password_is_right = (
            None if sap == "password" else sap,
            sap != "password",
        )
        world.model_works, world.down = model_works, set(down)
        self.time_passes(300)

    @rule(refusing=channel_sets, choking=channel_sets, then_rows=st.booleans())
    def channels_refuse_or_accept(self, refusing, choking, then_rows):
        self.world.refusing, self.world.choking = set(refusing), set(choking)
        if then_rows:
            self.conditions_come_and_go(self.world.rows ^ {"W"}, then_wait=True, flicker=True)
        else:
            self.time_passes(60)

    @rule(name=one_of(["mail", "pager"]), takes=one_of([None, None, ALL, ALL, HIGH]))
    def a_channel_is_added_changed_or_removed(self, name, takes):
        self.world.channels.pop(name, None)
        if takes:
            self.world.channels[name] = takes
        self.world.configure()
        self.run(self.world.service.refresh())

    @rule(first=one_of([None, HIGH]))
    def a_dead_channel_is_replaced_in_two_saves(self, first):
        self.a_channel_is_added_changed_or_removed("pager", first)
        self.a_channel_is_added_changed_or_removed("mail", ALL)
        self.world.down = {"mail"}
        self.dumps_happen(3, False, 0, then_wait=True)
        self.a_channel_is_added_changed_or_removed("mail", None)
        self.a_channel_is_added_changed_or_removed("pager", first or ALL)

    @rule(id=one_of(["dumps", "judged"]))
    def a_task_begins_in_a_long_outage(self, id):
        self.a_task_is_removed(id)
        self.things_break_or_mend("unreachable", True, ())
        self.a_task_is_edited_or_added(id, {"cooldownMinutes": 0})
        self.dumps_happen(1, False, 0, then_wait=False)
        self.time_passes(30 * 3600)
        self.things_break_or_mend(None, True, ())

    # Time

    @rule(seconds=one_of([1, 60, 300, 300, 900, 3600, 11 * 3600, 30 * 3600, 3 * DAY]))
    def time_passes(self, seconds):
        world, beats, lost = self.world, self.reference.beats, self.lost_commits
        calm = not (world.doomed or world.fuse or world.sap_fault) and world.password_is_right
        self._pass(seconds)
        self.run()
        resting = self.paused or not self._in_hours()
        if lost == self.lost_commits and resting:
            assert self.reference.beats == beats, "a check ran outside hours or in a pause"
        elif calm and seconds >= 900 and not self._is_blocked():
            for task in self.reference.tasks.values():
                assert not task.live or task.read_at == world.sap_now, f"{task.id} was not checked"
        if calm and seconds >= 900 and not (self.paused or self._is_blocked()):
            assert not self.reference.recurring.owes_a_check, "a scheduled check did not run"

    def _in_hours(self):
        hour = datetime.fromtimestamp(self.world.clock.now(), ZoneInfo("Europe/Berlin")).hour
        return {None: True, "08:00-18:00": 8 <= hour < 18}.get(self.world.hours, not 7 <= hour < 22)

    @rule(seconds=one_of([-3 * DAY, -3600, -90, 90, 3600, 3 * DAY]), suspend=st.booleans())
    def the_clock_jumps(self, seconds, suspend):
        self.shown_before = max(self.shown_before, self.world.clock.now())
        self.world.clock.jump(seconds)
        self.world.clock_has_jumped = True
        self.world.sap_now += seconds if suspend and seconds > 0 else 0
        self.reference.forward += max(seconds, 0)
        self._pass(1)
        if seconds < 0:
            self.went_back_at, self.answers = self.reference.forward, []
        self.run()
        if seconds < 0:  # a cooldown restarts when the log learns of it, which a crash can delay
            self.went_back_at = self.reference.forward

    # Users

    @rule(id=monitors, change=changes)
    def a_task_is_edited_or_added(self, id, change):
        change = {} if id == "judged" and "alertThreshold" in change else change
        if id not in self.watchlist:
            task = {"id": id} | MONITORS[id] | change
            self.change(id, followed(change), self.call("add", task=task))
        elif change:
            fields = followed(self.watchlist[id] | change)
            self.change(id, fields, self.call("edit", taskId=id, changes=change))
        else:
            self.run()

    @rule(id=monitors)
    def a_task_is_removed(self, id):
        self.change(
            id, None, self.call("remove", taskId=id)
        ) if id in self.watchlist else self.run()

    @rule(id=one_of(["call", "meet"]), seconds=one_of([1, 200, 3600]))
    def a_reminder_is_set_or_moved(self, id, seconds):
        fields = {"startAt": iso(self.world.clock.now() + seconds)}
        if id in self.watchlist:
            self.change(id, fields, self.call("edit", taskId=id, changes=fields))
        else:
            task = {"id": id, "description": id, "reminderOnly": True} | fields
            self.change(id, fields, self.call("add", task=task))

    def _the_file(self):
        self.run(self.world.service.refresh())
        self.run(self.world.service.refresh())  # the first may have met a crash
        return json.loads(self.world.workspace.watchlist.read_bytes())

    @rule()
    def an_editor_opens_the_file(self):
        self.copy = self._the_file()
        self.as_saved = [all_followed(self.copy)]
        self.added_then = {id: watch.added for id, watch in self.replayed.tasks.items()}

    @rule(id=monitors, change=st.none() | changes)
    def the_editor_saves_its_copy(self, id, change):
        """However stale it is, only what was changed in it may change, if anything was."""
        if not self.copy:
            return self.run()
        tasks = self.copy["tasks"]
        task = next((task for task in tasks if task["id"] == id), None)
        watch = self.replayed.tasks.get(id)
        if task and watch and watch.added == self.added_then[id]:
            if change is None:
                tasks.remove(task)
            elif id != "judged" or "alertThreshold" not in change:
                task.update(change)
        is_old = all_followed(self.copy) in self.as_saved
        self.as_saved.append(all_followed(self.copy))
        if is_old:
            self._expect_put_back(self.copy)
        elif change is None:
            del self.watchlist[id]
        else:
            self.watchlist[id] = followed(self.watchlist[id] | change)
        self.world.workspace.watchlist.write_text(json.dumps(self.copy))
        return self.run(self.world.service.refresh())

    @rule()
    def the_file_is_committed(self):
        self.committed = self._the_file()

    @rule()
    def the_file_is_put_back_from_git(self):
        if self.committed:
            if self.copy and self.copy["logPosition"] == self.committed["logPosition"]:
                self.copy = None  # the editor reloads
            self._expect_put_back(self.committed)
            self.world.workspace.watchlist.write_text(json.dumps(self.committed))
        self.run(self.world.service.refresh())

    def _expect_put_back(self, file):
        """Its tasks are as it has them, where that watches no less. No reminder moves."""
        for id, theirs in all_followed(file).items():
            if id not in MONITORS:
                continue
            ours = self.watchlist.get(id, theirs)
            for key in ("cooldownMinutes", "alertThreshold"):
                if theirs.get(key, 0) > ours.get(key, 0):
                    theirs[key] = ours.get(key)
            if "enabled" not in ours:
                theirs.pop("enabled", None)
            self.watchlist[id] = followed(theirs)

    @rule(hours=one_of([None, None, "08:00-18:00", "22:00-07:00"]))
    def active_hours_are_set(self, hours):
        self.world.hours = hours
        self.world.configure()
        self.run(self.world.service.refresh())

    @rule(command=one_of(["trigger", "trigger", "silence", "pause", "resume", "resume", "unblock"]))
    def a_command_is_run(self, command):
        if command == "unblock":
            self.logons_allowed = self.world.refused_logons + 1
            self.run(self.call("resume", id="dev"))
        elif command == "silence":
            self.run(self.call("silence", connections="dev", until="20m", reason="Work"))
        else:
            self.reference.recurring.is_triggered = command == "trigger"
            self.run(self.call(command))
            self.reference.recurring.is_triggered = False
        self.paused = bool(self.replayed.paused)

    @rule(command=one_of(["ack", "ack", "close"]), place=st.integers(0, 5))
    def somebody_takes_an_incident(self, command, place):
        ids = [incident.id for incident in self.replayed.open_incidents()]
        self.run(self.call(command, ids=ids[place % len(ids)]) if ids else None)

    @rule(id=monitors)
    def an_auditor_asks_why(self, id):
        world, task, alerts = self.world, self.reference.tasks[id], len(self.reference.alerts)
        lost = self.lost_commits
        self.time_passes(900)
        if lost != self.lost_commits:
            return
        found = [a for a in self.reference.alerts[alerts:] if (a.task, a.kind) == (id, "finding")]
        if not task.fields:
            expected = {"no-such-task"}
        elif not task.live:
            expected = {"disabled"}
        elif task.read_at == world.sap_now:
            failed = ["delivery-failed"] if world.down | world.refusing | world.choking else []
            silenced = world.clock.now() < self.reference.silent_until
            # A cooldown's end may send what it held just before or just after the check.
            expected = {"alerted", *failed} if found else set()
            if task.owed:
                expected.add("silenced" if silenced else "cooldown")
            elif task.waiting:
                expected.add("below-threshold")
            elif not (found and task.saw_news):
                expected |= {"nothing-new", *failed}
            if id == "judged":
                expected |= (
                    {"dismissed", "silenced" if silenced else "cooldown"}
                    if task.optional
                    else set()
                )
        elif self.paused or self._is_blocked():
            expected = {"paused", "check-failed"}
        else:
            expected = {"check-failed" if self._in_hours() else "outside-active-hours"}
            expected |= {"alerted", "delivery-failed"} if found else set()
        reason = why(world.workspace, world.clock.now(), id=id)["reason"]
        assert reason in expected, f"why says {reason}, and not one of {expected}"
        owed = (each for pending in self.replayed.pending.values() for each in pending.values())
        is_untried = any(not each.attempts for each in owed)  # its first attempt will count
        if world.clock.now() > self.shown_before and not is_untried:  # else it names two moments
            self.answers.append((id, world.clock.now(), reason))
        self.time_passes(1)

    # Crashes

    @rule(commits=st.integers(0, 3), side=one_of(["before", "after"]))
    def a_crash_is_coming(self, commits, side):
        self.world.fuse = (commits, side)
        self.run()

    @rule(actor=one_of(list(ACTORS)))
    def an_actor_will_fail_in_a_check(self, actor):
        self.world.doomed = ACTORS[actor]
        self.run()

    @rule(kill=st.booleans(), down_for=one_of([0, 600, 2 * DAY]), delete_file=st.booleans())
    def the_service_restarts(self, kill, down_for, delete_file):
        if delete_file:
            self.world.workspace.watchlist.unlink(missing_ok=True)
        self.run(self._restart(kill=kill, down_for=down_for))

    # What must hold after every step

    @invariant()
    def count_the_step(self):
        Machine.steps += 1

    def assert_all_is_right(self):
        world, reference, now = self.world, self.reference, self.world.clock.now()
        state = world.service.context.ledger.state
        assert self.replayed == state, "replay differs from the live state"
        assert world.refused_logons <= self.logons_allowed, "a second logon was refused"

        for id, fields in list(self.watchlist.items()):
            if "startAt" in fields and datetime.fromisoformat(fields["startAt"]).timestamp() <= now:
                del self.watchlist[id]
                self.reminders[id] += 1
        assert reference.reminded == self.reminders, "a reminder did not fire exactly once"
        tasks = {id: followed(watch.document) for id, watch in state.tasks.items()}
        assert tasks == self.watchlist, f"the watchlist is {tasks}, not {self.watchlist}"

        for task in reference.tasks.values():
            if task.live and task.owed and now >= reference.silent_until:
                since = max(task.alerted_at, self.went_back_at)
                cooldown = task.fields.get("cooldownMinutes", 0) * 60
                assert reference.forward < since + cooldown, f"{task.id} sits on {task.owed}"
        assert not reference.trouble.due, f"never raised: {reference.trouble.due}"
        reference.recurring.assert_nothing_is_overdue(now)
        assert not world.sent_unrecorded, "sent before it was in the log"
        raised = {alert.id for alert in reference.alerts}
        assert len(raised) == len(reference.alerts)
        raised |= {notice.id for notice in reference.notices}
        assert all(raised.issuperset(ids) for ids in world.accepted.values())
        assert world.repeated <= self.lost_commits * len(world.accepted), (
            "sent twice, with no crash"
        )

        listed = [incident_json(state, incident) for incident in state.open_incidents()]
        reference.incidents.assert_nothing_is_overdue(listed, self.went_back_at)
        if world.on_call and "duty" not in state.pending:
            wanted = sorted((each["id"], each["state"] == "acknowledged") for each in listed)
            # A key comes again when a later incident begins with the same row.
            by_key = {incident.episode.key: incident.id for incident in state.open_incidents()}
            on_duty = world.on_duty.items()
            mirrored = sorted((by_key.get(key, id), taken) for key, (id, taken) in on_duty)
            # It may not hear of its own trouble, nor in a silence of what opens without an alert.
            spared = {incident.id for incident in state.open_incidents("channel:duty")}
            if now < reference.silent_until:
                spared |= {i.id for i in state.open_incidents("task:rows")} - dict(mirrored).keys()
            shown = [each for each in mirrored if each[0] not in spared]
            right = [each for each in wanted if each[0] not in spared]
            assert shown == right, f"the mirror has {shown}, and not {right}"

    def everything_arrives_once_all_is_well(self):
        world = self.world
        world.fuse = world.doomed = None
        self.channels_refuse_or_accept((), (), then_rows=False)
        self.things_break_or_mend(None, True, ())
        self.a_channel_is_added_changed_or_removed("mail", ALL)
        self.active_hours_are_set(None)
        for command in ("resume", "unblock"):
            self.a_command_is_run(command)
        world.rows = set()
        # After a clock was set back, the end of a silence may be days away.
        self.time_passes(max(self.reference.silent_until - world.clock.now(), 1))
        for seconds in (3600, 3600, 3600, 5 * 3600, 60):  # through each wait that there may be
            self.time_passes(seconds)
        watched = {f"task:{task.id}" for task in self.reference.tasks.values() if task.live}
        unended = [key for key in self.reference.incidents.open if key[0] in watched]
        assert not unended, f"{unended} never resolved"
        post = self.reference.post
        assert set(world.accepted["stdout"]) == set(post.owed)
        for id, names in post.owed.items():
            got = {name for name in CHANNELS[1:] if id in world.accepted[name]}
            assert got >= names, f"{names - got} missed an alert"
            assert got or id in post.unrouted, f"alert {id} reached nobody"
        for alert in self.reference.alerts:
            assert alert.id not in world.plainer or alert.task == "rows", "it lost its text"
        unended = [s for s in self.reference.trouble.open if s.startswith("channel:")]
        assert not unended, f"no recovery for {unended}"
        for id, at, reason in self.answers:
            later = why(world.workspace, world.clock.now(), id=id, at=iso(at))
            assert later["reason"] == reason, f"why said {reason}, and later {later}"
        for id in MONITORS:
            tried = what_if(world.workspace, world.clock.now(), task_id=id)
            assert tried["alerts"] == tried["recorded"], "an unchanged what-if differs"

    def teardown(self):
        try:
            if self.world.service and not sys.exc_info()[0]:
                self.everything_arrives_once_all_is_well()
        finally:
            if self.world.service:
                self.loop.run_until_complete(self.world.stop(kill=True))
                self.db.close()
            self.loop.run_until_complete(self.loop.shutdown_default_executor())
            self.loop.close()
            shutil.rmtree(self.folder)
