"""The function modules that the simulated gateway offers, with the traps of the real ones."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from heartbeat.simulator.abap_sql import Refusal
from heartbeat.simulator.rfc.wire import Field, fields
from heartbeat.simulator.servers import HOST
from heartbeat.simulator.system import System, abap_text
from heartbeat.simulator.tables import Column

Values = dict[str, Any]

ROW_WIDTH = 512
_LOG_FIELDS = " ".join(f"FIELD{n}:C80" for n in range(1, 10))

STRUCTURES = {
    name: fields(spec)
    for name, spec in {
        "TAB512": f"WA:C{ROW_WIDTH}",
        "LINES": "LINE:C4000",  # on a real system a string, which classic RFC cannot carry
        "RFC_DB_OPT": "TEXT:C72",
        "RFC_DB_FLD": "FIELDNAME:C30 OFFSET:N6 LENGTH:N6 TYPE:C1 FIELDTEXT:C60",
        "RFCSI": "RFCSYSID:C8 RFCHOST:C8 RFCSAPRL:C4 RFCTZONE:C6 RFCDAYST:C1",
        "E2E_LOG": f"E2E_DATE:D8 E2E_TIME:T6 E2E_USER:C20 E2E_HOST:C32 {_LOG_FIELDS}",
        "E2E_LOG_DESC": _LOG_FIELDS,
        "MSXXLIST": "NAME:C40 HOST:C32",
        "WPINFO": "WP_NO:C3 WP_TYP:C3 WP_PID:C8 WP_STATUS:C8 WP_WAITING:C6 WP_ELTIME:C6 "
        "WP_BNAME:C12 WP_REPORT:C40 WP_ISTATUS:I",
        "SEQG3": "GNAME:C30 GARG:C150 GUSR:C58 GCLIENT:C3 GUNAME:C12 GTCODE:C20 "
        "GTDATE:D8 GTTIME:T6",
        # Clients know these two layouts by heart: they ask for all others through them.
        "RFC_FUNINT": "PARAMCLASS:C1 PARAMETER:C30 TABNAME:C30 FIELDNAME:C30 EXID:C1 POSITION:I "
        "OFFSET:I INTLENGTH:I DECIMALS:I DEFAULT:C21 PARAMTEXT:C79 OPTIONAL:C1",
        "DFIES": "TABNAME:C30 FIELDNAME:C30 LANGU:C1 POSITION:N4 OFFSET:N6 NAMES:C90 LENG:N6 "
        "INTLEN:N6 OUTPUTLEN:N6 DECIMALS:N6 DATATYPE:C4 INTTYPE:C1 REST:C485",
    }.items()
}


class Raised(Exception):
    """An exception of the function module."""

    def __init__(self, key: str, message_id: str = "SR 000") -> None:
        self.key, self.message_id = key, message_id


class Parameter(NamedTuple):
    direction: str  # I imports, E exports, T is a table
    name: str
    structure: str  # empty for a single value
    layout: list[Field]


class Function(NamedTuple):
    run: Callable[[System, Values], Values]
    parameters: dict[str, Parameter]


FUNCTIONS: dict[str, Function] = {}


def _function(name: str, **directions: str) -> Callable[[Callable[[System, Values], Values]], None]:
    parameters = {}
    for direction, spec in directions.items():
        for item in spec.split():
            parameter, kind = item.split(":")
            structure = kind if kind in STRUCTURES else ""
            layout = STRUCTURES.get(kind) or fields(item)
            parameters[parameter] = Parameter(direction[0].upper(), parameter, structure, layout)
    return lambda run: FUNCTIONS.update({name: Function(run, parameters)})


def find(system: System, name: str) -> Function:
    if name not in FUNCTIONS or name in system.missing_functions:
        raise Raised("FU_NOT_FOUND", "FL 046")
    return FUNCTIONS[name]


@_function("RFC_PING")
def _ping(system: System, given: Values) -> Values:
    return {}


@_function("RFC_GET_FUNCTION_INTERFACE", imports="FUNCNAME:C30", tables="PARAMS:RFC_FUNINT")
def _interface(system: System, given: Values) -> Values:
    parameters = find(system, given["FUNCNAME"]).parameters.values()
    rows = [
        {
            "PARAMCLASS": parameter.direction,
            "PARAMETER": parameter.name,
            "TABNAME": parameter.structure,
            "EXID": "u" if parameter.structure else parameter.layout[0].kind,
            "POSITION": position,
            "INTLENGTH": sum(field.size for field in parameter.layout),
            "OPTIONAL": "X",
        }
        for position, parameter in enumerate(parameters, 1)
    ]
    return {"PARAMS": rows}


@_function("DDIF_FIELDINFO_GET", imports="TABNAME:C30 ALL_TYPES:C1", tables="DFIES_TAB:DFIES")
def _field_info(system: System, given: Values) -> Values:
    if (name := given["TABNAME"]) not in STRUCTURES:
        raise Raised("NOT_FOUND", "DA 300")
    rows, offset = [], 0
    for position, field in enumerate(STRUCTURES[name], 1):
        rows.append(
            {
                "TABNAME": name,
                "FIELDNAME": field.name,
                "POSITION": position,
                "OFFSET": offset,
                "LENG": field.width,
                "INTLEN": field.size,
                "DATATYPE": {"N": "NUMC", "D": "DATS", "T": "TIMS"}.get(field.kind, "CHAR"),
                "INTTYPE": field.kind,
            }
        )
        offset += field.size
    return {"DFIES_TAB": rows}


@_function("RFC_SYSTEM_INFO", exports="RFCSI_EXPORT:RFCSI")
def _system_info(system: System, given: Values) -> Values:
    now = datetime.fromtimestamp(system.now(), ZoneInfo(system.row_zone))
    standard = (now.utcoffset() or timedelta()) - (now.dst() or timedelta())
    info = {
        "RFCSYSID": system.sid,
        "RFCHOST": "saphost",
        "RFCSAPRL": system.execute("SELECT VERSION FROM SVERS")[0][0],
        "RFCTZONE": f"{standard.total_seconds():6.0f}",
        "RFCDAYST": "X" if now.dst() else "",
    }
    return {"RFCSI_EXPORT": info}


@_function("BDL_GET_CENTRAL_TIMESTAMP", exports="TAG:D8 UHRZEIT:T6")
def _timestamp(system: System, given: Values) -> Values:
    return dict(zip(("TAG", "UHRZEIT"), system.date_time(system.now()), strict=True))


@_function(
    "/SDF/GET_DUMP_LOG",
    imports="DATE_FROM:D8 TIME_FROM:T6 DATE_TO:D8 TIME_TO:T6",
    exports="ES_E2E_LOG_STRUCT_DESC:E2E_LOG_DESC",
    tables="ET_E2E_LOG:E2E_LOG",
)
def _dump_log(system: System, given: Values) -> Values:
    if not system.dump_rights:
        raise Raised("NOT_AUTHORIZED")
    start, end = ((given[f"DATE_{side}"], given[f"TIME_{side}"]) for side in ("FROM", "TO"))
    rows = [
        {
            "E2E_DATE": dump.date,
            "E2E_TIME": dump.time,
            "E2E_USER": f"{dump.user}_{dump.client}",
            "E2E_HOST": dump.host,
            "FIELD1": dump.error,
            "FIELD4": dump.program,
            "FIELD9": dump.title,
        }
        for dump in system.dumps(0, math.inf)
        if start <= (dump.date, dump.time) <= end
    ]
    if not rows:
        raise Raised("NO_DATA_FOUND")
    labels = {"FIELD1": "Runtime Error", "FIELD4": "Program", "FIELD9": "Short Text"}
    return {"ES_E2E_LOG_STRUCT_DESC": labels, "ET_E2E_LOG": rows}


@_function("TH_SERVER_LIST", tables="LIST:MSXXLIST")
def _servers(system: System, given: Values) -> Values:
    return {"LIST": [{"NAME": f"{HOST}_{system.sid}_00", "HOST": HOST}]}


@_function("TH_WPINFO", imports="SRVNAME:C40", tables="WPLIST:WPINFO")
def _work_processes(system: System, given: Values) -> Values:
    """Without the right it is empty. The caller's own is busy, and the status is translated."""
    rows = system.rows("_WORKPROCESSES") if system.admin_rights else []
    for row in [row for row in rows if (row["Typ"], row["Status"]) == ("DIA", "Wait")][:1]:
        row.update(Status="Run", User=system.username)
    return {
        "WPLIST": [
            {
                "WP_NO": str(row["No"]),
                "WP_PID": str(row["Pid"]),
                "WP_ELTIME": row["Time"],
                "WP_BNAME": row["User"],
                "WP_REPORT": row["Program"],
                "WP_TYP": row["Typ"].replace("BTC", "BGD"),
                "WP_STATUS": {"Wait": "wartet", "Run": "läuft"}.get(row["Status"], row["Status"]),
                "WP_ISTATUS": 2 if row["Status"] == "Wait" else 4,
                "WP_WAITING": row["Reason"],
            }
            for row in rows
        ]
    }


