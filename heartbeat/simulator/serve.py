"""`heartbeat simulator`: a seeded system, with a control API under /simulator/."""

import asyncio
import sqlite3
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

import msgspec
from aiohttp import web
from msgspec import UNSET, Meta, Struct, UnsetType

from events.model.errors import Failure
from events.model.times import HOUR, MINUTE
from heartbeat.simulator.backlog import OldSystem
from heartbeat.simulator.simulator import Simulator
from heartbeat.simulator.system import Discovery, Outage, System, WrongPassword

TRAFFIC_EVERY = 15  # seconds

_SECRET = ("password", "os_password")
_Name = Annotated[str, Meta(max_length=40)]
_Offset = Annotated[float, Meta(ge=-1e6, le=1e6)]


class AddDumps(Struct, forbid_unknown_fields=True):
    count: Annotated[int, Meta(ge=1, le=100_000)] = 1
    error: _Name = "COMPUTE_INT_ZERODIVIDE"
    program: _Name = "ZDEMO_REPORT"
    user: Annotated[str, Meta(max_length=12)] = "DEVELOPER"
    late: _Offset = 0  # seconds since the time that they carry

    def apply(self, system: System) -> object:
        # They are dated back from now, and a monitor finds the last few minutes soonest.
        pace = max(25, self.count // 240)
        system.add_dumps(
            self.count,
            error=self.error,
            program=self.program,
            user=self.user,
            at=system.now() - self.late,
            per_second=pace,
        )
        return self


class SetTransport(Struct, forbid_unknown_fields=True):
    trkorr: _Name = "DEVK900001"
    status: Annotated[str, Meta(pattern="^[DLOPRN]$")] = "R"

    def apply(self, system: System) -> object:
        system.set_transport(self.trkorr, self.status)
        return self


class SetInstance(Struct, forbid_unknown_fields=True):
    colour: Literal["GREEN", "YELLOW", "RED", "GRAY"] = "GRAY"
    nr: Literal[0, 1] = 0

    def apply(self, system: System) -> object:
        system.set_instance(self.colour, self.nr)
        return self


class RunSql(Struct, forbid_unknown_fields=True):
    sql: str
    params: list[str | int | float] = []

    def apply(self, system: System) -> object:
        return {"rows": system.execute(self.sql, self.params)}


class SetState(Struct, forbid_unknown_fields=True):
    outage: Outage | UnsetType | None = UNSET
    password: str | UnsetType = UNSET
    latency: Annotated[float, Meta(ge=0)] | UnsetType = UNSET
    dump_rights: bool | UnsetType = UNSET
    feed: Annotated[float, Meta(ge=0)] | UnsetType | None = UNSET
    denied_tables: set[str] | UnsetType = UNSET
    denied_functions: set[str] | UnsetType = UNSET
    dumping_tables: set[str] | UnsetType = UNSET
    locked: bool | UnsetType = UNSET
    wrong_password: WrongPassword | UnsetType = UNSET
    discovery: Discovery | UnsetType = UNSET
    clock_offset: _Offset | UnsetType = UNSET
    proxy_clock_offset: _Offset | UnsetType | None = UNSET
    row_zone: str | UnsetType = UNSET
    row_cap: Annotated[int, Meta(ge=0)] | UnsetType = UNSET
    old_sql: bool | UnsetType = UNSET
    dump_details: bool | UnsetType = UNSET
    gateway_log: bool | UnsetType = UNSET
    admin_rights: bool | UnsetType = UNSET
    sapcontrol_down: bool | UnsetType = UNSET
    opened_methods: set[str] | UnsetType = UNSET
    os_password: str | UnsetType = UNSET
    lock_table_size: Annotated[int, Meta(ge=1)] | UnsetType = UNSET

    def apply(self, system: System) -> object:
        if self.row_zone is not UNSET and self.row_zone not in available_timezones():
            raise ValueError("row_zone is not a time zone. Write it like Asia/Kolkata.")
        for name, value in msgspec.structs.asdict(self).items():
            if value is not UNSET:
                setattr(system, name, value)
        counters = ("requests", "sent", "logons", "refused_logons", "refused_os_logons")
        shown = (name for name in (*self.__struct_fields__, *counters) if name not in _SECRET)
        return {name: getattr(system, name) for name in shown}


_COMMANDS: dict[str, Any] = {
    "/simulator/dumps": AddDumps,
    "/simulator/transport": SetTransport,
    "/simulator/instance": SetInstance,
    "/simulator/sql": RunSql,
    "/simulator/state": SetState,
}


class ControlledSimulator(Simulator):
    async def handle(self, request: web.BaseRequest) -> web.Response:
        if not request.path.startswith("/simulator/"):
            return await super().handle(request)
        if "Origin" in request.headers:  # it has no logon, so no web page may use it
            return _json(403, {"error": "The control API takes no requests from a browser."})
        command = _COMMANDS.get(request.path)
        if command is None:
            return _json(404, {"error": f"The paths are {', '.join(_COMMANDS)}."})
        if request.method != "POST" and command is not SetState:
            return _json(405, {"error": "Use POST."})
        try:
            return _json(
                200, msgspec.json.decode(await request.read() or b"{}", type=command).apply(self)
            )
        except (ValueError, OverflowError, sqlite3.Error) as error:
            return _json(400, {"error": str(error)})


def _json(status: int, value: object) -> web.Response:
    body = msgspec.json.encode(value) + b"\n"
    return web.Response(status=status, body=body, content_type="application/json")


def seed(system: System) -> None:
    """Five dumps, an open transport, an old lock, and jobs and IDocs both sound and not."""
    now = system.now()
    system.add_dumps(3, at=now - 40 * MINUTE)
    system.add_dumps(2, error="TIME_OUT", program="ZSALES_EXPORT", user="BATCH", at=now - MINUTE)
    system.set_transport("DEVK900001", "D")
    system.insert("T000", MANDT=system.client, MTEXT="Development", CCCATEGORY="C", CCCORACTIV="1")
    for name, status in (("ZBILLING_RUN", "A"), ("ZMRP_NIGHTLY", "R"), ("ZCLEANUP", "F")):
        job = {"JOBNAME": name, "JOBCOUNT": "10000100", "STATUS": status, "SDLUNAME": "BATCH"}
        job["STRTDATE"], job["STRTTIME"] = system.date_time(now - 3 * HOUR)
        if status != "R":
            job["ENDDATE"], job["ENDTIME"] = system.date_time(now - 2 * HOUR)
        system.insert("TBTCO", **job)
    for number, status in enumerate(("53", "51", "51"), 4711):
        idoc = {"STATUS": status, "DIRECT": "2", "MESTYP": "ORDERS", "SNDPRN": "WEBSHOP"}
        idoc["CREDAT"], idoc["CRETIM"] = idoc["UPDDAT"], idoc["UPDTIM"] = system.date_time(
            now - HOUR
        )
        system.insert("EDIDC", DOCNUM=number, **idoc)
        text = {"STATXT": "Material & is not defined for sales org. &", "STAPA2": "1000"}
        system.insert("EDIDS", DOCNUM=number, STATUS=status, STAPA1=f"M-{number}", **text)
    _seed_causes_and_servers(system)


def _seed_causes_and_servers(system: System) -> None:
    now = system.now()
    system.execute("UPDATE TBTCO SET JOBLOG = 'DB0' WHERE STATUS = 'A'")
    line = {
        "JOBNAME": "ZBILLING_RUN",
        "JOBCOUNT": "10000100",
        "ENTERDATE": system.date_time(now)[0],
    }
    system.insert("TBTCJOBLOG0", **line, MSGTYPE="E", MSGID="ZFI", MSGNO=1, MSGV1="03")
    system.insert("T100", SPRSL="E", ARBGB="ZFI", MSGNR="001", TEXT="Posting period &1 is not open")
    lock = {"name": "VBAK", "argument": "1000000004711", "client": system.client, "tcode": "VA02"}
    system.insert("_LOCKS", **lock, user="SALES", AT=int(now - 14 * HOUR))
    busy = "Status = 'Run', Time = '3', User = 'SALES'"
    system.execute(f"UPDATE _WORKPROCESSES SET {busy} WHERE No IN (0, 1, 12)")


class _WallClock:
    def now(self) -> float:
        return time.time()


def announce(simulator: Simulator) -> None:
    url = simulator.url
    lines = [
        f"A simulated SAP system runs at {url}. Its password is {simulator.password}.",
        "\n[connections.dev100]",
        f'url = "{url}"',
        f'client = "{simulator.client}"',
        f'username = "{simulator.username}"',
        f'sapcontrol = {{ url = "{simulator.sapcontrol_url}" }}',
    ]
    if simulator.rfc:
        parameters = ", ".join(f'{name} = "{value}"' for name, value in simulator.rfc.items())
        lines.append(f"# or, in place of url: rfc = {{ {parameters} }}")
    lines.append(f"\nTo cause a dump: curl -X POST {url}/simulator/dumps")
    print("\n".join(lines), flush=True)


async def keep_busy(system: OldSystem) -> None:
    while True:
        await asyncio.sleep(TRAFFIC_EVERY)
        system.go_on(TRAFFIC_EVERY)


async def serve(
    port: int = 8000,
    rfc_port: int | None = None,
    host: str = "127.0.0.1",
    on_ready: Callable[[Simulator], None] = announce,
    backlog: float = 0,
    sapcontrol_port: int = 0,
) -> None:
    """Serve until cancelled. With a `backlog`, it is an old and busy system."""
    simulator = ControlledSimulator(_WallClock())
    seed(simulator)
    simulator.opened_methods = set(simulator.sapcontrol.methods)
    old = OldSystem(simulator, backlog) if backlog else None
    async with AsyncExitStack() as running:
        running.push_async_callback(simulator.stop)
        try:
            await simulator.start(port, host)
            await simulator.start_sapcontrol(sapcontrol_port, host)
            if rfc_port is not None:
                await simulator.start_rfc(rfc_port, host)
        except (OSError, OverflowError) as error:
            raise Failure(f"The simulator cannot listen on {host}: {error}") from None
        on_ready(simulator)
        await (keep_busy(old) if old else asyncio.Event().wait())
