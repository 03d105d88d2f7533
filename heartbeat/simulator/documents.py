"""The XML and HTML that the simulated ADT sends."""

import hashlib
import html
import re
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from heartbeat.simulator.system import Result, StoredDump, abap_text

_XML = '<?xml version="1.0" encoding="utf-8"?>'
GATEWAY_ENTRY = 28_000  # bytes, as a real one has

DISCOVERY = (
    f'{_XML}<app:service xmlns:app="http://www.w3.org/2007/app"><app:workspace>'
    '<app:collection href="/sap/bc/adt/datapreview/freestyle"/></app:workspace></app:service>'
)


def escape(text: str) -> str:
    """XML cannot hold control characters; SAP shows them as #."""
    return html.escape(text if text.isprintable() else re.sub(r"[\0-\10\13-\37]", "#", text))


LOGON_FORM = '<form method="post"><input name="sap-user"><input type="password"></form>'


def page(title: str, message: str = "", form: str = "") -> str:
    text = f'<span id="msgText">{message}</span><br>'
    return (
        '<html><head><meta http-equiv="content-type" content="text/html; charset=windows-1252">'
        f"<title>{title}</title></head><body>{text}{form}</body></html>"
    )


def exception(kind: str, message: str, number: str = "") -> str:
    keys = (
        '<entry key="T100KEY-ID">ADT_DATAPREVIEW_MSG</entry>'
        f'<entry key="T100KEY-NO">{number}</entry>'
    )
    return (
        f'{_XML}<exc:exception xmlns:exc="http://www.sap.com/abapxml/types/communicationframework">'
        f'<namespace id="com.sap.adt"/><type id="{kind}"/>'
        f'<message lang="EN">{escape(message)}</message>'
        f'<localizedMessage lang="EN">{escape(message)}</localizedMessage>'
        f"<properties>{keys if number else ''}</properties></exc:exception>"
    )


def table(result: Result) -> str:
    parts = [
        f'{_XML}<dataPreview:tableData xmlns:dataPreview="http://www.sap.com/adt/dataPreview">'
        f"<dataPreview:totalRows>{result.total}</dataPreview:totalRows>"
    ]
    for index, (name, column) in enumerate(result.columns):
        cells = "".join(
            f"<dataPreview:data>{escape(abap_text(row[index]))}</dataPreview:data>"
            for row in result.rows
        )
        parts.append(
            f'<dataPreview:columns><dataPreview:metadata dataPreview:name="{escape(name)}"'
            f' dataPreview:type="{column.kind}" dataPreview:description="{escape(name)}"'
            ' dataPreview:keyAttribute="false" dataPreview:colType=""'
            ' dataPreview:isKeyFigure="false"/>'
            f"<dataPreview:dataSet>{cells}</dataPreview:dataSet></dataPreview:columns>"
        )
    return "".join(parts) + "</dataPreview:tableData>"


def feed(sid: str, now: float, dumps: list[StoredDump], links: dict[str, str]) -> str:
    return (
        f'{_XML}<atom:feed xmlns:atom="http://www.w3.org/2005/Atom">'
        "<atom:author><atom:name>SAP AG</atom:name></atom:author>"
        f"<atom:contributor><atom:name>{sid}</atom:name></atom:contributor>"
        + "".join(f'<atom:link href="{escape(to)}" rel="{rel}"/>' for rel, to in links.items())
        + "<atom:title>ABAP Short Dump Analysis: Selected ABAP Runtime Errors</atom:title>"
        f"<atom:updated>{_utc(now)}</atom:updated>{''.join(map(_entry, dumps))}</atom:feed>"
    )


def key_of(dump: StoredDump) -> str:
    return f"{dump.date}{dump.time}{dump.host:32}{dump.user:12}{dump.client}{dump.number:>9}"


def _entry(dump: StoredDump) -> str:
    key = quote(key_of(dump))
    summary = (
        f'<a href="object_name/{quote(dump.program)}#start=42">Show Abortion in Code</a>'
        f'<h4 id="ERROR">Error analysis</h4>It ended with<br>{escape(dump.error)}.'
    )
    author = f"<atom:author><atom:name>{escape(dump.user)}</atom:name></atom:author>"
    title = f"<atom:title>{escape(dump.title)}</atom:title>"
    return (
        f"<atom:entry>{author if dump.user else ''}"
        f'<atom:category term="{escape(dump.error)}" label="Laufzeitfehler"/>'
        f'<atom:category term="{escape(dump.program)}" label="Beendetes ABAP-Programm"/>'
        f"<atom:id>/sap/bc/adt/vit/runtime/dumps/{key}</atom:id>"
        f'<atom:link href="/sap/bc/adt/vit/runtime/dumps/{key}" rel="alternate"/>'
        f"<atom:published>{_utc(dump.at)}</atom:published>"
        f'<atom:summary type="html">{escape(summary)}</atom:summary>'
        f"{title if dump.title else ''}</atom:entry>"
    )


def gateway_log(rows: list[dict[str, Any]]) -> str:
    return (
        f'{_XML}<atom:feed xmlns:atom="http://www.w3.org/2005/Atom">'
        f"<atom:title>SAP Gateway Error Log</atom:title>{''.join(map(_error, rows))}</atom:feed>"
    )


def _error(row: dict[str, Any]) -> str:
    id = hashlib.sha256(repr(row).encode()).hexdigest()[:32].upper()
    summary = f"<tr><td>&nbsp;<b>Service Name</b></td><td> {escape(row['service'])} </td></tr><br>"
    return (
        f"<atom:entry><atom:author><atom:name>{escape(row['user'])}</atom:name></atom:author>"
        f"<atom:id>BackendError/{id}/{row['AT']}</atom:id>"
        f'<atom:summary type="html">{escape(summary):{GATEWAY_ENTRY}}</atom:summary>'
        f"<atom:title>Backend Error: {escape(row['text'])}</atom:title>"
        f"<atom:updated>{_utc(row['AT'])}</atom:updated></atom:entry>"
    )


def _utc(at: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"
