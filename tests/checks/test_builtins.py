"""Every built-in check stays quiet, fires and clears, through the real clients."""

from typing import NamedTuple

import pytest

from events.model.errors import Fault
from events.model.finding import Reading
from events.model.times import DAY, HOUR, MINUTE
from heartbeat.checks.assignment import probes
from heartbeat.checks.basis.catalog import BASIS
from heartbeat.checks.catalog import CATALOG
from tests.checks.landscape import builtin, check_for, landscape
from tests.clock import at


class Case(NamedTuple):
    type: str
    table: str
    stamp: str  # the columns that get a time 3 hours ago
    bad: dict
    fine: dict  # what turns the bad row into a harmless one
    summary: str
    filters: dict  # patterns that the bad row fits; the first is also what `exclude` looks at


JOB = {"JOBNAME": "Z_BILLING", "JOBCOUNT": "1200", "SDLUNAME": "BATCH"}
JOB_FILTERS = {"name": "z_bill*", "user": "BATCH"}
IDOC = {"DOCNUM": 4711, "MESTYP": "ORDERS", "DIRECT": "2", "SNDPRN": "SHOP", "RCVPRN": "DEV"}
IDOC_FILTERS = {"name": "ORD*", "partner": "SHOP"}
CALL = {"ARFCIPID": "0A", "ARFCDEST": "BW", "ARFCFNAM": "Z_SEND", "ARFCMSG": "No logon"}
QUEUE = {"QNAME": "CRM_01", "DEST": "CRM"}
QUEUE_FILTERS = {"name": "CRM_*", "destination": "CRM"}
NOON = "2027-03-26 12:00 CET"
# fmt: off
CASES = [
    *(Case(type, "TBTCO", "ENDDATE ENDTIME", JOB | {"STATUS": "A"}, {"STATUS": "F"},
           f"Job Z_BILLING (1200) aborted at {NOON}, scheduled by BATCH", JOB_FILTERS)
      for type in ("jobs", "jobs-failed")),
    *(Case(type, "TBTCO", "STRTDATE STRTTIME", JOB | {"STATUS": "R"}, {"STATUS": "F"},
           f"Job Z_BILLING (1200) has run for over 2h, since {NOON}, scheduled by BATCH",
           JOB_FILTERS)
      for type in ("jobs", "jobs-long-running")),
    Case("jobs-delayed", "TBTCO", "SDLSTRTDT SDLSTRTTM", JOB | {"STATUS": "S"},
         {"SDLSTRTDT": "00000000"},
         f"Job Z_BILLING (1200) was due at {NOON} and has not started, scheduled by BATCH",
         JOB_FILTERS),
    Case("idocs-error", "EDIDC", "UPDDAT UPDTIM", IDOC | {"STATUS": "51"}, {"STATUS": "53"},
         f"IDoc 4711 ORDERS from SHOP is in error with status 51 since {NOON}",
         IDOC_FILTERS | {"status": 51}),
    Case("idocs-stuck", "EDIDC", "UPDDAT UPDTIM", IDOC | {"STATUS": "64"}, {"STATUS": "53"},
         f"IDoc 4711 ORDERS from SHOP has waited in status 64 since {NOON}", IDOC_FILTERS),
    Case("updates-failed", "VBHDR", "VBDATE",
         {"VBKEY": "AB", "VBTCODE": "VA01", "VBREPORT": "SAPMV45A", "VBUSR": "ANNA", "VBRC": 9},
         {"VBKEY": "WAITS"},
         f"Update of VA01 (SAPMV45A) by ANNA from {NOON} has failed, return code 9",
         {"name": "VA*", "program": "SAPMV*", "user": "anna"}),
    Case("trfc-errors", "ARFCSSTATE", "ARFCDATUM ARFCUZEIT", CALL | {"ARFCSTATE": "CPICERR"},
         {"ARFCSTATE": "EXECUTED"}, f"tRFC Z_SEND to BW is in CPICERR since {NOON}: No logon",
         {"name": "BW", "function": "Z_*", "error": "*logon*"}),
    Case("trfc-errors", "ARFCSSTATE", "ARFCDATUM ARFCUZEIT", CALL | {"ARFCSTATE": "RECORDED"},
         {"ARFCUZEIT": "145900"}, f"tRFC Z_SEND to BW is in RECORDED since {NOON}: No logon",
         {"name": "BW"}),
    Case("queues-blocked", "TRFCQOUT", "QRFCDATUM QRFCUZEIT",
         QUEUE | {"QSTATE": "SYSFAIL", "ERRMESS": "Dump"},
         {"QSTATE": "READY", "QRFCUZEIT": "145900"},
         f"Outbound queue CRM_01 (CRM) is blocked in SYSFAIL by an entry of {NOON}: Dump",
         QUEUE_FILTERS),
    Case("queues-blocked", "TRFCQIN", "QRFCDATUM QRFCUZEIT", QUEUE | {"QSTATE": "READY"},
         {"QRFCUZEIT": "145900"},
         f"Inbound queue CRM_01 (CRM) has not moved since {NOON}, status READY", QUEUE_FILTERS),
    Case("application-log", "BALHDR", "ALDATE ALTIME",
         {"LOGNUMBER": "0042", "OBJECT": "ZSD", "SUBOBJECT": "IN", "ALUSER": "BO", "MSG_CNT_E": 2},
         {"MSG_CNT_E": "000000"}, f"Log 42 of ZSD/IN from {NOON} has errors, user BO",
         {"name": "Z*", "subobject": "IN", "user": "BO"}),
    Case("client-open", "T000", "",
         {"MANDT": "200", "CCCATEGORY": "P", "CCCORACTIV": "2", "CCNOCLIIND": ""},
         {"CCNOCLIIND": "3"}, "Production client 200 is open for cross-client changes (SCC4)",
         {"name": 200}),
    Case("number-ranges", "NRIV", "",
         {"OBJECT": "RF_BELEG", "NRRANGENR": "01", "TOYEAR": 2027, "FROMNUMBER": "0001",
          "TONUMBER": "1000", "NRLEVEL": 955},
         {"TONUMBER": "9999"}, "Number range RF_BELEG 01 of 2027 is 95% used", {"name": "RF_*"}),
    Case("users-locked", "USR02", "", {"BNAME": "ANNA", "UFLAG": 192, "USTYP": "A"}, {"UFLAG": 0},
         "User ANNA is locked by an administrator and after failed logons",
         {"user": "A*", "userType": "A"}),
    Case("imports-failed", "TPALOG", "",
         {"TRKORR": "DEVK900007", "TARSYSTEM": "PRD", "TRSTEP": "I", "TRCLI": "100",
          "TRTIME": "20270326110000", "RETCODE": "0008"}, {"RETCODE": "0004"},
         f"Import of DEVK900007 into PRD 100 failed at {NOON} in step I", {"name": "DEVK9*"}),
    Case("spool-errors", "TSP01", "",
         {"RQIDENT": 17, "RQOWNER": "ANNA", "RQCRETIME": "2027032611000000", "RQPJHERR": 1},
         {"RQPJHERR": 0}, f"Spool request 17 of ANNA from {NOON} could not be printed",
         {"user": "ANNA"}),
    Case("mail-errors", "SOST", "STAT_DATE STAT_TIME",
         {"OBJNO": "000000000042", "SNDART": "INT", "MSGTY": "E", "MSGID": "XS", "MSGNO": 812},
         {"MSGTY": "S"}, f"Send request 42 (INT) failed at {NOON} with message XS 812",
         {"name": "INT"}),
]
# fmt: on
every_case = pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.type}-{case.table}")


