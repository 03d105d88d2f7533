"""What a schedule means, and its times beside an implementation that shares no code with ours."""

import random
from datetime import datetime, timedelta
from itertools import islice, takewhile
from zoneinfo import ZoneInfo

import pytest
from croniter import croniter

from events.model.errors import BadInput, Question
from events.model.schedule_words import as_schedule
from events.model.times import iso
from tests.clock import NOW, at

ZONES = [
    *("UTC", "Europe/Berlin", "America/New_York", "Australia/Sydney", "Asia/Kolkata"),
    "Australia/Lord_Howe",  # whose clocks change by half an hour
    "America/Santiago",  # and at midnight
]
BEGIN, END = at("2026-01-01T00:00:00Z"), at("2031-01-01T00:00:00Z")
LINES = [
    *("0 9 * * 1", "30 7 * * 1-5", "0 17 L * *", "0 22 * * 6#2", "0 0 * * *", "0 12 29 2 *"),
    *("30 2 * * *", "30 1 * * *", "*/20 1-3 * * 0", "0 */6 * * 0", "0 9 1,15 * 3", "45 23 * * 6"),
]


@pytest.mark.parametrize(
    ("typed", "crons"),
    [
        ("mon 09:00", "0 9 * * 1"),
        ("Every Monday at 9am", "0 9 * * 1"),
        ("mondays and thursdays, 9:30 pm", "30 21 * * 1,4"),
        ("weekdays 07:30", "30 7 * * 1-5"),
        ("Mon \u2013 Fri 07:30", "30 7 * * 1-5"),
        ("every working day at 07:30", "30 7 * * 1-5"),
        ("fri to mon noon", "0 12 * * 1,5,6,7"),
        ("daily at midnight", "0 0 * * *"),
        ("every night at 11:30", "30 23 * * *"),
        ("nightly 2:30", "30 2 * * *"),
        ("every night at 12:00", "0 0 * * *"),
        ("friday night at 10", "0 22 * * 5"),
        ("Mon/Wed/Fri 7.30pm", "30 19 * * 1,3,5"),
        ("mo-fr 07:30", "30 7 * * 1-5"),
        ("mon 09:00 and fri 17:00", "0 9 * * 1|0 17 * * 5"),
        ("15 march 09:00 and 30 june 09:00", "0 9 15 3 *|0 9 30 6 *"),
        ("end of quarter 17:00", "0 17 L 3,6,9,12 *"),
        ("every half hour", "*/30 * * * *"),
        ("hourly at :15", "15 * * * *"),
        ("every 15 minutes 08:00-18:00", "*/15 8-17 * * *|0 18 * * *"),
        ("every 2 hours from 8am to 6pm on weekdays", "0 8-18/2 * * 1-5"),
        ("06:00", "0 6 * * *"),
        ("daily 08:00 and 16:00", "0 8,16 * * *"),
        ("08:00, 16:30", "0 8 * * *|30 16 * * *"),
        ("every morning at 7", "0 7 * * *"),
        ("friday afternoon at 3", "0 15 * * 5"),
        ("last day of month 17:00", "0 17 L * *"),
        ("on the last working day of each month at 5pm", "0 17 LW * *"),
        ("second saturday 22:00", "0 22 * * 6#2"),
        ("every second Saturday of the month 22:00", "0 22 * * 6#2"),
        ("first and third monday 08:00", "0 8 * * 1#1,1#3"),
        ("last fri 18:00", "0 18 * * 5L"),
        ("1st and 15th 09:00", "0 9 1,15 * *"),
        ("monthly on the 3rd at 09:00", "0 9 3 * *"),
        ("first day of quarter 09:00", "0 9 1 1,4,7,10 *"),
        ("31 december 18:00", "0 18 31 12 *"),
        ("hourly", "0 * * * *"),
        ("every 15 minutes on weekdays", "*/15 * * * 1-5"),
        (" 0  9 * * mon ", "0 9 * * MON"),
        ("@daily", "0 0 * * *"),
    ],
)
def test_words_become_crons_fields(typed, crons):
    assert "|".join(as_schedule(typed).crons) == crons


