"""Mail, with the server's answer for each recipient. Apprise reads the address and makes the text.

Its own sending tells only whether all went well, so a retry would reach everybody again.
"""

import smtplib
import ssl
from collections.abc import Iterable, Iterator
from contextlib import suppress
from email.utils import parseaddr
from typing import Any

import apprise
from apprise.conversion import convert_between
from apprise.plugins.email import NotifyEmail

from events.model.alert import Alert, Attempt, Missed
from events.model.errors import Trouble
from events.model.text import one_line, plain
from heartbeat.channels.markup import inert
from heartbeat.net import outbound
from heartbeat.net.quoting import quoted_reason

_IMPORTANCE = {"high": "high", "medium": "normal", "low": "low"}

Answer = tuple[int, bytes | str]  # an SMTP code, and its text


def require_recipients(service: Any) -> None:
    """Apprise would leave out, in silence, a recipient that it cannot read."""
    if service.invalid_targets or not service.targets:
        raise Trouble("setup", "One of its recipients is no mail address.")


def send(service: Any, alert: Alert, reached: tuple[str, ...], secrets: Iterable[str]) -> Attempt:
    mails = list(_mails(service, alert, reached))
    if not mails:  # those that lacked it have left the address
        return Attempt("delivered")
    wanted = [recipient for recipients, _ in mails for recipient in recipients]
    # A recipient is no secret, and the server's answer is of little use without it.
    named = {word for recipient in wanted for word in recipient.split("@")} | set(wanted)
    secrets = {service.password or "", *(set(secrets) - named)}

    refused: dict[str, Answer] = {}
    got: list[str] = []
    try:
        smtp = _connect(service)
    except OSError as error:
        return Attempt("failed", _explained(error, secrets))
    broken = ""
    try:
        for recipients, text in mails:
            refused |= _submit(smtp, service.from_addr[1], recipients, text)
            got += [recipient for recipient in recipients if recipient not in refused]
    except OSError as error:
        broken = _explained(error, secrets)
    with suppress(OSError):  # what it has taken stays taken
        smtp.quit()
    smtp.close()

    missed = []
    for recipient in wanted:
        if recipient in refused:
            code, _ = refused[recipient]
            detail = (
                f"The mail server answered for {recipient}: {_said(refused[recipient], secrets)}"
            )
            missed.append(Missed(recipient.lower(), detail, lasting=code >= 500))
        elif recipient not in got:
            missed.append(Missed(recipient.lower(), broken))
    return _outcome((*reached, *(recipient.lower() for recipient in got)), missed)


def _outcome(reached: tuple[str, ...], missed: list[Missed]) -> Attempt:
    if not missed:
        return Attempt("delivered")
    detail = one_line(" ".join(dict.fromkeys(miss.detail for miss in missed)), 1000)
    if reached:
        return Attempt("partial", detail, reached=reached, missed=tuple(missed))
    return Attempt("refused" if all(miss.lasting for miss in missed) else "failed", detail)


def _mails(service: Any, alert: Alert, reached: tuple[str, ...]) -> Iterator[tuple[list[str], str]]:
    """Each text with its recipients. One on copy gets one mail, however many others are sent."""
    format = service.resolve_format(apprise.NotifyFormat.TEXT)
    body = convert_between(apprise.NotifyFormat.TEXT, format, plain(alert.body or alert.title))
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
        return dict(smtp.sendmail(sender, recipients, text))
    except smtplib.SMTPRecipientsRefused as error:
        # With 421 it gives up at once, and those that it had accepted get nothing either.
        last = list(error.recipients.values())[-1]
        return {recipient: error.recipients.get(recipient, last) for recipient in recipients}
    except smtplib.SMTPDataError as error:
        return dict.fromkeys(recipients, (error.smtp_code, error.smtp_error))


def _said(answer: Answer, secrets: Iterable[str]) -> str:
    code, text = answer
    reason = text.decode(errors="replace") if isinstance(text, bytes) else text
    return f'"{code} {quoted_reason(reason, secrets)}"'


def _explained(error: OSError, secrets: Iterable[str]) -> str:
    if isinstance(error, smtplib.SMTPResponseException):
        said = _said((error.smtp_code, error.smtp_error), secrets)
        if isinstance(error, smtplib.SMTPAuthenticationError):
            return f"The mail server refused the logon: {said}"
        return f"The mail server answered: {said}"
    if isinstance(error, smtplib.SMTPNotSupportedError):
        return f"The mail server does not offer what the address asks for: {error}"
    return outbound.why_unreachable(error)