def add(dev, case, **changes):
    stamp = dev.ago(3 * HOUR, *case.stamp.split()) if case.stamp else {}
    dev.simulator.insert(case.table, **stamp | case.bad | changes)
    if case.table == "VBHDR":
        dev.simulator.insert("VBERROR", VBKEY=case.bad["VBKEY"])


def test_every_type_is_covered_in_this_file():
    own = {"dumps", "transport-released", "transport-imported", "jobs-not-run", "query"}
    own |= {"jobs-unusual", "job-deadline", "job-finished"}  # in tests/calendar
    own |= {"reachable"}  # in tests/language
    own |= {declared.type for declared in BASIS} | {"gateway-errors"}  # in tests/basis
    assert {case.type for case in CASES} | own == set(CATALOG)


@every_case
async def test_a_check_is_quiet_then_fires_then_holds_steady_then_clears(dev, case):
    check = builtin(case.type)
    assert await dev.findings(check) == ()
    add(dev, case)
    found = await dev.findings(check)
    assert [finding.summary for finding in found] == [case.summary]
    dev.clock.advance(5 * MINUTE)
    assert await dev.findings(check) == found
    changes = ", ".join(f"{column} = :{column}" for column in case.fine)
    newest = f"rowid = (SELECT max(rowid) FROM {case.table})"
    dev.simulator.execute(f"UPDATE {case.table} SET {changes} WHERE {newest}", case.fine)
    assert await dev.findings(check) == ()


