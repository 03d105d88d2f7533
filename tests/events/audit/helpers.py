"""Asking the log, by operation and by command."""

import io
from contextlib import redirect_stderr, redirect_stdout
from subprocess import CompletedProcess
from unittest.mock import patch

import pytest

from events.model.times import iso
from heartbeat.faces.cli import main
from heartbeat.operations.dispatch import perform_audit


def audit(rig, name, /, **params):
    """A float is taken for a time."""
    params = {key: iso(v) if isinstance(v, float) else v for key, v in params.items()}
    return perform_audit(rig.workspace, name, params, rig.clock.now())


def command(folder, *words):
    """In this process, which is many times quicker."""
    line = ["heartbeat", "-C", *map(str, (folder, *words))]
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2))
    with (
        patch("sys.argv", line),
        redirect_stdout(out),
        redirect_stderr(err),
        pytest.raises(SystemExit) as end,
    ):
        main()
    return CompletedProcess(
        line, end.value.code, *(s.buffer.getvalue().decode() for s in (out, err))
    )
