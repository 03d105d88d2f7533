"""The real service, checks and log, in a world of fakes that fail on demand."""

import asyncio
import io

from actors.runtime import actor_of
from events.model.alert import Attempt
from events.model.errors import Trouble
from events.model.finding import Dismissal, Verdict
from events.model.types import AlertRaised, NoticeRaised
from events.store.chain import LogError
from heartbeat.checks.system import SapSystem
from heartbeat.sap.port import Dump, Dumps, Table
from heartbeat.service.host import Service
from heartbeat.service.wiring import Adapters
from heartbeat.workspace.folder import Workspace
from tests.clock import NOW, FakeClock
from tests.fakes.sap import PlainSap

CHANNELS = ("stdout", "mail", "pager", "boss", "duty")
ESCALATES_AFTER = 1200
ON_CALL = f"""
[channels.boss]
type = "webhook"
url = "http://boss"
after = "{ESCALATES_AFTER}s"
[channels.duty]
type = "pagerduty"
key = "K"
"""
ALL, HIGH = "[]", '["high"]'  # the priorities that a channel takes
IGNORE_NOISE = "Ignore noise"


def program_of(dump):
    return f"{'NOISE' if 'noise' in dump else 'Z'}{int(dump[-1]) % 2}"


class World:
    def __init__(self, folder):
        self.workspace = Workspace(folder)
        self.workspace.ensure_token()
        self.clock = FakeClock()  # the host's, which jumps
        self.clock_has_jumped = False
        self.sap_now = NOW  # SAP's, which does not
        self.server_offset = 0  # of the clock that stamps dumps, from the one that SAP shows
        self.dumps = []  # each with the time that it carries
        self.late = {}  # for those that may be overlooked at first: when they were written
        self.rows = set()
        self.sap_fault = None  # a kind of fault
        self.password_is_right = True
        self.refused_logons = 0
        self.model_works = True
        self.hours = None
        self.channels = {"mail": ALL, "pager": ALL}
        self.paced = False  # mail is
        self.on_call = False  # there is a channel to escalate to, and one that keeps state
        self.on_duty = {}  # what that has open, by key: the incident, and whether it is taken
        self.repeated = 0  # messages that held an alert which their channel had
        self.down, self.refusing = set(), set()  # channels
        self.choking = set()  # channels that refuse the full text of an alert about rows
        self.plainer = set()  # alerts that a channel took in another form than the full one
        self.accepted = {name: [] for name in CHANNELS}
        self.on_disk, self.sent_unrecorded = set(), []  # alert ids
        self.fuse = None  # (commits until it blows, "before" or "after" the commit)
        self.blown = False
        self.doomed = None  # picks an actor from the context, to fail during the next read
        self.service = None

    def configure(self):
        channels = "".join(
            f'[channels.{name}]\ntype = "webhook"\nurl = "http://{name}"\npriorities = {takes}\n'
            f"pace = {str(self.paced and name == 'mail').lower()}\n"
            for name, takes in self.channels.items()
        )
        self.workspace.settings.write_text(
            f'timezone = "Europe/Berlin"\nactiveHours = "{self.hours or "always"}"\n'
            'model = "fake"\nmaxConsecutiveErrors = 4\n'
            f'[connections.dev]\nurl = "http://sap"\nusername = "U"\n{channels}'
            f"{ON_CALL if self.on_call else ''}"
        )

    def pass_time(self, seconds):
        self.sap_now += seconds
        self.clock.advance(seconds)

    async def start(self):
        self.service = FragileService(self.workspace, self.clock, io.StringIO())
        self.service.world = self
        self.service.outside = FakeAdapters(self, self.service.outside.settings)
        await self.service.start("service")

    async def stop(self, *, kill):
        if kill and self.service.supervisor.context:
            self.service.context.ledger.close(SystemExit())
        await asyncio.gather(self.service.stop(), return_exceptions=kill)
        await self.service.runtime.idle()

    def break_actor(self, pick):
        if (ref := pick(self.service.context)) and (actor := actor_of(ref)):
            actor.fail(LogError("a planted failure"))