@every_case
async def test_each_filter_lets_through_only_what_fits_it(dev, case):
    add(dev, case)
    assert len(await dev.findings(builtin(case.type, **case.filters, exclude="OTHER"))) == 1
    misses = [{field: "OTHER*"} for field in case.filters]
    misses.append({"exclude": ["OTHER", next(iter(case.filters.values()))]})
    round = await dev.round(*(builtin(case.type, **fields) for fields in misses))
    assert list(round.outcomes) == [Reading()] * len(misses)


@every_case
async def test_filters_find_the_same_in_sql_and_among_many_rows(transport, case):
    async with landscape(transport, cap=2) as dev:
        scan = next(s for s in CATALOG[case.type].sources if s.table == case.table)
        for n in range(3):
            add(
                dev,
                case,
                **{scan.key.split()[0]: f"90{n}", scan.matched_by("exclude")[0]: f"90{n}"},
            )
        add(dev, case)
        narrow = [builtin(case.type, **case.filters), builtin(case.type, exclude="90*")]
        alone = [await dev.outcome(check) for check in narrow]
        *together, whole = (await dev.round(*narrow, builtin(case.type))).outcomes
        cut = (transport, case.table) == ("rfc", "VBHDR")  # VBERROR cannot be filtered
        for found in (*alone, *together):
            assert ([f.summary for f in found.findings], found.cut) == ([case.summary], cut)
        assert whole.cut == (cut or whole.findings[0].occurred is not None)


@pytest.mark.parametrize("type", [type for type in CATALOG if CATALOG[type].tables])
async def test_a_probe_shows_whether_each_table_can_be_read(dev, type):
    needed = (field.name for field in CATALOG[type].fields if field.required)
    required = {name: "06:00" if name == "by" else "DEVK900001" for name in needed}
    found = probes(builtin(type, **required))
    assert tuple(found) == CATALOG[type].tables
    for select in found.values():
        assert (await dev.system.sap.select(select, 1)).rows == []


async def test_a_job_that_has_run_for_3_hours_with_a_limit_of_1_is_one_finding_while_it_runs(dev):
    check = builtin("jobs-long-running", olderThan="1h")
    dev.add_job("ZSLOW", "R", 3 * HOUR)
    dev.add_job("ZFRESH", "R", 59 * MINUTE)
    (finding,) = await dev.findings(check)
    assert (finding.occurred, finding.since) == (None, dev.clock.now() - 3 * HOUR)
    dev.clock.advance(30 * DAY)
    assert finding in await dev.findings(check, read_until=dev.clock.now() - MINUTE)


async def test_a_job_cancelled_at_0001_is_found_when_the_last_check_was_at_2358(transport):
    async with landscape(transport, now=at("2027-03-27T00:03:00+01:00")) as dev:
        dev.add_job("ZNIGHT", "A", 2 * MINUTE)
        dev.add_job("ZYESTERDAY", "A", 23 * HOUR)
        found = await dev.summaries(builtin("jobs-failed"), at("2027-03-26T23:58:00+01:00"))
        assert found == ["Job ZNIGHT (1) aborted at 2027-03-27 00:01 CET, scheduled by BATCH"]


@pytest.mark.parametrize("change", ["2027-03-28T01:00:00Z", "2027-10-31T01:00:00Z"])
async def test_no_failed_job_is_lost_and_no_young_job_is_old_when_the_clocks_change(
    transport, change
):
    async with landscape(transport, now=at(change) - 90 * MINUTE) as dev:
        for beat in range(18):
            last = dev.clock.now()
            dev.clock.advance(10 * MINUTE)
            dev.simulator.execute("DELETE FROM TBTCO")
            dev.add_job(f"Z{beat}", "A", MINUTE)
            dev.add_job("ZYOUNG", "R", 14 * MINUTE)
            found = await dev.findings(builtin("jobs", olderThan="15m"), last)
            assert [finding.kin for finding in found] == [f"job-failed:Z{beat}|1"]


