"""The rig's system with its sapcontrol."""

from heartbeat.simulator.servers import GREEN

RED = GREEN.replace("GREEN", "RED")


async def use_sapcontrol(rig):
    await rig.sap.start_sapcontrol()
    rig.sap.opened_methods = set(rig.sap.sapcontrol.methods)
    configure(rig)


def configure(rig, keys="", connection=""):
    table = ", ".join(filter(None, [f'url = "{rig.sap.sapcontrol_url}"', keys]))
    rig.configure(connection=f"sapcontrol = {{ {table} }}\n{connection}")


def occupy(sap, count, **cells):
    """So many of the ten dialog work processes."""
    cells = {"Status": "Run", "Time": "3", "User": "ANNA", "Program": "ZREPORT"} | cells
    changes = ", ".join(f"{name} = :{name}" for name in cells)
    sap.execute("UPDATE _WORKPROCESSES SET Status = 'Wait', Reason = '' WHERE Typ = 'DIA'")
    sap.execute(f"UPDATE _WORKPROCESSES SET {changes} WHERE No < {count}", cells)


def take_lock(sap, ago, name="VBAK", argument="4711"):
    at = int(sap.now() - ago)
    sap.insert(
        "_LOCKS", name=name, argument=argument, client="100", user="ANNA", tcode="VA02", AT=at
    )


def log_line(sap, text, severity=RED, ago=0):
    sap.insert("_SYSLOG", AT=int(sap.now() - ago), MNo="BY2", Text=text, Severity=severity)
