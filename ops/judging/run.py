"""Shows how a model judges the cases beside this file. Exits with 1 if it loses a finding.

python ops/judging/run.py gpt-4o-mini
python ops/judging/run.py llama3.2 --url http://127.0.0.1:11434/v1
"""

import argparse
import asyncio
import sys
import tomllib
from collections import Counter
from datetime import datetime
from pathlib import Path
from typing import Any

from actors.ports import Brief, Model
from events.model.errors import Trouble
from events.model.finding import Exchange, Finding, Verdict
from events.model.task import Task
from events.model.times import MINUTE
from heartbeat.model import open_model
from heartbeat.workspace.settings.schema import ModelSettings, Secret

NOW = datetime.fromisoformat("2027-03-26T14:00:00Z").timestamp()
OUTCOMES = {
    "right": "judged as labelled",
    "noisy": "alerted, though an instruction excludes them",
    "unjudged": 'sent as "instructions not applied"',
    "lost": "dismissed wrongly, or for too long",
}


class Tally:
    """A meter without a budget."""

    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []

    def allow(self, tokens: int) -> None:
        pass

    def record(self, exchange: Exchange) -> None:
        self.exchanges.append(exchange)


def outcome(row: dict[str, Any], verdict: Verdict) -> str:
    if row["text"] in verdict.kept:
        return "right" if row["expect"] == "alert" else "noisy"
    dismissal = next((d for d in verdict.dismissed if d.finding == row["text"]), None)
    if dismissal is None:
        return "unjudged"
    if row["expect"] == "wait":
        in_time = dismissal.again_at and dismissal.again_at <= NOW + row["within"] * MINUTE
        return "right" if in_time else "lost"
    return "right" if row["expect"] == "dismiss" else "lost"


async def try_case(model: Model, case: dict[str, Any], tally: Tally) -> list[str]:
    task, rows = Task(id="case", description=case["task"]), case["findings"]
    brief = Brief(task, tuple(case["instructions"]), NOW, "Europe/Berlin")
    starts = [NOW - row["age"] * MINUTE if "age" in row else None for row in rows]
    findings = [
        Finding(row["text"], row["text"], "row(s)", since=start)
        for row, start in zip(rows, starts, strict=True)
    ]
    print(task.description, flush=True)
    try:
        verdict = await model.judge(brief, findings, tally)
    except Trouble as trouble:
        print(f"  {trouble}")
        verdict = Verdict()
    outcomes = [outcome(row, verdict) for row in rows]
    for row, result in zip(rows, outcomes, strict=True):
        print(f"  {result:9}{row['text']}")
    return outcomes


async def run(settings: ModelSettings) -> int:
    cases = tomllib.loads(Path(__file__).with_name("cases.toml").read_text("utf-8"))["case"]
    model, tally, totals = open_model(settings), Tally(), Counter[str]()
    try:
        for case in cases:
            totals.update(await try_case(model, case, tally))
    finally:
        await model.close()
    print(f"\nOf {totals.total()} findings:")
    for name, meaning in OUTCOMES.items():
        print(f"{totals[name]:4} {name}: {meaning}")
    answered = [exchange for exchange in tally.exchanges if not exchange.error]
    print(
        f"{len(answered)} of {len(tally.exchanges)} requests were answered, for"
        f" {sum(exchange.input_tokens for exchange in answered):,} tokens in and"
        f" {sum(exchange.output_tokens for exchange in answered):,} out."
    )
    return int(totals["lost"] > 0 or not answered)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", help="a model id, a display name or an Azure deployment")
    parser.add_argument("--url", help="as modelUrl")
    parser.add_argument("--api-version", help="as modelApiVersion")
    parser.add_argument("--key-env", default="OPENAI_API_KEY", help="as modelKeyEnv")
    parser.add_argument("--timeout", type=float, default=60, help="seconds for each case")
    given = parser.parse_args()
    chosen = ModelSettings(
        name=given.model,
        url=given.url,
        api_version=given.api_version,
        key=Secret(env=given.key_env),
        timeout=given.timeout,
    )
    sys.exit(asyncio.run(run(chosen)))
