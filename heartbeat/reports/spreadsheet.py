"""Alerts as CSV, in which no cell is taken for a formula."""

import csv
from collections.abc import Iterable, Mapping
from typing import Any, TextIO

from events.model.text import plain

COLUMNS = ("raisedAt", "id", "kind", "priority", "connectionId", "taskId", "title", "count", "body")
LONGEST_CELL = 32_000  # Excel spills a longer one into the next row


def _cell(value: object) -> str:
    text = plain("" if value is None else str(value))[:LONGEST_CELL]
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def write_csv(alerts: Iterable[Mapping[str, Any]], file: TextIO) -> None:
    writer = csv.writer(file, quoting=csv.QUOTE_ALL)
    writer.writerow([*COLUMNS, "deliveries"])
    for alert in alerts:
        deliveries = "; ".join(
            f"{d['channel']}: {d['outcome']}"
            + (
                f" at {d['attempts'][-1]['at']}, attempt {len(d['attempts'])}"
                if d["attempts"]
                else ""
            )
            for d in alert["deliveries"]
        )
        writer.writerow(map(_cell, [*(alert[column] for column in COLUMNS), deliveries]))
