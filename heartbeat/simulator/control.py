"""The simulated sapcontrol, with the traps of the real one. Each instance has its own port."""

import base64
import re
from collections.abc import Callable, Iterable
from typing import Any

from aiohttp.web import BaseRequest, Response

from heartbeat.simulator.documents import escape
from heartbeat.simulator.servers import HOST
from heartbeat.simulator.system import System

Item = dict[str, Any]

OPEN_BY_DEFAULT = ("GetSystemInstanceList", "GetProcessList", "GetInstanceProperties")
_ENVELOPE = (
    '<?xml version="1.0" encoding="UTF-8"?><SOAP-ENV:Envelope'
    ' xmlns:SOAP-ENV="http://schemas.xmlsoap.org/soap/envelope/" xmlns:SAPControl="urn:SAPControl">'
    "<SOAP-ENV:Body>{}</SOAP-ENV:Body></SOAP-ENV:Envelope>"
)
_METHOD = re.compile(r"Body[^>]*>\s*<(?:[\w-]+:)?(\w+)")
_COUNTERS = "enqueue-requests enqueue-rejects enqueue-errors dequeue-requests dequeue-errors"
_MORE_COUNTERS = (
    "dequeue-all-requests cleanup-requests backup-requests reporting-requests compress-requests"
    " verify-requests lock-time lock-wait-time server-time"
)