@_function("ENQUEUE_READ", imports="GCLIENT:C3 GUNAME:C12", exports="SUBRC:I", tables="ENQ:SEQG3")
def _locks(system: System, given: Values) -> Values:
    locks = []
    for row in system.rows("_LOCKS"):
        date, time = system.date_time(row["AT"])
        who = {"GCLIENT": row["client"], "GUNAME": row["user"], "GTCODE": row["tcode"]}
        when = {"GUSR": date + time, "GTDATE": date, "GTTIME": time}
        locks.append({"GNAME": row["name"], "GARG": row["argument"], **who, **when})
    return {"SUBRC": 0, "ENQ": locks if given["GUNAME"] == "*" else []}


def _columns(system: System, table: str, asked: set[str]) -> dict[str, Column]:
    try:
        columns = system.readable(table)
    except Refusal as refusal:
        key = "NOT_AUTHORIZED" if refusal.number == "023" else "TABLE_NOT_AVAILABLE"
        raise Raised(key, "DA 131") from None
    if table == "SNAP":
        raise Raised("TABLE_NOT_AVAILABLE", "DA 131")
    wanted = asked or set(columns)
    if not wanted <= set(columns):
        raise Raised("TABLE_WITHOUT_DATA", "AD 718")
    # As on 7.50, columns come in the table's order, not in the one asked for.
    return {name: column for name, column in columns.items() if name in wanted}


