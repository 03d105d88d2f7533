import subprocess
import sys
from contextlib import suppress
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from events.model.errors import BadInput, Question
from events.model.fields import ZoneNeeded
from events.model.times import iso
from heartbeat.language.when import future_time, past_time

NOW = datetime.fromisoformat("2027-03-26T14:00Z").timestamp()  # a Friday; DST starts on Sunday


def berlin():
    return "Europe/Berlin"


def unknown():
    raise ZoneNeeded("Which zone?")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-03-27T10:00", "03-27T09:00"),
        ("2027-03-29 10:00:00", "03-29T08:00"),
        ("in 3 days", "03-29T13:00"),
        ("3d", "03-29T13:00"),
        ("in a week", "04-02T13:00"),
        ("in one month", "04-26T13:00"),
        ("in 2 days at 9am", "03-28T07:00"),
        ("Tomorrow at 10am", "03-27T09:00"),
        ("10 a.m. tomorrow", "03-27T09:00"),
        ("tomorrow morning at eight", "03-27T07:00"),
        ("tomorrow 9:30", "03-27T08:30"),
        ("tomorrow at 12am", "03-26T23:00"),
        ("tomorrow at noon", "03-27T11:00"),
        ("the day after tomorrow at 0800", "03-28T06:00"),
        ("tonight at 11", "03-26T22:00"),
        ("tonight at 1", "03-27T00:00"),
        ("midnight", "03-26T23:00"),
        ("today at 5", "03-26T16:00"),
        ("quarter to 5 pm", "03-26T15:45"),
        ("17:30", "03-26T16:30"),
        ("01:00", "03-27T00:00"),
        ("until 14:00", "03-27T13:00"),
        ("Sunday 6am", "03-28T04:00"),
        ("next Monday at 9am", "03-29T07:00"),
        ("Friday 9am", "04-02T07:00"),
        ("this Friday 5pm", "03-26T16:00"),
        ("Tuesday next week 08:00", "03-30T06:00"),
        ("on April 1st at 6:15am", "04-01T04:15"),
        ("Thursday, 1 April 2027, 18:00", "04-01T16:00"),
        ("1.4.2027 18:00", "04-01T16:00"),
        ("4/15 at 6pm", "04-15T16:00"),
        ("1 December 10:00", "12-01T09:00"),
    ],
)
def test_a_wall_clock_time_is_read_in_the_given_zone(text, expected):
    assert iso(future_time(text, NOW, berlin)) == f"2027-{expected}:00Z"
    with pytest.raises(ZoneNeeded):
        future_time(text, NOW, unknown)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2027-03-27T10:00Z", "03-27T10:00"),
        ("2027-03-27t10:00:00.000+02:00", "03-27T08:00"),
        ("2027-03-27 10:00 UTC", "03-27T10:00"),
        ("in 2 hours", "03-26T16:00"),
        ("in 72 hours", "03-29T14:00"),
        ("2h", "03-26T16:00"),
        ("1h30m", "03-26T15:30"),
        ("in half an hour", "03-26T14:30"),
        ("in an hour and a half", "03-26T15:30"),
        ("in two and a half hours", "03-26T16:30"),
        ("forty-five minutes from now", "03-26T14:45"),
        ("tomorrow 14:00 UTC", "03-27T14:00"),
        ("tomorrow 14:00 UTC+5:30", "03-27T08:30"),
        ("tomorrow 14:00 -0500", "03-27T19:00"),
        ("tomorrow 9am america/new_york", "03-27T13:00"),
        ("tomorrow 9am London time", "03-27T09:00"),
        ("tomorrow 9am CET", "03-27T08:00"),
        ("tomorrow 9am JST", "03-27T00:00"),
    ],
)
def test_elapsed_time_and_a_time_with_its_zone_need_no_other_zone(text, expected):
    assert iso(future_time(text, NOW, unknown)) == f"2027-{expected}:00Z"


