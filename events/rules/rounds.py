"""In which order a channel is sent what it is owed, and how long it rests when that goes wrong."""

from collections import deque

from events.model.alert import RANKS, Attempt
from events.model.policy import CONSOLE
from events.model.state import Delivery
from events.model.times import MINUTE

LONGEST_BACKOFF = 60.0
LONGEST_BACKOFF_FOR_RECIPIENTS = 15 * MINUTE  # mail servers block who keeps trying a bad address
LONGEST_RETRY_AFTER = 60 * MINUTE
SUSPECT_AFTER = 3  # attempts at one alert, after which it may itself be to blame
PLAINER_AFTER = 30.0  # seconds of refusals, where no other alert shows that the channel works

Pending = dict[str, Delivery]


def in_order(channel: str, pending: Pending) -> list[str]:
    """The highest priority first, then the oldest. Alerts about one thing keep their order."""
    if channel == CONSOLE:
        return list(pending)
    ranks: dict[str, int] = {}
    of_subject: dict[str, int] = {}
    for id, delivery in reversed(pending.items()):
        alert = delivery.alert
        rank = RANKS[alert.priority]
        ranks[id] = of_subject[alert.subject] = min(rank, of_subject.get(alert.subject, rank))
    return sorted(pending, key=ranks.__getitem__)


class Round:
    """One pass over what a channel is owed.

    An outage ends it. A message that is refused, or that misses a recipient, holds up no other:
    it is set aside, and of those set aside for the same cause, a round tries until one fails.
    """

    def __init__(self, channel: str) -> None:
        self._channel = channel
        self._queue: deque[str] = deque()
        self._known: set[str] = set()  # that the queue was made from
        self._tried: set[str] = set()
        self._stuck: set[tuple[str, ...]] = set()  # missing recipients; () stands for refusals
        self._refused: list[str] = []  # in full, with no plainer form tried
        self._takes_others = False
        self._suspects = 0
        self._probe = False  # try one other alert, to see whether the last was to blame
        self._over = False
        self._outage = False
        self._retry_after = 0.0

    @property
    def is_down(self) -> bool:
        """Whether even a new alert must wait for the backoff."""
        return self._outage or self.was_asked_to_wait

    @property
    def was_asked_to_wait(self) -> bool:
        return self._retry_after > 0

    def has_news(self, pending: Pending) -> bool:
        return next(reversed(pending)) not in self._known

    def next(self, pending: Pending) -> Delivery | None:
        if self._over:
            return None
        if self.has_news(pending):
            self._known = set(pending)
            order = in_order(self._channel, pending)
            self._queue = deque(id for id in order if id not in self._tried)
        if self._probe:
            self._probe = False
            rest = [pending[id] for id in self._queue if id in pending and id not in self._tried]
            return min(rest, key=lambda delivery: delivery.attempts, default=None)
        while self._queue:
            id = self._queue.popleft()
            delivery = pending.get(id)
            if delivery is None or id in self._tried:
                continue
            if delivery.is_set_aside and delivery.missing in self._stuck:
                continue
            return delivery
        return None

    def may_go_plainer(self, delivery: Delivery, now: float) -> bool:
        """Not while a channel refuses everything: once mended, it should get the full text."""
        if self._takes_others:
            return delivery.refusals > 0
        return delivery.refusals >= SUSPECT_AFTER and now - delivery.alert.at >= PLAINER_AFTER

    def note(self, before: Delivery, attempt: Attempt, went_plainer: bool) -> None:
        """`before` is the delivery as it was before this attempt."""
        self._tried.add(before.alert.id)
        if attempt.outcome == "failed":
            self._failed(before)
        elif attempt.outcome == "refused":
            self._was_refused(before, went_plainer)
        elif attempt.missed and before.missing == tuple(m.recipient for m in attempt.missed):
            self._stuck.add(before.missing)
        else:
            self._takes_others = True
        if attempt.retry_after:
            self._over = True
            self._retry_after = attempt.retry_after
        if self._takes_others and self._refused:
            self._try_the_refused_again()

    def backoff(self, pending: Pending, rounds: int) -> float:
        """The rest after so many rounds in a row that left something owed."""
        longest = LONGEST_BACKOFF
        if not self._outage and all(delivery.missing for delivery in pending.values()):
            longest = LONGEST_BACKOFF_FOR_RECIPIENTS
        own: float = min(2 ** min(rounds - 1, 10), longest)
        return max(own, min(self._retry_after, LONGEST_RETRY_AFTER))

    def _failed(self, before: Delivery) -> None:
        self._outage = True
        self._suspect(before)
        self._over = not self._probe

    def _was_refused(self, before: Delivery, went_plainer: bool) -> None:
        if went_plainer:
            self._takes_others = False
        else:
            self._refused.append(before.alert.id)
        if before.is_set_aside:
            self._stuck.add(before.missing)
            self._suspect(before)

    def _suspect(self, before: Delivery) -> None:
        self._suspects += 1
        self._probe = self._suspects == 1 and before.attempts + 1 >= SUSPECT_AFTER

    def _try_the_refused_again(self) -> None:
        self._tried.difference_update(self._refused)
        self._refused = []
        self._stuck.discard(())
        self._known = set()
        self._probe = False
