"""The morning check as a web page, from the result of `report`."""

from collections.abc import Callable, Mapping
from typing import Any

from events.model.times import show_duration
from heartbeat import VERSION
from heartbeat.reports.incidents import incidents_table
from heartbeat.reports.page import figures, headings, page, table, text

Json = Mapping[str, Any]
When = Callable[[str], str]


def html(report: Json, when: When) -> str:
    happened = report["happened"]
    counts = figures(
        (len(report["open"]), "incident(s) open", True),
        (happened["opened"], "opened since", False),
        (len(happened["resolved"]), "resolved since", False),
        (happened["alerts"], "alert(s)", False),
        (happened["notDelivered"], "alert(s) not delivered", True),
    )
    body = f"""<p class="soft">{when(report["since"])} to {when(report["at"])}</p>
<p>{text(signatures(report, when))}</p>
{counts}
<h2>Systems by checks</h2>{_systems(report["systems"], when)}
<h2>Open</h2>{incidents_table(report["open"], when, "Nothing is open.")}
<h2>Resolved</h2>{incidents_table(happened["resolved"], when, "Nothing was resolved.")}
<h2>When a system was not watched</h2>{_gaps(happened["gaps"])}
<footer><p>Made by Heartbeat {VERSION}. To check that the log is unchanged:</p>
<code>heartbeat verify --head {report["head"]}</code></footer>"""
    return page("Heartbeat morning check", body)


def signatures(report: Json, when: When) -> str:
    def said(signature: Json) -> str:
        note = f': "{signature["note"]}"' if signature["note"] else ""
        return f"by {signature['by']} at {when(signature['at'])}{note}"

    this = f"Signed {said(report['signed'])}." if "signed" in report else "Not signed."
    if report["lastSigned"] is None:
        return f"{this} None was signed before, so it covers a day."
    return f"{this} The last one was signed {said(report['lastSigned'])}."


def results_by_check(systems: list[Json]) -> dict[str, dict[str, str]]:
    """By check, then by system."""
    results: dict[str, dict[str, str]] = {}
    for system in systems:
        for cell in system["checks"]:
            results.setdefault(cell["check"], {})[system["id"]] = cell["result"]
    return results


def _systems(systems: list[Json], when: When) -> str:
    results = results_by_check(systems)
    rows = []
    for system in systems:
        last = when(system["lastSuccessAt"]) if system["lastSuccessAt"] else "never"
        cells = (_cell(of_check.get(system["id"], "")) for of_check in results.values())
        rows.append(
            f'<td class="fit"><b>{text(system["id"].upper())}</b>'
            f"<small>Last checked {last}</small></td>{''.join(cells)}"
        )
    return f'<div class="matrix">{table(headings("System", *results), rows)}</div>'


def _cell(result: str) -> str:
    if result in ("ok", ""):
        return f"<td>{result}</td>"
    return f'<td class="bad"><b>{text(result)}</b></td>'


def _gaps(gaps: list[Json]) -> str:
    if not gaps:
        return "<p>Every check that was due was made.</p>"
    rows = (
        f'<td class="fit">{text(gap["connectionId"].upper())}</td>'
        f'<td class="fit">{gap["state"]}</td>'
        f'<td class="fit">{show_duration(gap["seconds"])}</td>'
        f'<td class="text">{text(gap["cause"])}</td>'
        for gap in gaps
    )
    return table(headings("System", "State", "For", "Last cause"), rows)
