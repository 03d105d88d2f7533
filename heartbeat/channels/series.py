"""One alert that takes many requests. An attempt goes on from where the last one ended."""

from collections.abc import Sequence
from typing import NamedTuple

from events.model.alert import Attempt
from heartbeat.channels.http import Confirms, Post

REMEMBERED = 100  # alerts that are partly sent


class Request(NamedTuple):
    url: str
    body: bytes


class Series:
    def __init__(self) -> None:
        self._taken: dict[str, set[int]] = {}  # by alert: the places of its requests

    async def send(
        self, post: Post, alert: str, requests: Sequence[Request], confirms: Confirms
    ) -> Attempt:
        taken = self._taken.setdefault(f"{alert} {len(requests)}", set())
        if len(self._taken) > REMEMBERED:
            del self._taken[next(iter(self._taken))]
        result = Attempt("delivered")
        for place, request in enumerate(requests):
            if place in taken:
                continue
            attempt = await post(request.url, request.body, confirms)
            if attempt.outcome == "failed":
                return attempt
            if attempt.outcome == "refused":  # which must not hold up the rest
                result = attempt
            else:
                taken.add(place)
        if result.outcome == "delivered":
            self._taken.pop(f"{alert} {len(requests)}", None)
        return result
