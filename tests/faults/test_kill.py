import json
import subprocess
import sys
from pathlib import Path

PROOF = Path(__file__).parents[2] / "ops/proof/kill.py"


def test_kills_at_random_moments_lose_nothing_and_repeat_nothing():
    ran = subprocess.run([sys.executable, PROOF, "--kills", "3"], capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    figures = json.loads(ran.stdout)
    assert figures["findings"] and figures["alerts"]
