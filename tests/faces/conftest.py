import asyncio
import sys

import pytest

from heartbeat.faces.cli import main
from heartbeat.faces.serve import serving
from heartbeat.service.clock import SystemClock
from tests.fakes.model import FakeModel
from tests.processes import Ran


@pytest.fixture
async def rig(rig):
    """Commands run on the real clock, so the systems do too."""
    rig.clock = rig.sap.clock = SystemClock()
    return rig


@pytest.fixture
def heartbeat(rig, capsys, monkeypatch):
    """The command, in a thread: this loop serves the systems that it talks to."""

    def run():
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code

    async def heartbeat(*args, folder=rig.workspace.root):
        monkeypatch.setattr(sys, "argv", ["heartbeat", "-C", str(folder), *args])
        return Ran(await asyncio.to_thread(run), *capsys.readouterr())

    return heartbeat


@pytest.fixture
async def running(rig):
    async with serving(rig.workspace, rig.clock, rig.console) as service:
        yield service


@pytest.fixture
async def model(rig):
    async with FakeModel() as model:
        model.settings = f'model = "gpt-4o-mini"\nmodelUrl = "{model.url}"'
        rig.configure(model.settings)
        yield model
