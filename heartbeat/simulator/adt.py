"""The simulated system's ADT endpoints, with the traps of the real ones."""

import base64
import json
import math
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp.web import BaseRequest, Response

from heartbeat.simulator import documents, dump_text
from heartbeat.simulator.abap_sql import Refusal
from heartbeat.simulator.system import Dumped, System

PAGE = 100
LINE = 255
SUBROUTINE_POOLS = 36
MAX_SESSIONS = 1000

_ADT = "/sap/bc/adt/"
_FEED = "application/atom+xml"
_IDENTITY = "application/vnd.sap.adt.core.http.systeminformation.v1+json"
# Each path's method, and the type that the request must accept.
_RESOURCES = {
    "core/discovery": ("GET", ""),
    "discovery": ("GET", ""),
    "compatibility/graph": ("GET", ""),  # where other ADT clients log on
    "core/http/systeminformation": ("GET", _IDENTITY),
    "runtime/dumps": ("GET", _FEED),
    "runtime/dump": ("GET", ""),
    "gw/errorlog": ("GET", _FEED),
    "datapreview/freestyle": ("POST", "application/"),
}


@dataclass
class Session:
    password: str
    token: str = field(default_factory=lambda: secrets.token_urlsafe(18))
    expired: int = 0  # the status that says so
    pools: int = 0


