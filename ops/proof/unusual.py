"""False and missed alarms of jobs-unusual beside a fixed two hours. The histories are made up."""

import math
import random
from collections import Counter
from datetime import UTC, datetime

from events.model.finding import Run
from events.model.times import DAY, HOUR, MINUTE, local
from heartbeat.checks.job_history import SPANS, usual

JOBS, DAYS = 300, 180
FIRST_DAY = datetime(2027, 1, 1, 1, tzinfo=UTC).timestamp()
FIXED = 2 * HOUR
STUCK = 0.02  # of the runs


def nights(dice):
    """One nightly job: each run, whether it is stuck, and whether it is at a month's end."""
    typical = math.exp(dice.uniform(math.log(MINUTE), math.log(6 * HOUR)))
    noise = dice.uniform(0.05, 0.35)
    peak = dice.uniform(2, 4) if dice.random() < 0.3 else 1
    for day in range(DAYS):
        started = FIRST_DAY + day * DAY
        is_month_end = local(started + DAY, "UTC").day <= 3  # the last day, and the first two
        seconds = typical * math.exp(dice.gauss(0, noise)) * (peak if is_month_end else 1)
        is_stuck = dice.random() < STUCK
        if is_stuck:
            seconds = max(seconds * dice.uniform(3, 10), seconds + 30 * MINUTE)
        yield Run(started + seconds, started), is_stuck, is_month_end and peak > 1


def alarms(seed, kept, jobs=JOBS):
    """`kept` is for how long SAP keeps finished runs. The first 40 days only make history."""
    dice, counts = random.Random(seed), Counter()
    for _ in range(jobs):
        past = []
        for run, is_stuck, is_peak in nights(dice):
            recent = [each for each in past if run.started - each.ended < min(kept, SPANS[0])]
            past.append(run)
            if len(past) <= 40:
                continue
            kind = "stuck" if is_stuck else "peak" if is_peak else "ordinary"
            known = usual(recent, run.started, "UTC")
            counts[kind] += 1
            counts[kind, "unusual"] += run.ended - run.started >= (known.limit if known else FIXED)
            counts[kind, "fixed"] += run.ended - run.started >= FIXED
    return counts


def rates(counts, rule):
    return {
        "false, ordinary nights": counts["ordinary", rule] / counts["ordinary"],
        "false, month-end peaks": counts["peak", rule] / counts["peak"],
        "missed": 1 - counts["stuck", rule] / counts["stuck"],
    }


if __name__ == "__main__":
    for days in (40, 14):
        counts = sum((alarms(seed, days * DAY) for seed in (1, 2, 3)), Counter())
        runs = ", ".join(f"{counts[kind]:,} {kind}" for kind in ("ordinary", "peak", "stuck"))
        print(f"With {days} days of history. Runs: {runs}")
        for rule in ("unusual", "fixed"):
            figures = "; ".join(f"{name}: {rate:.2%}" for name, rate in rates(counts, rule).items())
            print(f"  {rule}: {figures}")