@pytest.mark.parametrize(
    ("typed", "asked"),
    [
        ("every monday", "time of day"),
        ("mon at 9", "09:00 or 21:00"),
        ("mon 3:30", "03:30 or 15:30"),
        ("weekly 09:00", "which day"),
        ("every second saturday 22:00", "every other week"),
        ("every other monday 09:00", "every other week"),
        ("31st 09:00", "Not every month"),
        ("first working day of month 09:00", "only the last"),
        ("every 7 minutes", "interval"),
        ("every 3 days 09:00", "interval"),
        ("second last day of month 17:00", "only the last"),
        ("2nd last working day 17:00", "only the last"),
        ("15 march and 30 june 09:00", "Which dates"),
        ("march 15 and june 30 09:00", "Which dates"),
        ("every 15 minutes at night", "which hours"),
        ("friday midnight", "Which day"),
        ("friday night at 2", "Which day"),
        ("30 february 09:00", "never comes"),
        ("0 9 31 4 *", "never comes"),
    ],
)
def test_what_is_ambiguous_or_never_comes_gets_a_question(typed, asked):
    with pytest.raises(Question, match=asked):
        as_schedule(typed)


@pytest.mark.parametrize(
    "typed",
    [
        *("mon 25:00", "mon 09:75", "0 9 * *", "0 0 9 * * 1", "61 9 * * *", "soon", "x" * 300),
        *("weekdays except friday 09:00", "mon 09:00 Mars/Olympus", "mon 09:00-17:00", ["mon"]),
        *("sixth monday 09:00", "mon 09:00 and 10:00 tue 11:00", "market day 3 09:00"),
    ],
)
def test_what_is_not_understood_whole_is_refused(typed):
    with pytest.raises(BadInput):
        as_schedule(typed)


def test_no_jumble_of_its_words_is_a_crash():
    words = (
        "every mon fri - to and last first 2nd 31 0 day of month weekday at 9 09:00 pm * */0 L #"
    )
    dice = random.Random(1)
    for _ in range(3000):
        try:
            schedule = as_schedule(" ".join(dice.choices(words.split(), k=dice.randint(1, 6))))
        except BadInput:
            continue
        assert len(schedule.echo("Europe/Berlin", NOW)["next"]) == 3


def test_it_is_echoed_in_words_with_its_zone_and_next_three_times():
    assert as_schedule("second saturday 22:00 asia/tokyo").echo("UTC", NOW) == {
        "words": "at 22:00 on the second Saturday of the month (Asia/Tokyo)",
        "next": ["2027-04-10T13:00:00Z", "2027-05-08T13:00:00Z", "2027-06-12T13:00:00Z"],
    }


@pytest.mark.parametrize(
    ("typed", "after", "times"),
    [
        ("02:30", "2027-03-27T12:00:00Z", ["2027-03-28T01:00:00Z", "2027-03-29T00:30:00Z"]),
        ("02:30", "2027-10-30T12:00:00Z", ["2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"]),
        ("02:30", "2027-10-31T01:10:00Z", ["2027-11-01T01:30:00Z", "2027-11-02T01:30:00Z"]),
        ("hourly", "2027-10-30T23:30:00Z", ["2027-10-31T00:00:00Z", "2027-10-31T01:00:00Z"]),
    ],
)
@pytest.mark.parametrize("zone", ["Europe/Berlin", "<+01>-1<+02>,M3.5.0/2,M10.5.0/3"])
def test_a_skipped_time_comes_after_the_gap_and_a_repeated_one_once(typed, after, times, zone):
    assert [iso(time) for time in islice(as_schedule(typed).after(at(after), zone), 2)] == times


def by_croniter(line, zone):
    """It gives wall-clock times. Each means the first minute at which clocks have reached it."""
    walls, moments = croniter(line, datetime(2025, 12, 1)), set()  # noqa: DTZ001
    while (wall := walls.get_next(datetime)).year < 2032:
        moment = min(wall.replace(tzinfo=ZoneInfo(zone), fold=fold).timestamp() for fold in (0, 1))
        while datetime.fromtimestamp(moment, ZoneInfo(zone)).replace(tzinfo=None) < wall:
            moment += timedelta(minutes=1).total_seconds()
        moments.add(moment)
    return sorted(moment for moment in moments if BEGIN < moment < END)


@pytest.mark.parametrize("zone", ZONES)
def test_five_years_of_times_are_those_of_croniter(zone):
    dice = random.Random(zone)
    for line in LINES:
        schedule, expected = as_schedule(line), by_croniter(line, zone)
        assert list(takewhile(lambda time: time < END, schedule.after(BEGIN, zone))) == expected
        for place in dice.choices(range(len(expected) - 1), k=20) if expected[1:] else ():
            between = dice.uniform(expected[place], expected[place + 1] - 1)
            assert schedule.latest(between, zone) == expected[place]
            assert next(schedule.after(between, zone)) == expected[place + 1]
