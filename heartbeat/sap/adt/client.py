"""The `Sap` port over ADT."""

import math
from datetime import UTC, datetime

import msgspec

from actors.ports import Clock
from events.errors import Trouble
from events.text import counted
from events.times import DAY, MINUTE
from heartbeat.sap.adt import replies
from heartbeat.sap.adt.session import Session
from heartbeat.sap.dumps import LONGEST_SAVING, Sighting, capped, from_table, identify, number
from heartbeat.sap.faults import neither, reraise_if_systemic
from heartbeat.sap.port import Dumps, Identity, Select, Table
from heartbeat.sap.statements import fixed, wrap
from heartbeat.sap.zones import SystemZone
from heartbeat.settings.schema import ConnectionSettings

PAGE = 100  # the most that the feed gives; it declares half of that as its page size
# The feed does not say where it ends: after a day on old releases, after 8 days from 7.54 on.
FEED_COVERS, FEED_COVERS_FROM_754 = DAY, 8 * DAY
CROSS_CHECKED = 500

_SQL = {
    "Accept": "application/xml, application/vnd.sap.adt.datapreview.table.v1+xml",
    "Content-Type": "text/plain; charset=utf-8",
}
_FEED = {"Accept": "application/atom+xml;type=feed"}
_IDENTITY = {"Accept": "application/vnd.sap.adt.core.http.systeminformation.v1+json"}


class _SystemInformation(msgspec.Struct):
    sid: str = msgspec.field(name="systemID")


class AdtClient(Session):
    def __init__(self, settings: ConnectionSettings, clock: Clock) -> None:
        super().__init__(settings, clock)
        self._zone = SystemZone(settings.timezone, clock, self.select)

    async def zone(self) -> str:
        return await self._zone.get()

    async def select(self, select: Select, limit: int) -> Table:
        # Each further line starts with a blank, since a * in the first column is a comment.
        text = "\r\n ".join(wrap(select.tokens, width=200, longest=254))
        url = self.url(f"/sap/bc/adt/datapreview/freestyle?rowNumber={limit + 1}")
        reply = await self.request(url, _SQL, text.encode(errors="replace"))
        return replies.table(reply, limit)

    async def identity(self) -> Identity:
        url = self.url("/sap/bc/adt/core/http/systeminformation")
        try:
            reply = await self.request(url, _IDENTITY)
            sid = msgspec.json.decode(reply.body, type=_SystemInformation).sid
        except (Trouble, ValueError) as error:
            if isinstance(error, Trouble):
                reraise_if_systemic(error)
            sid = (await self._page({"$top": "1"})).sid
        return Identity(sid, await self._release())

    async def dumps(self, since: float, limit: int) -> Dumps:
        try:
            recent = await self._from_feed(since, limit)
        except Trouble as no_feed:
            if no_feed.fault.kind not in ("unavailable", "forbidden"):
                raise
            try:
                return await self._from_table(since, limit)
            except Trouble as no_table:
                raise neither(no_feed, no_table) from None
        gap = self._now() - since
        if recent.cut or gap <= FEED_COVERS:
            return recent
        # The feed is whole from its oldest entry on. What came before is in the table.
        before = min([since + gap - FEED_COVERS + MINUTE, *(dump.at for dump in recent.dumps[-1:])])
        try:
            older = await self._from_table(since, limit, before)
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return Dumps(recent.dumps, cut=not await self._feed_covers(gap))
        return capped(recent.dumps + older.dumps, limit, older.cut)

    async def cross_check_dumps(self) -> str | None:
        # The table goes first, so that a dump that happens in between is not taken for hidden.
        since = self._now() - FEED_COVERS + 10 * MINUTE
        if not (stored := (await self._from_table(since, CROSS_CHECKED)).dumps):
            return None
        try:
            shown = await self._from_feed(stored[-1].at - LONGEST_SAVING, CROSS_CHECKED)
        except Trouble as trouble:
            if trouble.fault.kind in ("unavailable", "forbidden"):
                return None  # dumps come from the table itself
            raise
        # By second and user alone, so that a difference in spelling raises no false alarm.
        seen = {(dump.id[:14], dump.user) for dump in shown.dumps}
        start = shown.dumps[-1].at + LONGEST_SAVING if shown.cut and shown.dumps else -math.inf
        hidden = sum(dump.at > start and (dump.id[:14], dump.user) not in seen for dump in stored)
        if not hidden:
            return ""
        return (
            f"The dump feed hides {counted(hidden, 'dump(s)')} of the last day that the dump table "
            "holds. The user needs S_ABAPDUMP with ACTVT 03, DUMP_INFO FULL, DUMP_CCLNT ALL and "
            "DUMP_CUSER ALL."
        )

    async def _from_feed(self, since: float, limit: int) -> Dumps:
        """Pages back in time. The next link is only a sign: we never request what SAP names."""
        query = {"$top": str(PAGE), "from": _utc(since)}
        found: dict[str, Sighting] = {}
        cut, end = False, math.inf
        while end >= math.floor(since) and len(found) <= limit:
            page = await self._page(query if end == math.inf else query | {"to": _utc(end)})
            found |= page.entries
            if not page.entries or not (page.has_next or len(page.entries) >= PAGE):
                break
            oldest = min(entry.at for entry in page.entries.values())
            if oldest > end:  # `to` was ignored
                cut = True
                break
            if oldest == end:  # `to` is inclusive, so one second's dumps cannot be paged through
                cut |= len(page.entries) >= PAGE // 2
                oldest -= 1
            end = oldest
        return capped(identify(found.values(), since), limit, cut)

    async def _page(self, query: dict[str, str]) -> replies.FeedPage:
        url = self.url("/sap/bc/adt/runtime/dumps").extend_query(query)
        return replies.feed(await self.request(url, _FEED))

    async def _from_table(self, since: float, limit: int, before: float = math.inf) -> Dumps:
        wanted = (await self.zone(), self._now(), since, limit, before)
        try:
            return await from_table(self.select, "SNAP_BEG", *wanted)
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return await from_table(self.select, "SNAP", *wanted)

    async def _feed_covers(self, gap: float) -> bool:
        if gap <= FEED_COVERS + 10 * MINUTE:  # a first check, whose day has only just run over
            return True
        return gap <= FEED_COVERS_FROM_754 and number(await self._release()) >= 754

    async def _release(self) -> str:
        """Empty where the system will not say."""
        try:
            rows = (await self.select(fixed("SVERS", "VERSION"), 1)).rows
        except Trouble as trouble:
            reraise_if_systemic(trouble)
            return ""
        return rows[0][0] if rows else ""

    def _now(self) -> float:
        return self._clock.now() + self.skew


def _utc(at: float) -> str:
    return f"{datetime.fromtimestamp(max(at, 0), UTC):%Y%m%d%H%M%S}"