@_function(
    "RFC_READ_TABLE",
    imports="QUERY_TABLE:C30 DELIMITER:C1 NO_DATA:C1 ROWCOUNT:I USE_ET_DATA_4_RETURN:C1",
    tables="OPTIONS:RFC_DB_OPT FIELDS:RFC_DB_FLD DATA:TAB512 ET_DATA:LINES",
)
def _read_table(system: System, given: Values) -> Values:
    table, delimiter = given["QUERY_TABLE"], given["DELIMITER"]
    chosen = _columns(system, table, {row["FIELDNAME"] for row in given["FIELDS"]})
    layout, offset = [], 0
    for name, (kind, width) in chosen.items():
        width += kind in "IP"  # the sign
        layout.append({"FIELDNAME": name, "OFFSET": offset, "LENGTH": width, "TYPE": kind})
        offset += width + len(delimiter)
    if given["NO_DATA"]:
        return {"FIELDS": layout}
    unpadded = given["USE_ET_DATA_4_RETURN"]
    if offset - len(delimiter) > ROW_WIDTH and not unpadded:
        raise Raised("DATA_BUFFER_EXCEEDED")

    found = _rows(system, given, list(chosen))
    rows = [zip(map(abap_text, row), layout, strict=True) for row in found]
    if unpadded:
        lines = [delimiter.join(_for_people(*cell) for cell in row) for row in rows]
        return {"FIELDS": layout, "ET_DATA": [{"LINE": line} for line in lines]}
    lines = [delimiter.join(_padded(*cell) for cell in row) for row in rows]
    return {"FIELDS": layout, "DATA": [{"WA": line} for line in lines if not system.only_et_data]}


def _rows(system: System, given: Values, columns: list[str]) -> Sequence[Sequence[Any]]:
    text = f"SELECT {', '.join(columns)} FROM {given['QUERY_TABLE']}"
    where = "\n".join(row["TEXT"] for row in given["OPTIONS"])
    if where:
        text += f" WHERE {where}"
    try:
        return system.select(text, given["ROWCOUNT"]).rows
    except Refusal:
        raise Raised("OPTION_NOT_VALID") from None


def _padded(text: str, field: Values) -> str:
    width = field["LENGTH"]
    return (text.rjust(width) if field["TYPE"] in "IP" else text.ljust(width))[:width]


def _for_people(text: str, field: Values) -> str:
    if field["TYPE"] == "D":
        return f"{text[6:]}.{text[4:6]}.{text[:4]}"
    return f"{text[:2]}:{text[2:4]}:{text[4:]}" if field["TYPE"] == "T" else text
