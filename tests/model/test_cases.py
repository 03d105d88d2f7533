import runpy
from pathlib import Path

from heartbeat.workspace.settings.schema import ModelSettings

SCRIPT = Path(__file__).parents[2] / "ops" / "judging" / "run.py"


async def run(fake):
    return await runpy.run_path(str(SCRIPT))["run"](ModelSettings(name="any", url=fake.url))


async def test_a_model_that_always_alerts_is_noisy_but_loses_nothing(fake, capsys):
    assert await run(fake) == 0
    assert "6 noisy" in capsys.readouterr().out


async def test_a_wrong_or_endless_dismissal_counts_as_lost(fake, capsys):
    fake.dismiss("running", "Only alert if a job has been running for over 2 hours")
    assert await run(fake) == 1
    assert "2 lost" in capsys.readouterr().out
