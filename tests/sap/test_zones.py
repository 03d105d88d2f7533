import pytest

from events.model.times import DAY, HOUR, local
from tests.clock import at
from tests.sap.helpers import fault_of


def offset(moment, zone):
    return local(moment, zone).utcoffset().total_seconds()


@pytest.mark.parametrize(
    "name",
    [
        "Europe/Berlin",
        "America/New_York",
        "America/St_Johns",
        "Asia/Kolkata",
        "Australia/Sydney",
        "Australia/Lord_Howe",
        "UTC",
    ],
)
async def test_the_rule_from_the_tables_agrees_with_the_zone_all_year(start, client, name):
    rule = await client(await start(zone=name)).zone()
    assert rule.startswith("<")
    year = [at("2027-01-01T00:00:00Z") + step * HOUR / 2 for step in range(365 * 48)]
    assert [offset(moment, rule) for moment in year] == [offset(moment, name) for moment in year]


async def test_the_latest_yearly_rule_that_is_not_in_the_future_applies(sim, sap):
    for year in (1981, 2030):
        sim.insert("TTZDV", DSTRULE="SUMMER", YEARFROM=year, MONTHFROM=5, MONTHTO=9)
    assert await sap.zone() == "<+01>-1<+02>,M3.5.0/2,M10.5.0/3"


async def test_fixed_dates_for_this_year_come_before_the_yearly_rule(sim, sap):
    dates = {"DATEFROM": "20270430", "TIMEFROM": "020000", "DATETO": "20270901", "TIMETO": "030000"}
    sim.insert("TTZDF", DSTRULE="SUMMER", YEARACT=2027, **dates)
    zone, start, end = await sap.zone(), at("2027-04-30T01:00:00Z"), at("2027-09-01T01:00:00Z")
    assert [offset(t, zone) / HOUR for t in (start - 1, start, end - 1, end)] == [1, 2, 2, 1]


async def test_the_setting_overrides_the_system(sim, client):
    assert await client(timezone="Asia/Tokyo").zone() == "Asia/Tokyo" and not sim.queries


async def test_the_zone_is_asked_for_once_a_day_and_outlasts_a_lost_right(clock, sim, sap):
    zone = await sap.zone()
    sim.queries.clear()
    clock.advance(DAY - 1)
    assert await sap.zone() == zone and not sim.queries
    clock.advance(1)
    sim.denied_tables = {"TTZR"}
    assert await sap.zone() == zone and sim.queries


@pytest.mark.parametrize(("name", "zone"), [("EST", "America/New_York"), ("UTC+2", "Etc/GMT-2")])
async def test_a_well_known_name_stands_in_for_unreadable_rules(sim, sap, name, zone):
    sim.execute("UPDATE TTZCU SET TZONESYS = ?", [name])
    sim.denied_tables = {"TTZZ"}
    assert await sap.zone() == zone


@pytest.mark.parametrize("transport", ["rfc"])
async def test_without_the_tables_rfc_follows_the_current_offset(clock, sim, sap):
    sim.denied_tables = {"TTZCU"}
    assert await sap.zone() == "<+01>-1"
    clock.advance(2 * DAY)
    assert await sap.zone() == "<+02>-2"


@pytest.mark.parametrize("spoil", ["DELETE FROM TTZCU", "UPDATE TTZDV SET MONTHFROM = '13'"])
async def test_an_unknown_zone_says_to_set_it_and_is_not_asked_every_beat(clock, sim, sap, spoil):
    sim.execute(spoil)
    sim.missing_functions = {"RFC_SYSTEM_INFO"}
    assert "Set timezone" in (await fault_of(sap.zone())).message
    sim.queries.clear()
    assert (await fault_of(sap.zone())).kind == "unavailable" and not sim.queries
    clock.advance(HOUR)
    await fault_of(sap.zone())
    assert sim.queries


async def test_an_outage_is_not_remembered(sim, sap):
    sim.outage = "down"
    assert (await fault_of(sap.zone())).kind == "unreachable"
    sim.outage = None
    assert (await sap.zone()).startswith("<+01>")
