"""aiosmtpd on loopback, which insists on TLS and a logon."""

import asyncio
import email
import email.policy

from aiosmtpd.smtp import SMTP, AuthResult

PASSWORD = "SECRET-sesame"


class MailServer:
    def __init__(self, tls, mode="starttls"):
        self._tls, self._mode = tls, mode
        self.answers = {}  # to RCPT, by recipient
        self.data_answer = None
        self.on_data = None  # a coroutine function of the envelope, which may give the answer
        self.mails = []  # each recipient with its message

    def address(self, to, password=PASSWORD):
        return (
            f"mailtos://monitor:{password}@example.com:{self._port}?smtp=127.0.0.1"
            f"&mode={self._mode}&from=heartbeat@example.com&to={to}"
        )

    def subjects(self, recipient):
        return [mail["Subject"] for to, mail in self.mails if to == recipient]

    async def __aenter__(self):
        starttls = self._mode == "starttls"

        def session():
            return SMTP(
                self,
                hostname="test",
                tls_context=self._tls if starttls else None,
                require_starttls=starttls,
                auth_required=starttls,
                auth_require_tls=starttls,
                authenticator=self._log_on,
            )

        loop = asyncio.get_running_loop()
        tls = None if starttls else self._tls
        self._server = await loop.create_server(session, "127.0.0.1", 0, ssl=tls)
        self._port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()

    def _log_on(self, server, session, envelope, mechanism, data):
        return AuthResult(success=data == (b"monitor", PASSWORD.encode()), handled=False)

    async def handle_RCPT(self, server, session, envelope, address, options):
        assert session.authenticated
        if address in self.answers:
            return self.answers[address]
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if self.on_data and (answer := await self.on_data(envelope)):
            return answer
        if self.data_answer:
            return self.data_answer
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        self.mails += [(recipient, mail) for recipient in envelope.rcpt_tos]
        return "250 OK"
