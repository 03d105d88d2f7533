"""The `Sap` port over ADT."""

import math
from datetime import UTC, datetime
from functools import partial
from urllib.parse import quote

import msgspec

from actors.ports import Clock
from events.model.errors import Trouble
from events.model.policy import OVER_ADT
from events.model.text import counted
from events.model.times import MINUTE, local
from events.model.types import SystemId
from heartbeat.sap import cost
from heartbeat.sap.adt import analysis, replies
from heartbeat.sap.adt.session import Session
from heartbeat.sap.client import RELEASE, Client
from heartbeat.sap.clock import Shown, wall_clock
from heartbeat.sap.dumps import (
    FEED_COVERS,
    FEED_COVERS_FROM_754,
    LONGEST_SAVING,
    Sighting,
    capped,
    from_table,
    identify,
    joined,
    key_of,
    moment,
    number,
)
from heartbeat.sap.faults import neither, reraise_if_systemic
from heartbeat.sap.port import Analysis, Dumps, GatewayError, Identity, Select, Table
from heartbeat.sap.statements import wrap
from heartbeat.sap.turns import wait_for_turn
from heartbeat.sap.xml import root_of
from heartbeat.sap.zones import SystemZone
from heartbeat.workspace.settings.schema import ConnectionSettings

PAGE = 100  # the most that the feed gives; it declares half of that as its page size
CROSS_CHECKED = 500
LARGE_REPLY = 200_000  # bytes
FEED = "the dump feed"
GATEWAY_LOG = "the gateway's error log"
DUMP_TEXT = "reading a dump's text"

_WALL_CLOCK = Select(
    tokens=("SELECT", "DISTINCT", "@SY-DATUM", "AS", "D,", "@SY-UZEIT", "AS", "T", "FROM", "TTZCU"),
    tables=("TTZCU",),
    lone_count=False,
    over_rfc="RFC has no system fields.",
)
_NOT_PLAIN = frozenset(("DISTINCT", "GROUP", "UNION", "COUNT(", "MIN(", "MAX(", "SUM(", "AVG("))

_SQL = {
    "Accept": "application/xml, application/vnd.sap.adt.datapreview.table.v1+xml",
    "Content-Type": "text/plain; charset=utf-8",
}
_FEED = {"Accept": "application/atom+xml;type=feed"}
_DETAIL = {"Accept": "application/vnd.sap.adt.runtime.dump.v1+xml"}
_IDENTITY = {"Accept": "application/vnd.sap.adt.core.http.systeminformation.v1+json"}


class _SystemInformation(msgspec.Struct):
    sid: str = msgspec.field(name="systemID")
    client: str = ""


