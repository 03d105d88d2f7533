"""Mail, with the server's answer for each recipient. Apprise reads the address and makes the text.

Its own sending tells only whether all went well, so a retry would reach everybody again.
"""

import smtplib
import ssl
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import parseaddr
from typing import Any, NamedTuple

import apprise
from apprise.conversion import convert_between
from apprise.plugins.email import NotifyEmail
from apprise.utils.parse import is_email, parse_emails

from events.model.alert import Alert, Attempt, Missed
from events.model.text import one_line, plain
from heartbeat.channels.blocking import Sending
from heartbeat.channels.markup import inert
from heartbeat.net import outbound
from heartbeat.net.quoting import quoted_reason

_IMPORTANCE = {"high": "high", "medium": "normal", "low": "low"}


class Answer(NamedTuple):
    code: int
    text: bytes | str
    is_about_the_message: bool = False


def unreadable(service: Any, url: str) -> list[Missed]:
    """Apprise would leave these out in silence."""
    parts: Any = NotifyEmail.parse_url(url)
    on_copy = parse_emails(parts.get("cc"), parts.get("bcc"))
    typed = [*service.invalid_targets, *(text for text in on_copy if not is_email(text))]
    names = [one_line(text, 100) for text in typed]
    return [Missed(name.lower(), f'"{name}" is no mail address.', lasting=True) for name in names]


class _Post:
    """What has become of one alert, by recipient."""

    def __init__(self, wanted: list[str], reached: tuple[str, ...], secrets: set[str]) -> None:
        self.refused: dict[str, Answer] = {}
        self.got: list[str] = []
        self._wanted = wanted
        self._reached = reached
        self._secrets = secrets

    def outcome(self, unreadable: list[Missed], why_not_the_rest: str) -> Attempt:
        lacking = [recipient for recipient in self._wanted if recipient not in self.got]
        missed = [self._missed(recipient, why_not_the_rest) for recipient in lacking] + unreadable
        if not missed:
            return Attempt("delivered")
        detail = one_line(" ".join(dict.fromkeys(miss.detail for miss in missed)), 1000)
        reached = (*self._reached, *(recipient.lower() for recipient in self.got))
        if reached and not self._needs_a_plainer_form():
            return Attempt("partial", detail, reached=reached, missed=tuple(missed))
        return Attempt("refused" if all(miss.lasting for miss in missed) else "failed", detail)

    def _needs_a_plainer_form(self) -> bool:
        answers = self.refused.values()
        return not self.got and any(a.is_about_the_message and a.code >= 500 for a in answers)

    def _missed(self, recipient: str, otherwise: str) -> Missed:
        answer = self.refused.get(recipient)
        if answer is None:
            return Missed(recipient.lower(), otherwise)
        detail = f"The mail server answered for {recipient}: {_said(answer, self._secrets)}"
        return Missed(recipient.lower(), detail, lasting=answer.code >= 500)


def send(sending: Sending, service: Any, url: str, secrets: Iterable[str]) -> Attempt:
    mails = list(_mails(service, sending.alert, sending.reached))
    wanted = [recipient for recipients, _ in mails for recipient in recipients]
    # A recipient is no secret, and the server's answer is of little use without it.
    named = {word for recipient in wanted for word in recipient.split("@")} | set(wanted)
    secrets = {service.password or "", *(set(secrets) - named)}
    post = _Post(wanted, sending.reached, secrets)
    left_out = unreadable(service, url)
    if not mails:
        return post.outcome(left_out, "")
    try:
        smtp = _connect(service)
    except OSError as error:
        return Attempt("failed", _explained(error, secrets))
    broken = ""
    try:
        for recipients, text in mails:
            post.refused |= _submit(smtp, service.from_addr[1], recipients, text)
            post.got += [recipient for recipient in recipients if recipient not in post.refused]
            if post.got:
                sending.so_far = post.outcome(left_out, "The mail server is slow to answer.")
    except OSError as error:
        broken = _explained(error, secrets)
    with suppress(OSError):  # what it has taken stays taken
        smtp.quit()
    smtp.close()
    return post.outcome(left_out, broken)


def _mails(service: Any, alert: Alert, reached: tuple[str, ...]) -> Iterator[tuple[list[str], str]]:
    """Each text with its recipients. One on copy gets one mail, however many others are sent."""
    format = service.resolve_format(apprise.NotifyFormat.TEXT)
    body = convert_between(apprise.NotifyFormat.TEXT, format, plain(alert.text or alert.title))
    headers = {"Importance": _IMPORTANCE[alert.priority], "Auto-Submitted": "auto-generated"}
    served = set(reached)
    for message in NotifyEmail.prepare_emails(
        subject=inert(one_line(alert.headline)),
        body=body,
        notify_format=format,
        from_addr=service.from_addr,
        to=service.targets,
        cc=service.cc,
        bcc=service.bcc,
        reply_to=service.reply_to,
        smtp_host=service.smtp_host,
        headers=headers | service.headers,
        names=service.names,
        pgp=service.pgp,
        pgp_mode=service.pgp_mode,
        tzinfo=service.tzinfo,
    ):
        addresses = sorted({parseaddr(recipient)[1] for recipient in message.to_addrs})
        recipients = [address for address in addresses if address.lower() not in served]
        served.update(address.lower() for address in recipients)
        if recipients:
            yield recipients, message.body


def _connect(service: Any) -> smtplib.SMTP:
    host, port, timeout = service.smtp_host, service.port, service.socket_connect_timeout
    if service.secure_mode == "ssl":
        smtp: smtplib.SMTP = smtplib.SMTP_SSL(host, port, timeout=timeout, context=_tls(service))
    else:
        smtp = smtplib.SMTP(host, port, timeout=timeout)
    try:
        if service.secure_mode == "starttls":
            smtp.starttls(context=_tls(service))
        if service.user and service.password:
            smtp.login(service.user, service.password)
    except BaseException:
        smtp.close()
        raise
    return smtp


def _tls(service: Any) -> ssl.SSLContext:
    context = outbound.trusted()
    if not service.verify_certificate:  # the address says verify=no
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return context


def _submit(smtp: smtplib.SMTP, sender: str, recipients: list[str], text: str) -> dict[str, Answer]:
    """Those that the server did not take it for."""
    try:
        refused = smtp.sendmail(sender, recipients, text)
    except smtplib.SMTPRecipientsRefused as error:
        # With 421 it gives up at once, and those that it had accepted get nothing either.
        last = list(error.recipients.values())[-1]
        refused = {recipient: error.recipients.get(recipient, last) for recipient in recipients}
    except smtplib.SMTPResponseException as error:
        is_too_big = error.smtp_code == 552  # which it may say before it has seen the text
        if not (is_too_big or isinstance(error, smtplib.SMTPDataError)):
            raise
        return dict.fromkeys(recipients, Answer(error.smtp_code, error.smtp_error, True))
    return {recipient: Answer(*answer) for recipient, answer in refused.items()}


def _said(answer: Answer, secrets: Iterable[str]) -> str:
    code, text, _ = answer
    reason = text.decode(errors="replace") if isinstance(text, bytes) else text
    return f'"{code} {quoted_reason(reason, secrets)}"'


def _explained(error: OSError, secrets: Iterable[str]) -> str:
    if isinstance(error, smtplib.SMTPResponseException):
        said = _said(Answer(error.smtp_code, error.smtp_error), secrets)
        if isinstance(error, smtplib.SMTPAuthenticationError):
            return f"The mail server refused the logon: {said}"
        return f"The mail server answered: {said}"
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return f"The mail server does not offer what the address asks for: {error}"
    return outbound.why_unreachable(error)
