"""An OpenAI-compatible server on loopback whose answers a test scripts.

Unscripted, it alerts on every finding, and plans the reads in `plan`:

    fake.dismiss("ZTEST", "Ignore test programs")   # findings whose text holds ZTEST
    fake.plan = [query("SELECT ..."), call("analyze_abap_dumps")]
    fake.script += [say("All clear"), calls(query("...")), error(500), raw("<html>")]
    fake.always = error(503)                        # until it is set to None
"""

import asyncio
import json

from aiohttp import web


def say(content):
    """A reply in text; anything but a string is written as JSON."""
    return {"content": content if isinstance(content, str) else json.dumps(content)}


def call(name, arguments=None, /, **fields):
    return {"name": name, "arguments": json.dumps(fields) if arguments is None else arguments}


def query(sql, **fields):
    return call("execute_data_query", sql=sql, **fields)


def calls(*functions):
    """A reply that calls tools."""
    listed = [{"id": f"c{n}", "type": "function", "function": f} for n, f in enumerate(functions)]
    return {"content": None, "tool_calls": listed}


def raw(body, status=200, headers=None):
    """A whole HTTP reply."""

    async def reply(request):
        if isinstance(body, str):
            return web.Response(text=body, status=status, headers=headers, content_type="text/html")
        return web.json_response(body, status=status, headers=headers)

    return reply


def error(status, message="It went wrong."):
    return raw({"error": {"message": message}}, status)


def tokens(value):
    """One for each three bytes, which is more than real tokenizers count."""
    return len(json.dumps(value, separators=(",", ":"))) // 3


class FakeModel:
    """Use `start` and `stop`, or `async with`."""

    def __init__(self):
        self.models = ["gpt-4o", "gpt-4o-mini"]  # what it lists; None answers 404
        self.script = []  # the next replies; a function gets the aiohttp request
        self.always = None  # the reply once the script is used up
        self.plan = [call("analyze_abap_dumps")]
        self.done = False  # what verdicts say of the task's goal
        self.rules = []  # functions from a finding, as sent, to a verdict's fields or None
        self.requests = []  # the body of each request for a completion
        self.heads = []  # and its path and headers
        self.tokens = 0  # in and out, of all completions
        self.answering = asyncio.Event()  # clear it to make requests hang
        self.answering.set()
        self._asked = asyncio.Condition()

    async def start(self):
        app = web.Application(client_max_size=2**26)
        app.router.add_get("/v1/models", self._list)
        app.router.add_post("/{base:.*}/chat/completions", self._complete)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def stop(self):
        await self._runner.cleanup()

    close = stop
    __aenter__ = start

    async def __aexit__(self, *_):
        await self.stop()

    def dismiss(self, text, instruction, *, under_minutes=None, reason="It is excluded."):
        """Dismiss findings that hold `text`: for good, or up to the age of `under_minutes`."""

        def rule(finding):
            young = not under_minutes or finding.get("age_minutes", 0) <= under_minutes
            if text not in finding["text"] or not young:
                return None
            until = under_minutes and {"time": None, "plus_minutes": under_minutes}
            return {
                "action": "dismiss",
                "instruction": instruction,
                "reason": reason,
                "until": until,
            }

        self.rules.append(rule)

    @property
    def judged(self):
        """For each request to judge, the texts of its findings."""
        asked = (self._findings(body) for body in self.requests)
        return [[finding["text"] for finding in findings] for findings in asked if findings]

    async def wait_for(self, requests):
        async with asyncio.timeout(30), self._asked:
            await self._asked.wait_for(lambda: len(self.requests) >= requests)

    async def _list(self, request):
        if self.models is None:
            raise web.HTTPNotFound
        return web.json_response({"data": [{"id": id} for id in self.models]})

    async def _complete(self, request):
        self.requests.append(body := await request.json())
        self.heads.append((request.path_qs, request.headers.copy()))
        async with self._asked:
            self._asked.notify_all()
        await self.answering.wait()
        reply = self.script.pop(0) if self.script else self.always or self._unscripted(body)
        if callable(reply):
            return await reply(request)
        usage = {"prompt_tokens": tokens(body), "completion_tokens": tokens(reply)}
        self.tokens += sum(usage.values())
        choice = {"index": 0, "message": {"role": "assistant", **reply}, "finish_reason": "stop"}
        return web.json_response({"model": body["model"], "choices": [choice], "usage": usage})

    def _findings(self, body):
        content = body["messages"][-1]["content"]
        return json.loads(content).get("findings") if content.startswith('{"task":') else None

    def _unscripted(self, body):
        if findings := self._findings(body):
            return say({"verdicts": [self._verdict(f) for f in findings], "done": self.done})
        planning = "keep_reads" in json.dumps(body.get("tools"))
        if planning and body["messages"][-1]["role"] == "user":
            return calls(*self.plan)
        return say("OK")

    def _verdict(self, finding):
        fields = next(filter(None, (rule(finding) for rule in self.rules)), {})
        alert = {"reason": "Nothing excludes it.", "action": "alert"}
        return {"n": finding["n"], **alert, "instruction": None, "until": None, **fields}
