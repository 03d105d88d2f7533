"""The detail and the text of a simulated dump, laid out as SAP's are."""

from heartbeat.simulator.documents import escape
from heartbeat.simulator.system import StoredDump

WIDTH = 100
VARIABLE = "DE89370400440532013000"  # stands for what no monitor should pass on


def _chapters(dump: StoredDump) -> list[tuple[str, str, list[str]]]:
    frame = f"{1:5} {'EVENT':12} {dump.program:35} {dump.program:35} {42:5}"
    return [
        ("kap0", "Short Text", [f"    {dump.title}"]),
        ("kap3", "Error analysis", [f"    {line}" for line in analysis(dump)]),
        ("kap9", "Contents of system fields", [f"    SY-MSGV1 {VARIABLE}"]),
        ("kap11", "Active Calls/Events", [frame, "      START-OF-SELECTION"]),
        ("kap10", "Selected Variables", ["LV_IBAN", f"    {VARIABLE}"]),
    ]


def analysis(dump: StoredDump) -> list[str]:
    return [
        "An exception has occurred, and was not caught.",
        "The reason for the exception is:",
        f'The program "{dump.program}" ended with',
        f" {dump.error}.",
    ]


def text_and_detail(dump: StoredDump) -> tuple[str, str]:
    rule = "-" * WIDTH
    lines, listed = [rule, f"Runtime Errors         {dump.error}", rule], []
    for name, title, body in _chapters(dump):
        lines += ["", rule]
        listed.append(f'<dump:chapter name="{name}" title="{title}" line="{len(lines) + 1}"/>')
        lines += [*(f"|{line:{WIDTH - 2}}|" for line in (title, *body)), rule]
    detail = (
        '<dump:dump xmlns:dump="http://www.sap.com/adt/categories/dump"'
        f' error="{escape(dump.error)}"><dump:chapters>{"".join(sorted(listed))}'
        "</dump:chapters></dump:dump>"
    )
    return "\n".join(lines), detail
