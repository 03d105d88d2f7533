"""What a receiver's HTTP reply means under rule 9."""

from collections.abc import Iterable

from msgspec import Struct

from events.model.alert import Attempt
from heartbeat.net.quoting import quoted_reason, reason_in

ABOUT_THE_MESSAGE = (400, 413, 422)


class Reply(Struct, frozen=True):
    status: int
    body: bytes
    retry_after: float = 0

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_a_web_page(self) -> bool:
        """As from a proxy's sign-on or a firewall, and not from the receiver."""
        return self.body.lstrip().lower().startswith((b"<!doctype html", b"<html"))


def not_taken(reply: Reply, secrets: Iterable[str]) -> Attempt:
    status = reply.status
    if 300 <= status < 400:  # its body names the new address
        message = f"The receiver answered HTTP {status}. Redirects are not followed"
        return Attempt("failed", f"{message}: set the final address.")
    reason = quoted_reason(reason_in(reply.body), secrets)
    said = f': "{reason}"' if reason else "."
    # A firewall forbids a message for what it says, such as a line of SQL.
    if status in ABOUT_THE_MESSAGE or (status == 403 and reply.is_a_web_page):
        return Attempt("refused", f"The receiver refused the message with HTTP {status}{said}")
    if reply.is_success:
        return Attempt("failed", f"The receiver answered HTTP {status}, but did not confirm{said}")
    return Attempt("failed", f"The receiver answered HTTP {status}{said}", reply.retry_after)


def no_answer(seconds: float) -> Attempt:
    return Attempt("failed", f"No answer within {seconds:g} s.", in_doubt=True)
