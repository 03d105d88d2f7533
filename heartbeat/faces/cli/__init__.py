"""The command line. A command imports what is heavy only when it runs."""

import os
import sys
from pathlib import Path
from typing import Any

from events.model.errors import BadInput, Failure, Trouble
from events.model.text import plain
from heartbeat.faces.cli import ask, audit, control, declared, doctor, incidents, look, setup, tasks
from heartbeat.faces.cli.commands import app
from heartbeat.workspace.folder import Workspace

# Importing a module registers its commands.
__all__ = [
    "ask",
    "audit",
    "control",
    "declared",
    "doctor",
    "incidents",
    "look",
    "main",
    "setup",
    "tasks",
]


def _dispatch() -> None:
    # To parse a line, typer loads pydantic: megabytes that the service would hold for good.
    match sys.argv[1:]:
        case ["run"]:
            control.serve_in(Workspace(Path()))
        case ["-C", folder, "run"]:
            control.serve_in(Workspace(Path(folder)))
        case _:
            app(prog_name="heartbeat")


def main() -> None:
    stream: Any
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # a Windows code page has no heart
    try:
        _dispatch()
    except (BadInput, Failure, Trouble) as error:
        print(plain(str(error)), file=sys.stderr)
        sys.exit(2 if isinstance(error, BadInput) else 1)
    except BrokenPipeError:
        os._exit(0)
    except OSError as error:
        print(f"{error.filename or 'Error'}: {error.strerror or error}.", file=sys.stderr)
        sys.exit(1)
