"""A rig with a channel where people read, and the faults of a night."""

import itertools

from tests.rig import check

JOBS, IDOCS, QUEUES = check("jobs-failed"), check("idocs-error"), check("queues-blocked")
HOURS = 12  # beats

_numbers = itertools.count(1)


def hook_table(name, hook, lines=""):
    return f'[channels.{name}]\ntype = "webhook"\nurl = "{hook.url}"\n{lines}\n'


async def beats(rig, count=1, each=lambda: None):
    """`each` happens before each beat. Messages have gathered by the end."""
    for _ in range(count):
        await rig.wait(240, step=60)
        each()
        await rig.wait(58)
        await rig.wait(2)


async def start(rig, *tasks):
    await rig.start(*tasks)
    await rig.wait(2)


def titles(hook):
    """Since the last look."""
    new, hook.received[:] = list(hook.received), []
    return [message["title"] for message in new]


def run_job(sap, name, status="A", *, took=30, ago=0):
    started, ended = sap.date_time(sap.now() - ago - took), sap.date_time(sap.now() - ago)
    times = dict(zip(("STRTDATE", "STRTTIME", "ENDDATE", "ENDTIME"), started + ended, strict=True))
    sap.insert("TBTCO", JOBNAME=name, JOBCOUNT=f"{next(_numbers):08}", STATUS=status, **times)


def add_idoc(sap, status="51", *, type="ORDERS", ago=0):
    date, time = sap.date_time(sap.now() - ago)
    fields = {"MESTYP": type, "DIRECT": "2", "SNDPRN": "SHOP", "UPDDAT": date, "UPDTIM": time}
    sap.insert("EDIDC", DOCNUM=900_000 + next(_numbers), STATUS=status, **fields)


def move_idocs(sap, status):
    sap.execute("UPDATE EDIDC SET STATUS = ? WHERE SNDPRN = 'SHOP'", [status])


def block_queue(sap, name="Q1"):
    sap.insert("TRFCQOUT", QNAME=name, DEST="CRM", QSTATE="SYSFAIL", ERRMESS="Logon failed")


def free_queues(sap):
    sap.execute("DELETE FROM TRFCQOUT WHERE DEST = 'CRM'")


def the_fault(sap):
    """A job fails, with its dump and its IDoc."""
    run_job(sap, "ZORDER_IMPORT")
    sap.add_dumps(error="CONVT_NO_NUMBER", program="ZORDER_IMPORT")
    add_idoc(sap)


async def open_titles(rig, **params):
    return [incident["title"] for incident in await rig.call("open", **params)]


async def the_incident(rig):
    (incident,) = await rig.call("open")
    return incident