async def test_an_idoc_stays_in_view_whatever_its_age_unless_within_is_set(dev):
    dev.simulator.insert("EDIDC", DOCNUM=1, STATUS="51", **dev.ago(400 * DAY, "UPDDAT", "UPDTIM"))
    assert len(await dev.findings(builtin("idocs-error"), dev.clock.now())) == 1
    assert await dev.findings(builtin("idocs-error", within="7d")) == ()


async def test_a_log_that_is_saved_hours_after_it_was_opened_is_found(dev):
    add(dev, next(case for case in CASES if case.type == "application-log"))
    assert len(await dev.findings(builtin("application-log"), dev.clock.now() - MINUTE)) == 1


async def test_a_blocked_queue_is_one_finding_however_many_entries_wait_in_it(dev):
    for state in ("READY", "SYSFAIL", "READY"):
        stamp = dev.ago(3 * HOUR, "QRFCDATUM", "QRFCUZEIT")
        dev.simulator.insert("TRFCQOUT", **QUEUE, **stamp, QSTATE=state)
    (summary,) = await dev.summaries(builtin("queues-blocked"))
    assert "blocked in SYSFAIL" in summary


async def test_number_ranges_that_are_external_or_not_numeric_are_skipped(dev):
    case = next(case for case in CASES if case.type == "number-ranges")
    add(dev, case, EXTERNIND="X")
    add(dev, case, NRRANGENR="02", TONUMBER="ZZZZ")
    add(dev, case, NRRANGENR="03", NRLEVEL=800)
    assert await dev.findings(builtin("number-ranges")) == ()
    assert len(await dev.findings(builtin("number-ranges", percent="80"))) == 1


async def test_a_job_that_did_not_finish_in_its_period_is_missing_until_it_does(dev):
    check = builtin("jobs-not-run", name=["ZDAILY", "ZHOURLY*"])
    dev.add_job("ZDAILY", "F", 25 * HOUR)
    dev.add_job("ZHOURLY_1", "F", MINUTE)
    assert await dev.findings(check) == ()
    dev.clock.advance(2 * HOUR)
    dev.add_job("ZDAILY", "A", MINUTE, count="2")
    assert await dev.summaries(check) == ["No job named ZDAILY has finished in the last 1d 2h"]
    dev.add_job("ZDAILY", "F", 0, count="3")
    assert await dev.findings(check) == ()


async def test_a_job_is_not_called_missing_because_the_cap_hid_its_run(transport):
    async with landscape(transport, cap=2) as dev:
        for name in ("ZOFTEN", "ZOFTEN", "ZOFTEN", "ZRARE"):
            dev.add_job(name, "F", MINUTE)
        found = await dev.findings(builtin("jobs-not-run", name="ZOFTEN, ZRARE, ZNEVER"))
        assert [finding.title for finding in found] == ["Job ZNEVER did not run"]


async def test_dumps_are_found_filtered_and_grouped_by_error_and_program(dev):
    assert await dev.findings(builtin("dumps")) == ()
    dev.simulator.add_dumps(2, error="TIME_OUT", program="ZSLOW", user="ANNA")
    dev.simulator.add_dumps(1, error="MESSAGE_TYPE_X", program="SAPLZ", user="BO")
    filters = [{}, {"error": "time*"}, {"program": "SAP*"}, {"user": "ANNA"}, {"exclude": "Z*"}]
    round = await dev.round(*(builtin("dumps", **fields) for fields in filters))
    assert [len(outcome.findings) for outcome in round.outcomes] == [3, 2, 1, 2, 1]
    finding = round.outcomes[1].findings[0]
    assert finding.group == "TIME_OUT in ZSLOW"
    assert finding.summary.startswith("TIME_OUT in ZSLOW at 2027-03-26 15:00:00 CET, user ANNA")
    dev.clock.advance(DAY)
    assert await dev.findings(builtin("dumps"), dev.clock.now() - MINUTE) == ()


async def test_a_transport_is_released_in_status_r_and_n_but_not_in_o(dev):
    check, seen = builtin("transport-released", transport="devk900001"), {}
    for status in "DLOPRN":
        dev.simulator.set_transport("DEVK900001", status)
        seen[status] = await dev.outcome(check)
    assert [status for status, reading in seen.items() if reading.findings] == ["R", "N"]
    assert seen["R"].findings == seen["N"].findings
    assert seen["N"].findings[0].title == "Transport DEVK900001 released"
    assert seen["D"].note == "DEVK900001 is modifiable (D)"


