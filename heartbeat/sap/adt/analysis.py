"""The text of one dump. Only the chapters that are named here leave SAP's reply.

The others hold the values of variables and system fields, and the caller's addresses.
"""

import html
import re
from urllib.parse import unquote

from lxml import etree

from heartbeat.sap.dumps import number, position
from heartbeat.sap.port import Analysis

CHAPTERS = {
    "kap0": "shortText",
    "kap1": "whatHappened",
    "kap3": "errorAnalysis",
    "kap4": "howToCorrect",
    "kap7": "whereTerminated",
}
_STACK = "kap11"
_OF_THE_FEED = {"WHATHAPPENED": "kap1", "ERROR": "kap3", "TERMINATION": "kap7"}
_FRAME = re.compile(r" *\d+ +\S.*? +(?P<program>\S+) +(?P<include>\S+) +(?P<line>\d+) *")
_SECTION = re.compile(r'<h4 id="(\w+)">.*?</h4>(.*?)(?=<h4|\Z)', re.DOTALL)
_CODE_LINK = re.compile(r'object_name/([^"#]+)#start=(\d+)')


def from_text(detail: etree._Element, text: str) -> Analysis:
    """The detail says in which line each chapter has its title."""
    lines = text.splitlines()
    listed = [(number(c.get("line", "")), c) for c in detail.iter("{*}chapter")]
    starts = sorted({start for start, _ in listed} | {len(lines) + 1})
    bodies = {}
    for start, chapter in listed:
        name = chapter.get("name", "")
        # If the lines were off, another chapter's text would pass for this one's.
        is_there = 0 < start <= len(lines) and lines[start - 1][1:].startswith(
            chapter.get("title", "|")
        )
        if is_there and (name in CHAPTERS or name == _STACK):
            end = starts[starts.index(start) + 1]
            bodies[name] = _framed(lines[start : end - 1])
    chapters = {CHAPTERS[name]: _prose(bodies[name]) for name in CHAPTERS if name in bodies}
    return Analysis(chapters, _frames(bodies.get(_STACK, [])))


def _framed(lines: list[str]) -> list[str]:
    """Without the frame, up to the gap after it."""
    body = []
    for line in lines:
        if not line.strip():
            break
        if line.startswith("|"):
            body.append(line[1:].removesuffix("|").rstrip())
    return body


def _prose(lines: list[str]) -> str:
    text = ""
    for line in map(str.strip, lines):
        if line and not text.endswith(line):  # SAP repeats the ends of some sentences
            text += f" {line}"
    return text.strip()


def _frames(lines: list[str]) -> tuple[str, ...]:
    """The innermost first. Each takes two lines, of which the second names its routine."""
    frames = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        frame = _FRAME.fullmatch(line)
        if frame:
            routine = "" if _FRAME.fullmatch(following) else following.strip()
            frames.append(position(frame["line"], frame["include"], routine))
    return tuple(frames)


def from_summary(summary: str) -> Analysis:
    """Release 7.50 has no detail. Its feed has the main chapters, as HTML that is not sound."""
    chapters = {
        CHAPTERS[_OF_THE_FEED[name]]: _prose(
            html.unescape(re.sub("<[^>]*>", "\n", body)).split("\n")
        )
        for name, body in _SECTION.findall(summary)
        if name in _OF_THE_FEED
    }
    link = _CODE_LINK.search(summary)
    names = unquote(link[1]).split() if link else []
    return Analysis(chapters, (position(link[2], names[-1]),) if link and names else ())
