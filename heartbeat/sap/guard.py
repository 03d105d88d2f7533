"""Keeps a client from harming SAP: it locks no user (rule 7), and causes no repeated dump."""

import hashlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from msgspec.structs import replace

from actors.ports import Clock, Keeper
from events.model.caution import NO_CAUTION, Bar, Caution
from events.model.errors import Fault, Trouble
from events.model.times import DAY, HOUR, MINUTE, show_duration
from heartbeat.workspace.settings.schema import ConnectionSettings

if TYPE_CHECKING:
    from heartbeat.sap.port import Select

T = TypeVar("T")

SQL = "SQL"  # as a part of the system
DOUBTFUL_LOGONS = 2  # in a row; some sites lock the user at the third
# After each dump in a row. The first may have been bad luck, so its rest is short.
RESTS = (15 * MINUTE, 4 * HOUR, DAY)

_DATE_OR_TIME = re.compile(r"'\d{6}(\d\d)?(\d{6})?'")


@dataclass
class InMemory:
    """The `Keeper` of a client that no service has given one."""

    caution: Caution = NO_CAUTION


class Guard:
    def __init__(self, settings: ConnectionSettings, clock: Clock) -> None:
        self._settings, self._clock = settings, clock
        self.keeper: Keeper = InMemory()
        self.refused = False

    @property
    def caution(self) -> Caution:
        return self.keeper.caution

    # Logons

    def check_logon(self) -> None:
        if self.refused or self.caution.doubtful_logons >= DOUBTFUL_LOGONS:
            raise self.refuse()

    def refuse(self) -> Trouble:
        """There is no other logon until a person allows it."""
        self.refused = True
        settings = self._settings
        secret = "certificate" if settings.auth_method == "cert" else "password"
        return Trouble(
            "logon-refused",
            f"{settings.id} refused the logon of {settings.username or 'the certificate'}. "
            f"No more are tried, so that the user is not locked. Check the {secret}, the client "
            f"and the user's lock (SU01), then run: heartbeat resume {settings.id}",
        )

    def doubt_logon(self, answer: str, trouble: Trouble) -> None:
        """It may have counted as a wrong password. The second in a row is raised as a refusal."""
        count = self.caution.doubtful_logons + 1
        self.keeper.caution = replace(self.caution, doubtful_logons=count, answer=answer)
        if count >= DOUBTFUL_LOGONS:
            raise Trouble("logon-refused", f"{trouble} That may mean that {self.refuse()}")

    def trust_logon(self) -> None:
        if self.caution.doubtful_logons or self.caution.answer:
            self.keeper.caution = replace(self.caution, doubtful_logons=0, answer="")

    # Parts of the system

    def check_part(self, part: str) -> None:
        bar = self.caution.barred.get(part)
        # No rest is longer than a day, even if the clock has gone back.
        if bar and 0 < bar.until - self._clock.now() <= DAY:
            raise Trouble(bar.fault.kind, bar.fault.message, part)

    def bar(self, part: str, fault: Fault, rest: float) -> Trouble:
        """Leave the part alone for `rest` seconds. Returns what its callers fail with."""
        now, before = self._clock.now(), self.caution.barred.get(part)
        message = fault.message
        if rest:
            message += (
                f" It is tried again in {show_duration(rest)}, or when you run:"
                f" heartbeat resume {self._settings.id}"
            )
        since, failures = (before.since, before.failures) if before else (now, 0)
        bar = Bar(Fault(fault.kind, message, part), since, now + rest, failures + 1)
        self.keeper.caution = replace(self.caution, barred=self.caution.barred | {part: bar})
        return Trouble(fault.kind, message, part)

    def lift(self, part: str) -> None:
        if part in self.caution.barred:
            barred = {name: bar for name, bar in self.caution.barred.items() if name != part}
            self.keeper.caution = replace(self.caution, barred=barred)

    async def spare(
        self,
        part: "str | Select",
        request: Callable[[], Awaitable[T]],
        others_work: Callable[[], Awaitable[bool]],
    ) -> T:
        """Make the request, unless it has dumped lately. Where all dump, that is an outage."""
        if self.caution.barred:
            self.check_part(_name(part))
        try:
            result = await request()
        except Trouble as trouble:
            if trouble.fault.kind != "dumped" or not await others_work():
                raise
            raise self._bar_for_dump(_name(part)) from None
        if self.caution.barred:
            self.lift(_name(part))
        return result

    def _bar_for_dump(self, part: str) -> Trouble:
        before = self.caution.barred.get(part)
        rest = RESTS[min(before.failures if before else 0, len(RESTS) - 1)]
        # Not SAP's own text, which may quote a cell that is private.
        message = f"A runtime error in SAP ended {part}. ST22 has the cause."
        return self.bar(part, Fault("dumped", message), rest)


def _name(part: "str | Select") -> str:
    """A query stays the same one while its dates move on."""
    if isinstance(part, str):
        return part
    words = sorted({token for token in part.tokens if not _DATE_OR_TIME.fullmatch(token)})
    digest = hashlib.sha256(" ".join(words).encode(errors="replace")).hexdigest()
    return f"the query {digest[:6]} on {', '.join(part.tables)}"
