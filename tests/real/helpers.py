from tests.rig import check

FAILED_JOBS = check("jobs-failed")


def stamp(sap, seconds_ago, date, time):
    return dict(zip((date, time), sap.date_time(sap.now() - seconds_ago), strict=True))


def fail_job(sap, name, late=0, count="12000100"):
    ended = stamp(sap, late, "ENDDATE", "ENDTIME")
    sap.insert("TBTCO", JOBNAME=name, JOBCOUNT=count, STATUS="A", **ended)


def found(rig):
    """The summary of each finding that was sent since the last look."""
    return [finding["summary"] for alert in rig.alerts() for finding in alert["findings"]]


def jobs_in(summaries):
    return [summary.split()[1] for summary in summaries]


async def system_state(rig):
    return (await rig.call("status"))["connections"][0]["state"]