class FragileService(Service):
    async def open_log(self):
        log, state = await super().open_log()
        append, world = log.append, self.world
        world.on_disk.update(*state.pending.values(), state.unheard, state.unrouted)

        async def fragile(events, snapshot=None):
            left, side = world.fuse or (None, None)
            if left != 0 or side == "after":
                await append(events, snapshot)
                world.on_disk.update(e.alert.id for e in events if isinstance(e, AlertRaised))
                world.on_disk.update(e.notice.id for e in events if isinstance(e, NoticeRaised))
            world.fuse = (left - 1, side) if left else None
            if left == 0:
                world.blown = True
                raise LogError("a planted crash")

        log.append = fragile
        return log, state


class FakeAdapters(Adapters):
    def __init__(self, world, settings):
        super().__init__(settings, world.clock, None)
        self.world = world
        self._system = SapSystem(FakeSap(world), world.clock)

    def system(self, connection):
        return self._system

    def channel(self, name):
        return FakeChannel(self.world, name)

    def model(self):
        return FakeModel(self.world)


class FakeSap(PlainSap):
    """The `Sap` port. Like a real client, it forgets a refused logon when its process dies."""

    def __init__(self, world):
        super().__init__(world.clock)
        self.world, self.refused = world, False

    async def ping(self):
        world = self.world
        if world.doomed and world.service.supervisor.context:
            pick, world.doomed = world.doomed, None
            asyncio.get_running_loop().call_soon(world.break_actor, pick)
            await asyncio.sleep(0)
        if not self.refused and world.sap_fault in ("unreachable", "logon-page"):
            raise Trouble(world.sap_fault, "SAP is away.")
        if not self.refused and not world.password_is_right:
            self.refused = True
            world.refused_logons += 1
        if self.refused:
            raise Trouble("logon-refused", "Wrong password.")
        self.skew = world.sap_now - world.clock.now()

    async def _read(self):
        await self.ping()
        if self.world.sap_fault:
            raise Trouble(self.world.sap_fault, "Not this.")

    async def select(self, select, limit):
        await self._read()
        return Table(("A",), [(row,) for row in sorted(self.world.rows)])

    async def try_sql(self):
        await self.ping()

    async def dumps(self, since, limit, back_to=None):
        await self._read()
        since = min(since, back_to or since)
        return Dumps(
            [
                Dump(id, at, "ERROR", program_of(id), "USER")
                for id, at in self.world.dumps
                if at >= since
            ]
        )

    async def cross_check_dumps(self):
        return ""

    async def zone(self):
        return "Europe/Berlin"

    def allow_logon(self):
        self.refused = False


class FakeChannel:
    def __init__(self, world, name):
        self.world, self.name = world, name

    async def send(self, alert, reached=()):
        ids = alert.parts or [alert.id]
        if not self.world.on_disk.issuperset(ids):
            self.world.sent_unrecorded.append(alert.id)
        if self.name in self.world.down:
            return Attempt("failed", "It is down.")
        if self.name == "desktop":
            return Attempt("skipped")
        whole = "The full text was refused" not in alert.body
        chokes = self.name in self.world.choking and whole and alert.task == "rows"
        if self.name in self.world.refusing or chokes:
            return Attempt("refused", "Not this.")
        if not whole:
            self.world.plainer.update(ids)
        elif len(alert.findings) != alert.count and not (alert.parts or alert.notice):
            self.world.sent_unrecorded.append(f"{alert.id} without its findings")
        self.world.repeated += not set(ids).isdisjoint(self.world.accepted[self.name])
        self.world.accepted[self.name] += ids
        if self.name == "duty":
            self.mirror(alert)
        return Attempt("delivered")

    def mirror(self, alert):
        on_duty = self.world.on_duty
        for episode in (mention.episode for mention in alert.mentions):
            if alert.kind in ("resolved", "recovery"):
                on_duty.pop(episode.key, None)
            elif alert.notice != "acknowledged":
                on_duty.setdefault(episode.key, (episode.incident, False))
            elif episode.key in on_duty:
                on_duty[episode.key] = (episode.incident, True)


class FakeModel:
    def __init__(self, world):
        self.world = world

    async def judge(self, brief, findings, meter):
        if not self.world.model_works:
            raise Trouble("model", "It is down.")
        noise = {finding.id for finding in findings if "noise" in finding.id}
        kept = tuple(finding.id for finding in findings if finding.id not in noise)
        return Verdict(kept, tuple(Dismissal(id, IGNORE_NOISE) for id in sorted(noise)))
