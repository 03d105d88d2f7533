"""The options of a request that servers differ on. One that is rejected by name is adjusted."""

import re
from typing import Any

MAX_OUTPUT = 4096  # tokens; a reasoning model's thoughts count too

_NEW_CAP, _OLD_CAP = "max_completion_tokens", "max_tokens"
_DISPENSABLE = ("temperature", "response_format", "reasoning_effort")


class Options:
    def __init__(self, *, is_openai: bool) -> None:
        # Other servers know one of the two, and many pass over the other in silence.
        self._caps = [_NEW_CAP] if is_openai else [_NEW_CAP, _OLD_CAP]
        self._spare_caps = [_OLD_CAP] if is_openai else []
        self._left_out: set[str] = set()
        self._tools_forbid_reasoning = False

    def added_to(self, request: dict[str, Any]) -> dict[str, Any]:
        request = request | {"temperature": 0} | dict.fromkeys(self._caps, MAX_OUTPUT)
        if self._tools_forbid_reasoning and "tools" in request:
            request["reasoning_effort"] = "none"
        return {key: value for key, value in request.items() if key not in self._left_out}

    def learn(self, request: dict[str, Any], complaint: str) -> None:
        complaint = complaint.replace("json_schema", "response_format")
        if "tools" in request and "reasoning" in complaint and "reasoning_effort" not in request:
            self._tools_forbid_reasoning = True
        self._left_out.update(key for key in _DISPENSABLE if key in request and key in complaint)
        # The first that is named is at fault: "max_tokens is unsupported. Use max_completion…"
        named = [cap for cap in re.findall(f"{_NEW_CAP}|{_OLD_CAP}", complaint) if cap in request]
        if named and all(cap in request for cap in self._caps) and named[0] in self._caps:
            self._drop_cap(named[0])

    def _drop_cap(self, cap: str) -> None:
        self._caps.remove(cap)
        if self._caps:  # it may only have minded getting both
            self._spare_caps = [cap]
        else:
            self._caps, self._spare_caps = self._spare_caps, []