class Sapcontrol:
    def __init__(self, system: System) -> None:
        self.system = system
        self.ports: dict[int, int] = {}  # by instance
        self.is_secure = False
        self.calls: list[tuple[int, str, bool]] = []  # instance, method, and if with a password
        self._lists: dict[str, tuple[str, Callable[[int], Iterable[Item]]]] = {
            "GetSystemInstanceList": ("instance", self._instances),
            "GetProcessList": ("process", self._processes),
            "GetInstanceProperties": ("properties", self._properties),
            "ABAPGetWPTable": ("workprocess", lambda nr: self._rows("_WORKPROCESSES", nr)),
            "GetQueueStatistic": ("queue", lambda nr: self._rows("_QUEUES", nr)),
            "EnqGetLockTable": ("lock", self._locks),
            "ABAPReadSyslog": ("log", self._syslog),
            "GetAlertTree": ("tree", self._tree),
        }
        self.methods = (*self._lists, "EnqGetStatistic")

    async def handle(self, nr: int, request: BaseRequest) -> Response:
        named = _METHOD.search(await request.text())
        method = named[1] if named else ""
        self.calls = [*self.calls[-999:], (nr, method, "Authorization" in request.headers)]
        if self.system.sapcontrol_down:
            return Response(status=503)
        if method not in self.methods:
            return _fault(f"Method '{method}' not implemented")
        if method in self._protected():
            if "Authorization" not in request.headers:
                return Response(status=401, headers={"WWW-Authenticate": 'Basic realm="gSOAP"'})
            if not self._log_on(request.headers["Authorization"]):
                return _fault("Invalid Credentials")
        if method.startswith(("ABAP", "GetQueue")) and not self._has_a_dispatcher(nr):
            return _fault("DpAttachStartService failed")
        if method == "EnqGetStatistic":
            return _reply("EnqStatistic", _fields(self._statistic()))
        name, read = self._lists[method]
        items = "".join(f"<item>{_fields(item)}</item>" for item in read(nr))
        return _reply(f"{method}Response", f"<{name}>{items}</{name}>")

    def _protected(self) -> list[str]:
        is_open = {*OPEN_BY_DEFAULT, *self.system.opened_methods}
        return [method for method in self.methods if method not in is_open]

    def _log_on(self, header: str) -> bool:
        system = self.system
        right = base64.b64encode(f"{system.os_user}:{system.os_password}".encode()).decode()
        system.refused_os_logons += header != f"Basic {right}"
        return header == f"Basic {right}"

    def _has_a_dispatcher(self, nr: int) -> bool:
        processes = self._rows("_PROCESSES", nr)
        return any(p["name"] == "disp+work" and "GRAY" not in p["dispstatus"] for p in processes)

    def _rows(self, table: str, nr: int) -> list[Item]:
        return [row for row in self.system.rows(table) if row.pop("NR") == nr]

    def _wall_clock(self, at: float) -> str:
        date, time = self.system.date_time(at)
        return f"{date[:4]} {date[4:6]} {date[6:]} {time[:2]}:{time[2:4]}:{time[4:]}"

    def _instances(self, _: int) -> Iterable[Item]:
        for row in self.system.rows("_INSTANCES"):
            nr, host = row.pop("NR"), row.pop("hostname")
            port = self.ports.get(nr, 0)
            ports = (0, port) if self.is_secure else (port, 0)
            yield {
                "hostname": host,
                "instanceNr": nr,
                "httpPort": ports[0],
                "httpsPort": ports[1],
            } | row

    def _processes(self, nr: int) -> Iterable[Item]:
        for row in self._rows("_PROCESSES", nr):
            started, pid = row.pop("AT"), row.pop("pid")
            minutes, seconds = divmod(max(int(self.system.now() - started), 0), 60)
            age = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
            times = {"starttime": self._wall_clock(started), "elapsedtime": age}
            yield (
                row
                | (dict.fromkeys(times, "") if "GRAY" in row["dispstatus"] else times)
                | {"pid": pid}
            )

    def _properties(self, nr: int) -> Iterable[Item]:
        hosts = [row["hostname"] for row in self._rows("_INSTANCES", nr)]
        values = {
            "SAPLOCALHOST": hosts[0] if hosts else HOST,
            "SAPSYSTEM": f"{nr:02}",
            "SAPSYSTEMNAME": self.system.sid,
            "Webmethods": ",".join(self.methods),
            "Protected Webmethods": ",".join(self._protected()),
        }
        return ({"property": k, "propertytype": "Attribute", "value": v} for k, v in values.items())

    def _locks(self, _: int) -> Iterable[Item]:
        for row in self.system.rows("_LOCKS"):
            owner = "".join(self.system.date_time(row["AT"])) + f"000000000902{HOST:.<32}"
            yield {
                "lock-name": row["name"],
                "lock-arg": row["argument"],
                "lock-mode": "E",
                "owner": owner,
                "owner-vb": owner,
                "use-count-owner": 0,
                "use-count-owner-vb": 1,
                "client": row["client"],
                "user": row["user"],
                "transaction": row["tcode"],
                "object": f"E_{row['name']}",
                "backup": "false",
            }

    def _statistic(self) -> Item:
        used, size = len(self.system.rows("_LOCKS")), self.system.lock_table_size
        figures: Item = {}
        for pool in ("owner", "arguments", "locks"):
            figures |= {f"{pool}-now": used, f"{pool}-high": used, f"{pool}-max": size}
            figures[f"{pool}-state"] = "SAPControl-GREEN"
        figures |= dict.fromkeys(f"{_COUNTERS} {_MORE_COUNTERS}".split(), 0)
        return figures | {"replication-state": "SAPControl-GRAY"}

    def _syslog(self, nr: int) -> Iterable[Item]:
        return (
            {"Time": self._wall_clock(row.pop("AT"))} | row for row in self._rows("_SYSLOG", nr)
        )

    def _tree(self, nr: int) -> Iterable[Item]:
        # An alert that nobody has completed stays red for years.
        old = {"VisibleLevel": "SAPControl-OPERATOR", "HighAlertValue": "SAPControl-RED"}
        return (row | old for row in self._rows("_ALERTTREE", nr))


def _fields(item: Item) -> str:
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for name, value in item.items())


def _reply(element: str, content: str, status: int = 200) -> Response:
    name = element if ":" in element else f"SAPControl:{element}"
    text = _ENVELOPE.format(f"<{name}>{content}</{name}>")
    return Response(status=status, text=text, content_type="text/xml")


def _fault(text: str) -> Response:
    fields = _fields({"faultcode": "SOAP-ENV:Server", "faultstring": text})
    return _reply("SOAP-ENV:Fault", fields, 500)
