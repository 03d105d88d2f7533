"""Finding the shelves that are out of date without reading them: SAP counts the rows of each."""

from heartbeat.checks import buckets
from heartbeat.checks.beat import BeatReader
from heartbeat.checks.paging import is_plain
from heartbeat.checks.shelves import SIGNS, Figures, Layout, Place, Shelves

MOST_GROUPS = 150  # in the count of each beat
FEW_ROWS = 1000  # whose keys cost no more than a finer count
MOST_PLACES = 100  # that one statement names


async def stale_places(
    beat: BeatReader, table: str, where: str, layout: Layout, shelves: Shelves
) -> set[Place] | None:
    """None where SAP will not count."""
    signs = SIGNS if len(shelves) <= MOST_GROUPS else 1
    stale = await _differing(beat, table, where, layout, shelves, signs)
    if not stale or _signs_of(stale) != 1 or len(stale) > MOST_PLACES:
        return stale
    within = Shelves((place, shelf) for place, shelf in shelves.items() if covers(stale, place))
    if within.size <= FEW_ROWS:
        return stale
    where = f"{where} AND {layout.test(stale)}"
    finer = await _differing(beat, table, where, layout, within, SIGNS)
    return stale if finer is None or len(finer) > MOST_PLACES else finer


def covers(places: set[Place], place: Place) -> bool:
    status, signs = place
    return any((status, signs[:length]) in places for length in range(SIGNS + 1))


def _signs_of(places: set[Place]) -> int:
    return max(len(signs) for _, signs in places)


async def _differing(
    beat: BeatReader, table: str, where: str, layout: Layout, shelves: Shelves, signs: int
) -> set[Place] | None:
    spread = layout.spread if layout.is_regular else None
    status = [layout.status] if layout.status else []
    figures = ["COUNT(*)", *([f"MAX( {spread.column} )"] if spread else [])]
    finer = f"SUBSTRING( {spread.column}, {spread.offset + 1}, {signs} )" if spread else ""
    counted = await buckets.grouped(beat, table, where, status, finer, figures)
    if counted is None:
        return None
    theirs: Figures = {}
    for group, (count, *highest) in counted.figures.items():
        place = (group[0] if status else "", group[-1] if counted.is_fine else "")
        if not count.isdecimal():
            return None
        if int(count):
            theirs[place] = (int(count), "".join(highest))
    if counted.is_fine and not all(len(some) == signs and is_plain(some) for _, some in theirs):
        return {(status, "") for status, _ in (*theirs, *shelves)}  # which SQL can name
    ours = shelves.figures(signs if counted.is_fine else 0)
    if spread is None:
        ours = {place: (count, "") for place, (count, _) in ours.items()}
    if theirs == ours:
        return set()
    return {place for place in theirs.keys() | ours if theirs.get(place) != ours.get(place)}
