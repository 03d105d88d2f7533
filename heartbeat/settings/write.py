"""Changing heartbeat.toml for the user, with its comments and layout kept."""

from typing import Any

import tomlkit

from events.errors import Failure
from heartbeat.files import replace
from heartbeat.settings.load import load_settings
from heartbeat.settings.sources import from_toml, read_text
from heartbeat.workspace import Workspace

TEMPLATE = """\
# Heartbeat's settings. A change takes effect as soon as this file is saved.

# every = "5m"                  # how often tasks are checked
# activeHours = "08:00-18:00"   # unset means always
# timezone = "Europe/Berlin"    # unset means the zone of your SAP systems
# model = "gpt-4o-mini"         # only for tasks with instructions; the key is OPENAI_API_KEY
"""


def write_settings(workspace: Workspace, changes: dict[str, Any]) -> None:
    """Set top-level keys (None removes one) and add tables. What would not load is not written."""
    text = read_text(workspace.settings) or TEMPLATE
    from_toml(text)
    document = tomlkit.parse(text)
    for key, value in changes.items():
        if value is None:
            document.pop(key, None)
        elif key in ("connections", "channels"):
            document.setdefault(key, tomlkit.table(is_super_table=True)).update(value)
        elif isinstance(value, dict):
            document[key] = tomlkit.inline_table()
            document[key].update(value)
        else:
            document[key] = value
    text = tomlkit.dumps(document)
    load_settings(workspace, text)
    try:
        replace(workspace.settings, text.encode())
    except OSError as error:
        raise Failure(f"Cannot write {workspace.settings}: {error.strerror}.") from None
