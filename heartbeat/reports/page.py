"""What the web pages share. Each is one file that has no script, and fetches nothing."""

from collections.abc import Iterable
from html import escape
from importlib.resources import files

from events.model.text import counted, plain


def page(title: str, body: str) -> str:
    style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title><style>{style}</style></head><body>
<h1>{title}</h1>
{body}
</body></html>
"""


def text(value: object) -> str:
    return escape(plain(str(value)))


def headings(*names: str) -> str:
    return "".join(f"<th>{text(name)}</th>" for name in names)


def table(head: str, rows: Iterable[str]) -> str:
    body = "\n".join(f"<tr>{row}</tr>" for row in rows)
    return f'<div class="wide"><table><thead><tr>{head}</tr></thead>\n{body}\n</table></div>'


def figures(*boxes: tuple[int, str, bool]) -> str:
    """Each is a count, its noun, and whether more than none is bad."""
    each = (
        f'<div><b class="{"bad" if bad and count else ""}">{count:,}</b>'
        f"{counted(count, label).partition(' ')[2]}</div>"
        for count, label, bad in boxes
    )
    return f'<div class="figures">{"".join(each)}</div>'
