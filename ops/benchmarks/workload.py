"""The tasks that the benchmarks run, and how each is made to find something."""

import time

# The built-in checks that the tasks draw from, and the filter that tells each task's apart.
COMMON = {
    "dumps": "program",
    "jobs-failed": "name",
    "jobs-long-running": "name",
    "idocs-error": "name",
}
MORNING = COMMON | dict.fromkeys(
    (
        *("jobs-delayed", "idocs-stuck", "updates-failed", "trfc-errors", "queues-blocked"),
        *("application-log", "client-open", "number-ranges"),
    ),
    "name",
)


def kind(mix, number):
    """Of the task with this number on its system. A mix is 10% queries, 45% of each other kind."""
    if mix == "distinct" or (mix != "releases" and number % 10 == 0):
        return "query"
    if mix == "releases" or number % 20 < 10:
        return "release"
    types = list(MORNING if mix == "morning" else COMMON)
    return types[(number // 20 * 9 + number % 10) % len(types)]


def task(mix, system, number):
    fields = {"id": f"{system}-{number}", "description": f"Task {number}", "connectionId": system}
    match kind(mix, number):
        case "query":
            sql = (
                f"SELECT jobname, jobcount FROM tbtco WHERE jobname = 'Z{number}' AND status = 'Z'"
            )
            return fields | {"sampleQuery": sql}
        case "release":
            sql = f"SELECT trkorr, trstatus FROM e070 WHERE trkorr = 'DEVK9{number:05}'"
            return fields | {"category": "transport", "sampleQuery": sql}
        case type:
            return fields | {"check": {"type": type, MORNING[type]: [f"Z{number}", f"Y{number}_*"]}}


def prepare(sap, mix, tasks):
    for number in range(tasks):
        if kind(mix, number) == "release":
            sap.set_transport(f"DEVK9{number:05}", "D")


def change(sap, mix, number, serial):
    """Give one task a new finding. Returns what clears it again, or None for no change."""
    now, name = time.time(), f"Z{number}"
    job = {"JOBNAME": name, "JOBCOUNT": f"{serial:08}"}
    match kind(mix, number):
        case "release":
            sap.set_transport(request := f"DEVK9{number:05}", "R")
            return lambda: sap.set_transport(request, "D")
        case "dumps":
            sap.add_dumps(program=name)
            return lambda: None
        case "idocs-error":
            date, clock = sap.date_time(now)
            sap.insert("EDIDC", DOCNUM=serial, STATUS="51", MESTYP=name, UPDDAT=date, UPDTIM=clock)
            return lambda: sap.execute("DELETE FROM EDIDC WHERE MESTYP = ?", (name,))
        case "query":
            sap.insert("TBTCO", **job, STATUS="Z")
        case "jobs-failed":
            date, clock = sap.date_time(now)
            sap.insert("TBTCO", **job, STATUS="A", ENDDATE=date, ENDTIME=clock)
        case "jobs-long-running":
            date, clock = sap.date_time(now - 3 * 3600)
            sap.insert("TBTCO", **job, STATUS="R", STRTDATE=date, STRTTIME=clock)
        case _:
            return None
    return lambda: sap.execute("DELETE FROM TBTCO WHERE JOBCOUNT = ?", (job["JOBCOUNT"],))
