"""New errors of OData services. An entry is some 28 KB, so a beat looks only at the newest two."""

from collections.abc import Sequence
from functools import partial

from events.model.finding import LATENESS, Finding, Reading
from events.model.policy import Capability
from events.model.text import one_line
from events.model.times import DAY
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.check import Ask, Outcome
from heartbeat.checks.filters import Filters, passes
from heartbeat.sap.port import GatewayError

PAGES = (2, 20, 200)  # SAP's paging is unproven, so each asks again for more


class GatewayErrors:
    tells_facts = True

    @property
    def needs(self) -> Capability:
        return "adt"

    @property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {}

    async def read(self, beat: BeatReader, asks: Sequence[Ask]) -> list[Outcome]:
        start = min(window.start(beat.now) for _, window in asks)
        is_cut = await _catch_up(beat, start)
        errors = beat.memory.gateway_errors.values()
        outcomes: list[Outcome] = []
        for filters, window in asks:
            since = window.start(beat.now, LATENESS)
            wanted = (
                error
                for error in errors
                if error.at >= since and passes(filters, name=error.service, user=error.user)
            )
            findings = tuple(_finding(error, beat, filters) for error in wanted)
            outcomes.append(Reading(findings, is_cut))
        return outcomes


async def _catch_up(beat: BeatReader, start: float) -> bool:
    """Whether some since `start` may be missing."""
    memory = beat.memory
    is_known = memory.gateway_since <= start
    known = memory.gateway_errors if is_known else {}
    for top in PAGES:
        page = await beat.ask(partial(beat.sap.gateway_errors, top))
        is_in_order = page == sorted(page, key=lambda error: -error.at)
        is_whole = len(page) < top or (
            is_in_order and (page[-1].id in known or page[-1].at < start)
        )
        if is_whole:
            break
    since = max(memory.gateway_since, min(start, beat.now - DAY)) if is_known else start
    kept = {id: error for id, error in known.items() if error.at >= since}
    memory.gateway_errors = kept | {error.id: error for error in page}
    memory.gateway_since = since
    return not is_whole


def _finding(error: GatewayError, beat: BeatReader, filters: Filters) -> Finding:
    service = f" of {error.service}" if error.service else ""
    who = f", user {error.user}" if error.user else ""
    text = f": {error.text}" if error.text else ""
    return Finding(
        f"gateway:{error.id}",
        one_line(f"{error.kind}{service} at {beat.say(error.at, seconds=True)}{who}{text}"),
        "OData error(s)",
        error.at,
        group=one_line(f"{error.kind}{service}"),
        facts=filters.facts(name=error.service, user=error.user),
    )


GATEWAY_ERRORS = GatewayErrors()
