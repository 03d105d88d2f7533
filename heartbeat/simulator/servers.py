"""The simulated application servers. Their tables have the names of sapcontrol's own fields."""

from collections.abc import Iterator

DAY = 86400
HOST = "saphost"
ABAP, CENTRAL = 0, 1  # the instances' numbers
GREEN = "SAPControl-GREEN"

# In the order of SAP's schema. NR is the instance, and AT a time in seconds since 1970.
TABLES = {
    "_INSTANCES": "NR hostname startPriority features dispstatus",
    "_PROCESSES": "NR name description dispstatus textstatus AT pid",
    "_WORKPROCESSES": "NR No Typ Pid Status Reason Time Program Client User",
    "_QUEUES": "NR Typ Now High Max Writes Reads",
    "_LOCKS": "name argument client user tcode AT",
    "_SYSLOG": "NR AT Typ Client User Tcode MNo Text Severity",
    "_ALERTTREE": "NR name parent ActualValue description",
    "_GATEWAY": "AT user service text",
}
_NUMBERS = ("NR", "AT", "pid", "No", "Pid", "Now", "High", "Max", "Writes", "Reads", "parent")
_PROGRAMS = {ABAP: ("disp+work", "igswd_mt", "gwrd", "icman"), CENTRAL: ("msg_server", "enserver")}
_WORK_PROCESSES = {"DIA": 10, "UPD": 2, "BTC": 4, "SPO": 1, "UP2": 1}
_TREE = (
    ("R3Services", -1, ""),
    ("Dialog", 0, ""),
    ("ResponseTime", 1, "420 msec"),
    ("OperatingSystem", -1, ""),
    ("CPU_Utilization", 3, "12 %"),
    ("Percentage_Used", 3, "61 %"),
)

Row = tuple[str, dict[str, object]]


def schema() -> str:
    def declare(name: str) -> str:
        return f"[{name}] INTEGER DEFAULT 0" if name in _NUMBERS else f"[{name}] TEXT DEFAULT ''"

    return "".join(
        f"CREATE TABLE {table} ({', '.join(map(declare, columns.split()))});"
        for table, columns in TABLES.items()
    )


def healthy_servers(now: float) -> Iterator[Row]:
    started = int(now - 30 * DAY)
    for nr, features in ((ABAP, "ABAP|GATEWAY|ICMAN|IGS"), (CENTRAL, "MESSAGESERVER|ENQUE")):
        instance = {"hostname": HOST, "startPriority": 3 - 2 * nr, "features": features}
        yield "_INSTANCES", {"NR": nr, **instance, "dispstatus": GREEN}
        for place, name in enumerate(_PROGRAMS[nr]):
            state = {"dispstatus": GREEN, "textstatus": "Running", "AT": started + place}
            yield "_PROCESSES", {"NR": nr, "name": name, **state, "pid": 4000 + 10 * nr + place}
    types = [type for type, count in _WORK_PROCESSES.items() for _ in range(count)]
    for no, type in enumerate(types):
        yield "_WORKPROCESSES", {"No": no, "Typ": type, "Pid": 5000 + no, "Status": "Wait"}
    for type in ("NOWP", *_WORK_PROCESSES):
        yield "_QUEUES", {"Typ": f"ABAP/{type}", "High": 40, "Max": 14000}
    # Held for days by design, and with what XML forbids in its argument.
    yield "_LOCKS", {"name": "/SDF/SMON", "argument": "\uffff\uffff", "user": "DDIC", "AT": started}
    start = {"AT": started, "MNo": "Q00", "Text": "Start SAP System", "Severity": GREEN}
    yield "_SYSLOG", {**start}
    for name, parent, value in _TREE:
        node = {"name": name, "parent": parent, "ActualValue": GREEN, "description": value}
        yield "_ALERTTREE", {**node}
