"""Changing heartbeat.toml for the user, with its comments and layout kept."""

from functools import partial
from pathlib import Path
from typing import Any

import tomlkit

from events.model.errors import BadInput, Failure
from events.model.values import meant
from heartbeat.workspace.files import replace
from heartbeat.workspace.folder import Workspace
from heartbeat.workspace.settings.load import load_settings
from heartbeat.workspace.settings.sources import from_toml, read_text

TEMPLATE = """\
# Heartbeat's settings. A change takes effect as soon as this file is saved.

# every = "5m"                  # how often tasks are checked
# activeHours = "08:00-18:00"   # unset means always
# timezone = "Europe/Berlin"    # unset means the zone of your SAP systems
# model = "gpt-4o-mini"         # only for tasks with instructions; the key is OPENAI_API_KEY
"""


def write_settings(workspace: Workspace, changes: dict[str, Any]) -> None:
    """Set top-level keys (None removes one) and add tables. What would not load is not written."""
    for _ in range(10):  # an editor may save it meanwhile
        before = read_text(workspace.settings)
        text = _changed(before or TEMPLATE, changes)
        load_settings(workspace, text)
        try:
            with workspace.lock("settings", 30):
                if replace(workspace.settings, text.encode(), partial(_differs, before)):
                    return
        except OSError as error:
            raise Failure(f"Cannot write {workspace.settings}: {error.strerror}.") from None
    raise Failure(f"{workspace.settings} keeps changing, so it was not written.")


def _differs(text: str, path: Path) -> bool:
    try:
        return read_text(path) != text
    except BadInput:
        return True


def _changed(text: str, changes: dict[str, Any]) -> str:
    from_toml(text)
    document = tomlkit.parse(text)
    for name, value in changes.items():
        key = next((typed for typed in document if meant(typed, [name])), name)
        if value is None:
            document.pop(key, None)
        elif name in ("connections", "channels"):
            document.setdefault(key, tomlkit.table(is_super_table=True)).update(value)
        elif isinstance(value, dict):
            document[key] = tomlkit.inline_table()
            document[key].update(value)
        else:
            document[key] = value
    return tomlkit.dumps(document)