class AdtClient(Client):
    capabilities = OVER_ADT

    def __init__(self, settings: ConnectionSettings, clock: Clock) -> None:
        self._session = Session(settings, clock)
        zone = SystemZone(settings.timezone, clock, self._own_select)
        super().__init__(settings, clock, self._session, zone)

    async def _run(self, select: Select, limit: int) -> Table:
        table, matches = await self._post(select, limit)
        if table.cut or matches <= len(table.rows) or not _NOT_PLAIN.isdisjoint(select.tokens):
            return table
        # Either the system caps rows lower than it was asked to, or some came while it counted.
        again, matches = await self._post(select, limit)
        is_capped = matches > len(again.rows) == len(table.rows)
        return Table(again.columns, again.rows, again.cut or is_capped)

    async def _post(self, select: Select, limit: int) -> tuple[Table, int]:
        # Each further line starts with a blank, since a * in the first column is a comment.
        text = "\r\n ".join(wrap(select.tokens, width=200, longest=254))
        url = self._session.url(f"/sap/bc/adt/datapreview/freestyle?rowNumber={limit + 1}")
        reply = await self._session.request(url, _SQL, text.encode(errors="replace"))
        if len(reply.body) > LARGE_REPLY:
            await wait_for_turn()
        table, matches = replies.table(reply, limit)
        cost.note(rows=len(table.rows))
        return table, matches

    async def _show_time(self) -> Shown:
        """Never from the header Date: SAP sends none, so that is some proxy's clock."""
        wall = None
        try:
            for row in (await self._own_select(_WALL_CLOCK, 1)).rows:
                wall = wall_clock(row[0], row[-1])
        except Trouble as trouble:
            reraise_if_systemic(trouble)
        try:
            # Entries are large, and are needed only in place of the wall clock.
            query = {"$top": "1", "from": _utc(self._time.now())} if wall else {"$top": "3"}
            page = await self._page(query)
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return Shown(wall)
        stamped = [(wall_clock(d.stamp[:8], d.stamp[8:]), d.at) for d in page.entries.values()]
        return Shown(wall, page.updated, tuple((stamp, at) for stamp, at in stamped if stamp))

    async def identity(self) -> Identity:
        return Identity((await self._ask_system()).sid, await self._release())

    async def _ask_system(self) -> SystemId:
        url = self._session.url("/sap/bc/adt/core/http/systeminformation")
        client = self._settings.client or ""
        try:
            reply = await self._session.request(url, _IDENTITY)
            said = msgspec.json.decode(reply.body, type=_SystemInformation)
        except Trouble as trouble:
            if trouble.fault.kind not in ("unavailable", "forbidden"):
                raise
        except ValueError:
            pass
        else:
            return SystemId(said.sid, client or said.client)
        return SystemId((await self._page({"$top": "1"})).sid, client)

    async def dumps(self, since: float, limit: int, back_to: float | None = None) -> Dumps:
        back_to = since if back_to is None else min(back_to, since)
        try:
            recent = await self._from_feed(since, limit, back_to)
        except Trouble as no_feed:
            if not _lacks_feed(no_feed):
                raise
            try:
                return await self.stored_dumps(back_to, limit)
            except Trouble as no_table:
                raise neither(no_feed, no_table) from None
        gap = self._time.now() - since
        if recent.cut or gap <= FEED_COVERS:
            return recent
        # The feed is whole from its oldest entry on. What came before is in the table.
        before = min([since + gap - FEED_COVERS + MINUTE, *(dump.at for dump in recent.dumps[-1:])])
        try:
            older = await self.stored_dumps(since, limit, before)
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return Dumps(recent.dumps, cut=not await self._feed_covers(gap))
        return capped(joined(recent.dumps, older.dumps), limit, older.cut)

    async def dump_analysis(self, id: str) -> Analysis:
        """From the best source that the release and the user's rights leave."""
        for source in (self._from_detail, self._from_summary):
            try:
                found = await self.guard.spare(DUMP_TEXT, partial(source, id), self._sql_works)
            except Trouble as trouble:
                reraise_if_systemic(trouble)
            else:
                if found.chapters:
                    return found
        return await super().dump_analysis(id)

    async def _from_detail(self, id: str) -> Analysis:
        path = f"/sap/bc/adt/runtime/dump/{quote(str(key_of(id)), safe='')}"
        detail = await self._session.request(self._session.url(path), _DETAIL)
        url = self._session.url(f"{path}/formatted")
        text = await self._session.request(url, {"Accept": "text/plain"})
        return analysis.from_text(root_of(detail.body, "ADT"), text.body.decode(errors="replace"))

    async def _from_summary(self, id: str) -> Analysis:
        key = key_of(id)
        at = _utc(moment(key.stamp[:8], key.stamp[8:], await self.row_zone(), self._time.now()))
        query = {"$top": "10", "from": at, "to": at}
        url = self._session.url("/sap/bc/adt/runtime/dumps").extend_query(query)
        reply = await self._session.request(url, _FEED)
        return analysis.from_summary(replies.summary_of(reply, str(key)))

    async def gateway_errors(self, top: int) -> list[GatewayError]:
        url = self._session.url("/sap/bc/adt/gw/errorlog").extend_query({"$top": str(top)})
        request = partial(self._session.request, url, _FEED)
        reply = await self.guard.spare(GATEWAY_LOG, request, self._sql_works)
        errors = replies.gateway_errors(reply)
        cost.note(rows=len(errors))
        return errors

    async def cross_check_dumps(self) -> str | None:
        # The table goes first, so that a dump that happens in between is not taken for hidden.
        since = self._time.now() - FEED_COVERS + 10 * MINUTE
        if not (stored := (await self.stored_dumps(since, CROSS_CHECKED)).dumps):
            return None
        try:
            oldest = stored[-1].at - LONGEST_SAVING
            shown = await self._from_feed(oldest, CROSS_CHECKED, oldest)
        except Trouble as trouble:
            if _lacks_feed(trouble):
                return None
            raise
        # By second and user alone, so that a difference in spelling raises no false alarm.
        seen = {(dump.id[:14], dump.user) for dump in shown.dumps}
        start = shown.dumps[-1].at + LONGEST_SAVING if shown.cut and shown.dumps else -math.inf
        hidden = sum(dump.at > start and (dump.id[:14], dump.user) not in seen for dump in stored)
        if not hidden:
            return ""
        return (
            f"The dump feed hides {counted(hidden, 'dump(s)')} of the last day that the dump table "
            "holds. They are read from there, without their short text. The user needs S_ABAPDUMP "
            "with ACTVT 03, DUMP_INFO FULL, DUMP_CCLNT ALL and DUMP_CUSER ALL."
        )

    async def _from_feed(self, since: float, limit: int, back_to: float) -> Dumps:
        """Pages back in time. The next link is only a sign: we never request what SAP names."""
        query = {"$top": str(PAGE), "from": _utc(back_to)}
        found: dict[tuple[str, float], Sighting] = {}
        cut, end = False, math.inf
        while end >= math.floor(back_to) and len(found) <= limit:
            page = await self._page(query if end == math.inf else query | {"to": _utc(end)})
            found |= page.entries
            if not page.entries or not (page.has_next or len(page.entries) >= PAGE):
                break
            oldest = min(entry.at for entry in page.entries.values())
            if oldest > end:  # `to` was ignored
                cut = end >= since
                break
            if oldest == end:  # `to` is inclusive, so one second's dumps cannot be paged through
                cut |= len(page.entries) >= PAGE // 2 and oldest >= math.floor(since)
                oldest -= 1
            end = oldest
        sightings = list(found.values())
        if zone := self._zone.if_known:
            sightings = [s._replace(second_pass=bool(local(s.at, zone).fold)) for s in sightings]
        return capped(identify(sightings, back_to, "feed"), limit, cut)

    async def _page(self, query: dict[str, str]) -> replies.FeedPage:
        url = self._session.url("/sap/bc/adt/runtime/dumps").extend_query(query)
        request = partial(self._session.request, url, _FEED)
        page = replies.feed(await self.guard.spare(FEED, request, self._sql_works))
        cost.note(rows=len(page.entries))
        if page.updated is not None:
            self._time.saw(page.updated)
        return page

    async def stored_dumps(self, since: float, limit: int, before: float = math.inf) -> Dumps:
        wanted = (await self.row_zone(), self._time.now(), since, limit, before)
        try:
            return await from_table(self._own_select, "SNAP_BEG", *wanted)
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return await from_table(self._own_select, "SNAP", *wanted)

    async def _feed_covers(self, gap: float) -> bool:
        if gap <= FEED_COVERS + 10 * MINUTE:  # a first check, whose day has only just run over
            return True
        return gap <= FEED_COVERS_FROM_754 and number(await self._release()) >= 754

    async def _release(self) -> str:
        """Empty where the system will not say."""
        try:
            rows = (await self._own_select(RELEASE, 1)).rows
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return ""
        return rows[0][0] if rows else ""


def _lacks_feed(trouble: Trouble) -> bool:
    """Dumps then come from the table."""
    return trouble.fault.kind in ("unavailable", "forbidden") or trouble.fault.part == FEED


def _utc(at: float) -> str:
    return f"{datetime.fromtimestamp(max(at, 0), UTC):%Y%m%d%H%M%S}"