async def test_an_unknown_transport_is_an_error_for_its_own_task_alone(dev):
    dev.simulator.set_transport("DEVK900001", "D")
    names = ("DEVK900001", "DEVK900002", ["DEVK900001", "DEVK900002"])
    round = await dev.round(*(builtin("transport-released", transport=name) for name in names))
    missing = Fault("not-found", "There is no transport DEVK900002 in this system.")
    assert isinstance(round.outcomes[0], Reading)
    assert round.outcomes[1:] == [missing, missing]


async def test_a_bare_request_number_means_this_systems_or_else_the_only_one(dev):
    check = builtin("transport-released", transport="K900123")
    dev.simulator.set_transport("OLDK900123", "R")
    assert (await dev.findings(check))[0].title == "Transport OLDK900123 released"
    dev.simulator.set_transport("XYZK900123", "R")
    assert "OLDK900123 or XYZK900123" in (await dev.outcome(check)).message
    dev.simulator.set_transport("DEVK900123", "D")
    assert await dev.outcome(check) == Reading(note="DEVK900123 is modifiable (D)", awaited=1)


async def test_an_import_is_reported_with_the_worst_code_of_its_latest_steps(dev):
    async def after(step, code):
        dev.clock.advance(MINUTE)
        row = {"TRKORR": "DEVK900001", "TARSYSTEM": "QAS", "TRSTEP": step, "RETCODE": code}
        dev.simulator.insert("TPALOG", **row, **dev.ago(0, "TRTIME"))
        return await dev.findings(builtin("transport-imported", transport="K900001"))

    assert await after("A", "0000") == ()
    (imported,) = await after("I", "0000")
    assert imported.summary == "Transport DEVK900001 imported into QAS: return code 0"
    assert await after("R", "0000") == (imported,)
    (failed,) = await after("G", "0008")
    assert failed.title == "Import of DEVK900001 failed with code 8"
    assert await after("I", "0000") == (failed,)
    (mended,) = await after("G", "0004")
    assert mended.title == "Transport DEVK900001 imported with warnings (return code 4)"
    assert len({imported.id, failed.id, mended.id}) == 3


async def test_with_key_columns_a_changing_cell_is_not_a_new_row(dev):
    sql = "SELECT jobname, jobcount FROM tbtco WHERE status = 'R'"
    keyed, whole = builtin("query", sql=sql, keys="jobname"), check_for(sampleQuery=sql)
    assert await dev.findings(keyed) == ()
    dev.add_job("ZJOB", "R", 0)
    before = [(await dev.findings(check))[0] for check in (keyed, whole)]
    dev.simulator.execute("UPDATE TBTCO SET JOBCOUNT = '2'")
    after = [(await dev.findings(check))[0] for check in (keyed, whole)]
    assert [old.id == new.id for old, new in zip(before, after, strict=True)] == [True, False]
    assert after[0].summary == "JOBNAME=ZJOB, JOBCOUNT=2"
    dev.simulator.execute("UPDATE TBTCO SET STATUS = 'F'")
    assert await dev.findings(keyed) == ()


async def test_a_key_that_the_result_lacks_is_an_error_even_while_there_are_no_rows(dev):
    outcome = await dev.outcome(builtin("query", sql="SELECT jobname FROM tbtco", keys="jobnam"))
    assert outcome.kind == "query"
    assert 'Did you mean "JOBNAME"?' in outcome.message


async def test_a_lone_count_is_a_value_and_its_dates_move_with_the_systems_day(dev):
    check = check_for(sampleQuery="select count(*) from tbtco where enddate='{today}';")
    dev.add_job("ZJOB", "A", 0)
    assert await dev.outcome(check) == Reading(value=1)
    dev.clock.advance(9 * HOUR)  # 23:00 UTC is tomorrow in Berlin
    assert await dev.outcome(check) == Reading(value=0)


async def test_the_last_condition_of_a_300_character_query_still_applies(dev):
    dev.add_job("ZJOB", "A", 0)
    dev.add_job("ZJOB", "F", 0)
    padding = " AND ".join(f"jobname <> 'ZOTHER_{n}'" for n in range(12))
    sql = f"SELECT status FROM tbtco WHERE {padding} AND status = 'A'"
    assert len(sql) > 300
    assert await dev.summaries(check_for(sampleQuery=sql)) == ["STATUS=A"]
