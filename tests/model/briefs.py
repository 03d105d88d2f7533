"""What the tests of the model hand to it."""

from actors.ports import Brief
from events.model.errors import Trouble
from events.model.finding import Finding
from events.model.task import Task
from tests.clock import NOW

IGNORE = "Ignore dumps from programs that start with ZTEST"


class Meter:
    def __init__(self):
        self.budget, self.allowed, self.exchanges = 10**9, [], []

    def allow(self, tokens):
        if tokens > self.budget:
            raise Trouble("budget", "Spent.")
        self.allowed.append(tokens)

    def record(self, exchange):
        self.exchanges.append(exchange)


def brief(*instructions, now=NOW, full_sql=True, **fields):
    task = Task(id="t", description="Watch DEV", connection_id="dev100", **fields)
    return Brief(task, instructions or (IGNORE,), now, "Europe/Berlin", full_sql)


def dumps(*programs):
    summary = "TIME_OUT in {} by JSMITH at 2027-03-26 14:58:07 UTC+1"
    return [Finding(name, summary.format(name), "dump(s)", NOW - 113) for name in programs]
