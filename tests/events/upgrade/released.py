"""What release 0.1.0 (e21c7a4) wrote, in `format1`. Those files are never made again.

- `every-event.sql` is a small log with every type of event.
- `stopped.zip` and `killed.zip` are whole workspaces, each with that release's answers about it.
- `schema.json` is the shape of its events.
"""

import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

from tests.clock import at

FOLDER = Path(__file__).with_name("format1")
BEGINS = at("2026-03-03T08:00:00Z")  # in `every-event.sql`


def every_event(folder):
    """Returns the log's path in the workspace `folder`."""
    log = folder / ".heartbeat" / "events.db"
    log.parent.mkdir()
    with closing(sqlite3.connect(log)) as db:
        db.executescript((FOLDER / "every-event.sql").read_text(encoding="utf-8"))
    return log


def workspace(name, folder):
    """Unpacks it into `folder`, and returns the answers."""
    with zipfile.ZipFile(FOLDER / f"{name}.zip") as packed:
        packed.extractall(folder)
        return json.loads(packed.read("answers.json"))


def schema():
    return json.loads((FOLDER / "schema.json").read_bytes())


def tags():
    types = (struct["properties"].get("type", {}) for struct in schema().values())
    return [tag for type in types for tag in type.get("enum", ())]
