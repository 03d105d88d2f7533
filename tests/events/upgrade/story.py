"""What SAP held while release 0.1.0 wrote the workspaces in `format1`.

The tests put the same into their simulator, and carry the story on.
"""

from tests.clock import at

BEGINS = at("2027-03-26T08:00:00Z")
HOUR = 3600


def stamp(sap, moment, date, time):
    return dict(zip((date, time), sap.date_time(moment), strict=True))


def fail_job(sap, name, count, moment):
    ended = stamp(sap, moment, "ENDDATE", "ENDTIME")
    sap.insert("TBTCO", JOBNAME=name, JOBCOUNT=count, STATUS="A", **ended)


def at_first(sap):
    sap.add_dumps(3, at=BEGINS - 2 * HOUR)  # twins
    sap.add_dumps(program="ZTEST", error="MESSAGE_TYPE_X", at=BEGINS - HOUR)
    sap.add_dumps(error="TOO_OLD", at=BEGINS - 25 * HOUR)
    fail_job(sap, "/ZNS/BILLING", "06000100", BEGINS - HOUR)
    started = stamp(sap, BEGINS - 3 * HOUR, "STRTDATE", "STRTTIME")
    sap.insert("TBTCO", JOBNAME="ZMRP", JOBCOUNT="05000100", STATUS="R", **started)
    planned = stamp(sap, BEGINS - HOUR, "SDLSTRTDT", "SDLSTRTTM")
    sap.insert("TBTCO", JOBNAME="ZLATE", JOBCOUNT="04000100", STATUS="S", **planned)
    changed = stamp(sap, BEGINS - HOUR, "UPDDAT", "UPDTIM")
    sap.insert("EDIDC", DOCNUM=4711, STATUS="51", MESTYP="ORDERS", **changed)
    opened = stamp(sap, BEGINS - HOUR, "ALDATE", "ALTIME")
    sap.insert("BALHDR", LOGNUMBER="42", OBJECT="ZSD", MSG_CNT_E=1, **opened)
    sap.insert("T000", MANDT="100", CCCATEGORY="P", CCCORACTIV="1")
    imported = {"TARSYSTEM": "DEV", "TRCLI": "100", "TRSTEP": "I", "RETCODE": "0004"}
    sap.insert("TPALOG", TRKORR="OLDK900007", TRTIME="20270326070000", **imported)
    sap.set_transport("DEVK900001", "D")


def half_an_hour_in(sap):
    sap.add_dumps(error="TIME_OUT", at=BEGINS + 1800)
    fail_job(sap, "ZORDERS", "09300100", BEGINS + 1800)


def an_hour_in(sap):
    changed = stamp(sap, BEGINS + HOUR, "UPDDAT", "UPDTIM")
    sap.insert("EDIDC", DOCNUM=4712, STATUS="51", MESTYP="ORDERS", **changed)
