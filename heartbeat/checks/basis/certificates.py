"""The HTTPS certificate that ends soon: that of ADT's address, or else of sapcontrol's."""

from collections.abc import Callable, Sequence

from events.model.finding import Finding, Measure, Reading, Window
from events.model.policy import Capability
from events.model.times import DAY
from heartbeat.checks.basis.visit import ControlSource, Visit
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.filters import Filters
from heartbeat.sap.certificate import certificate_of
from heartbeat.sap.port import Certificate

# Each is told anew, as one alert a month ahead is soon forgotten.
STAGES = ((0, "has expired"), (DAY, "expires within a day"), (7 * DAY, "expires within a week"))


def judge(found: Certificate, filters: Filters, now: float, say: Callable[[float], str]) -> Reading:
    measures = (Measure("certificate_expiry_timestamp_seconds", found.ends),)
    left = found.ends - now
    if left > (filters.within or 0):
        return Reading(measures=measures)
    stage, state = next(((at, words) for at, words in STAGES if left <= at), (None, "expires soon"))
    finding = Finding(
        f"certificate:{found.ends:.0f}|{stage}",
        f"That of {found.address} is valid until {say(found.ends)}",
        "certificate(s)",
        title=f"The HTTPS certificate {state}",
        cause="certificate",
    )
    return Reading((finding,), measures=measures)


class OfAdt:
    @property
    def needs(self) -> Capability:
        return "https"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        found = await beat.ask(beat.sap.certificate)
        return [judge(found, filters, beat.now, beat.say) for filters, _ in asks]


class OfControl(ControlSource):
    @property
    def needs(self) -> Capability:
        return "sapcontrol-https"

    async def read(self, visit: Visit, filters: Filters, window: Window) -> Reading:
        found = await certificate_of(visit.control.settings)
        return judge(found, filters, visit.now, visit.say)


OF_ADT, OF_CONTROL = OfAdt(), OfControl()