@pytest.mark.parametrize(
    ("text", "question"),
    [
        ("28 March 02:30", "skipped"),
        ("2027-03-28T02:30", "skipped"),
        ("31 October at 02:30", "comes twice"),
        ("2027-10-31 02:30", "comes twice"),
        ("2027-03-26T13:00Z", "past"),
        ("today at 9am", "past"),
        ("14:00", "past"),
        ("3 March 10:00", "past"),
        ("2 hours ago", "past"),
        ("tomorrow", "time of day"),
        ("Monday morning", "time of day"),
        ("tomorrow at 8", "08:00 .* or 20:00"),
        ("tomorrow 3:30", "03:30 .* or 15:30"),
        ("Monday at midnight", "29 March or .* 30 March"),
        ("Friday 5pm", "26 March or .* 2 April"),
        ("next Sunday 10:00", "28 March or .* 4 April"),
        ("next week at 10:00", "which day"),
        ("4/5 10:00", "month"),
        ("Monday 1 April 10:00", "not a Monday"),
        ("tomorrow 9am IST", "Which time zone"),
        ("tomorrow 9am CST", "Which time zone"),
        ("Monday 9am CET", "not in force"),
    ],
)
def test_a_time_that_is_past_ambiguous_or_skipped_gets_a_question(text, question):
    with pytest.raises(Question, match=question):
        future_time(text, NOW, berlin)


@pytest.mark.parametrize("read", [future_time, past_time])
@pytest.mark.parametrize(
    "text",
    ["", "soon", "25:00", "30 February 10:00", "today tomorrow", "in 999999999 days", "UTC"],
)
def test_what_is_not_a_time_is_refused_with_examples(read, text):
    with pytest.raises(BadInput, match="Write it like"):
        read(text, NOW, berlin)


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("now", "2027-03-26T14:00", None),
        ("2 hours ago", "2027-03-26T12:00", None),
        ("3 days ago", "2027-03-23T14:00", None),
        ("90m", "2027-03-26T12:30", None),
        ("yesterday 14:00", "2027-03-25T13:00", None),
        ("last night at 2", "2027-03-26T01:00", None),
        ("16:00", "2027-03-25T15:00", None),
        ("2028-01-01T00:00Z", "2028-01-01T00:00", None),
        ("today", "2027-03-25T23:00", "2027-03-26T23:00"),
        ("3 March", "2027-03-02T23:00", "2027-03-03T23:00"),
        ("Dec 24", "2026-12-23T23:00", "2026-12-24T23:00"),
        ("last Monday", "2027-03-21T23:00", "2027-03-22T23:00"),
        ("last Friday", "2027-03-18T23:00", "2027-03-19T23:00"),
        ("last week", "2027-03-14T23:00", "2027-03-21T23:00"),
        ("2027-03-28", "2027-03-27T23:00", "2027-03-28T22:00"),
        ("2027-03", "2027-02-28T23:00", "2027-03-31T22:00"),
        ("November", "2026-10-31T23:00", "2026-11-30T23:00"),
        ("2026", "2025-12-31T23:00", "2026-12-31T23:00"),
    ],
)
def test_an_audit_time_looks_back_and_a_day_or_month_has_two_ends(text, start, end):
    assert iso(past_time(text, NOW, berlin)) == f"{start}:00Z"
    assert iso(past_time(text, NOW, berlin, end=True)) == f"{end or start}:00Z"


def test_an_audit_time_in_words_cannot_lie_ahead():
    with pytest.raises(Question, match="still to come"):
        past_time("tomorrow 14:00", NOW, berlin)


def test_times_and_systems_load_no_parser_library():
    code = (
        "import sys, heartbeat.language.systems, heartbeat.language.when as w;"
        "w.future_time('2027-03-26T14:00Z', 0, str); print('lark' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


PIECES = (
    "in|at|on|ago|next|last|until|0|2|12|31|999999999|2h|1.5|days|months|a|half|and a half|one"
    "|hundred|tomorrow|tonight|night|morning|midnight|week|year|Friday|Feb|29|the 31st|am|pm"
    "|02:30|24:00|2027-10-31|0001-01-01|9999-12|0/0|31.2.|UTC|+99|-5|CET|Europe/Nowhere|\u0663"
)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.lists(st.sampled_from(PIECES.split("|")), max_size=5).map(" ".join) | st.text())
def test_any_text_gives_a_time_or_a_clear_refusal(text):
    with suppress(BadInput):
        assert future_time(text, NOW, berlin) >= NOW
    with suppress(BadInput):
        assert past_time(text, NOW, berlin) <= past_time(text, NOW, berlin, end=True)