class Adt:
    def __init__(self, system: System) -> None:
        self.system = system
        self.sessions: dict[str, Session] = {}
        self.cookies = True
        self._cookie = f"SAP_SESSIONID_{system.sid}_{system.client}"
        self._shared_token = secrets.token_urlsafe(18)

    async def handle(self, request: BaseRequest) -> Response:
        body = await request.read()
        await self.system.receive()
        response = self._admit(request, body.decode(errors="replace"))
        self.system.sent += response.content_length or 0
        return response

    def _admit(self, request: BaseRequest, body: str) -> Response:
        system = self.system
        if system.outage == "down":
            return _page(503, "Service Unavailable")
        if system.outage == "sso":
            return _page(200, "Single sign-on")
        if system.outage == "maintenance":
            return _page(200, "Down for maintenance")
        key = request.headers.get("Cookie", "").partition(f"{self._cookie}=")[2].partition(";")[0]
        if request.path == "/sap/public/bc/icf/logoff":
            self.sessions.pop(key, None)
            return _page(200, "Logged off")
        if (session := self.sessions.get(key)) and session.password == system.password:
            if session.expired == 400:
                return _page(400, "Session timed out", "ICMENOSESSION")
            if not session.expired:
                return self._route(request, body, session)
            if request.method == "POST":
                return _token_required()
        if not self._log_on(request):
            return self._refuse(request)
        if not self.cookies:
            return self._route(request, body, Session(system.password, self._shared_token))
        if len(self.sessions) >= MAX_SESSIONS:
            del self.sessions[next(iter(self.sessions))]
        key = secrets.token_urlsafe(24) + "%3d"
        session = self.sessions[key] = Session(system.password)
        response = self._route(request, body, session)
        response.headers.add("Set-Cookie", f"sap-usercontext=sap-client={system.client}; path=/")
        response.headers.add("Set-Cookie", f"{self._cookie}={key}; path=/; HttpOnly")
        return response

    def _refuse(self, request: BaseRequest) -> Response:
        match self.system.wrong_password:
            case "form":
                form = documents.page("Logon", form=documents.LOGON_FORM)
                return Response(text=form, content_type="text/html")
            case "redirect":
                return Response(status=302, headers={"Location": "/sap/public/bc/icf/logon"})
            case "403" if "Authorization" in request.headers:
                return _page(403, "Forbidden")
        return _page(401, "Logon failed")

    def _log_on(self, request: BaseRequest) -> bool:
        if request.get_extra_info("peercert"):
            self.system.logons += 1
            return True
        try:
            pair = base64.b64decode(request.headers["Authorization"].removeprefix("Basic "))
            username, password = pair.decode().split(":", 1)
        except (KeyError, ValueError):
            return False  # nobody tried, so nothing counts against the user
        client = request.query.get("sap-client", self.system.client)
        return self.system.log_on(username, password, client)

    def _route(self, request: BaseRequest, body: str, session: Session) -> Response:
        outage = None if request.path.endswith("discovery") else self.system.outage
        if outage == "errors":
            return _error(500, "ExceptionResourceFailure", "The database is not available")
        if outage == "empty":
            return Response()
        try:
            return self._serve(request, body, session)
        except Dumped as dumped:
            return _page(500, "Application Server Error", str(dumped))

    def _lacks(self, name: str) -> bool:
        if name == "runtime/dumps":
            return self.system.feed is None
        if name == "runtime/dump":
            return not self.system.dump_details
        if name == "gw/errorlog":
            return not self.system.gateway_log
        if name == "core/discovery":
            return self.system.discovery == "missing"
        return name not in _RESOURCES

    def _serve(self, request: BaseRequest, body: str, session: Session) -> Response:
        system, name = self.system, request.path.removeprefix(_ADT)
        name, _, key = name.partition("runtime/dump/")
        name = "runtime/dump" if key else name
        token = request.headers.get("X-CSRF-Token", "")
        if request.method != "GET" and token != session.token:
            return _token_required()
        if self._lacks(name):
            return _error(404, "ExceptionResourceNotFound", f"{request.path} does not exist.")
        method, accept = _RESOURCES[name]
        if request.method != method:
            return _error(405, "ExceptionMethodNotSupported", "The method is not supported")
        if not any(kind in request.headers.get("Accept", "*/*") for kind in (accept, "*/*")):
            return _error(406, "ExceptionResourceNotAcceptable", "The content is not acceptable")
        if name == "datapreview/freestyle":
            return self._sql(request, body, session)
        if name == "runtime/dumps":
            response = self._dumps(request)
        elif name == "runtime/dump":
            response = self._dump(key)
        elif name == "gw/errorlog":
            newest_first = sorted(system.rows("_GATEWAY"), key=lambda row: -row["AT"])
            top = _number(request.query.get("$top", "")) or None
            response = Response(text=documents.gateway_log(newest_first[:top]), content_type=_FEED)
        elif name == "core/http/systeminformation":
            who = {"systemID": system.sid, "client": system.client, "userName": system.username}
            response = Response(text=json.dumps(who), content_type=_IDENTITY)
        else:
            response = Response(text=documents.DISCOVERY, content_type="application/atomsvc+xml")
        gives_token = name != "core/discovery" or system.discovery != "no-token"
        if token.lower() == "fetch" and gives_token:
            response.headers["x-csrf-token"] = session.token
        return response

    def _sql(self, request: BaseRequest, body: str, session: Session) -> Response:
        # As on 7.40, only CRLF ends a line; the rest of a long line is dropped without a word.
        lines = [line[:LINE] for line in body.split("\r\n") if not line.startswith("*")]
        session.pools += request.headers.get("X-sap-adt-sessiontype") == "stateful"
        if session.pools > SUBROUTINE_POOLS:
            raise self.system.dump("GENERATE_SUBPOOL_DIR_FULL", "SAPMHTTP")
        text = "\n".join(lines).strip()
        if not text.upper().startswith("SELECT"):
            raise self.system.dump("SYNTAX_ERROR", "SAPMHTTP")
        limit = _number(request.query.get("rowNumber", "100"))
        if self.system.row_cap:
            limit = min(limit or self.system.row_cap, self.system.row_cap)
        try:
            result = self.system.select(text, limit)
        except Refusal as refusal:
            return _error(400, "ExceptionDataPreviewGeneral", str(refusal), refusal.number)
        return Response(text=documents.table(result), content_type="application/xml")

    def _dump(self, key: str) -> Response:
        dump = self.system.stored_dump(key[61:70].strip()) if self.system.dump_rights else None
        if dump is None or key[:70] != documents.key_of(dump):
            return _error(404, "ExceptionResourceNotFound", "There is no such dump.")
        text, detail = dump_text.text_and_detail(dump)
        if key[70:] == "/formatted":
            return Response(text=text)
        return Response(text=detail, content_type="application/xml")

    def _dumps(self, request: BaseRequest) -> Response:
        system, query, now = self.system, request.query, self.system.now()
        if "$query" in query:
            return _error(400, "ExceptionInvalidData", "The simulator does not filter the feed")
        top = min(_number(query.get("$top", "")) or PAGE, PAGE)
        start = max(_moment(query.get("from", ""), 0), now - (system.feed or 0) * 3600)
        end = _moment(query.get("to", ""), math.inf)
        dumps = system.dumps(start, end, top) if system.dump_rights else []
        links = {"self": str(request.rel_url)}
        if len(dumps) == top:
            oldest = f"{datetime.fromtimestamp(dumps[-1].at, UTC):%Y%m%d%H%M%S}"
            links["next"] = str(
                request.rel_url.without_query_params("from").update_query(to=oldest)
            )
        return Response(text=documents.feed(system.sid, now, dumps, links), content_type=_FEED)


def _number(text: str) -> int:
    return int(text[:9]) if text.isdecimal() else 0


def _moment(text: str, otherwise: float) -> float:
    try:
        return datetime.fromisoformat(f"{text[:8]}T{text[8:]}Z").timestamp()
    except ValueError:
        return otherwise


def _page(status: int, title: str, message: str = "") -> Response:
    text = documents.page(title, message)
    return Response(status=status, text=text, content_type="text/html", charset="windows-1252")


def _error(status: int, kind: str, message: str, number: str = "") -> Response:
    text = documents.exception(kind, message, number)
    return Response(status=status, text=text, content_type="application/xml")


def _token_required() -> Response:
    headers = {"x-csrf-token": "Required"}
    return Response(status=403, text="CSRF token validation failed", headers=headers)
