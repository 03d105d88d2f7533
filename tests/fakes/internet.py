"""Hosts with real names, on loopback: a proxy leads every name to one TLS server of ours."""

import asyncio
import socket
import ssl
from contextlib import suppress

import trustme
from aiohttp import web

PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
TRUST_VARIABLES = ("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def on_loopback_only(monkeypatch):
    """No variable of this machine counts, and no other name is ever looked up."""
    for name in (*PROXY_VARIABLES, *map(str.upper, PROXY_VARIABLES), *TRUST_VARIABLES):
        monkeypatch.delenv(name, raising=False)
    look_up = socket.getaddrinfo

    def getaddrinfo(host, *args, **options):
        if host not in ("127.0.0.1", "localhost", b"localhost", None):
            raise socket.gaierror(socket.EAI_NONAME, "Tests stay on loopback")
        return look_up(host, *args, **options)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)


class Authority:
    def __init__(self, folder):
        self._ca = trustme.CA()
        self.file = folder / "company.pem"
        self._ca.cert_pem.write_to_path(self.file)

    def serving(self, *hosts):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        self._ca.issue_cert(*hosts).configure_cert(context)
        return context


class FakeInternet:
    def __init__(self, tls, handle):
        self._tls, self._handle = tls, handle
        self.asked = []  # the first line of each request to the proxy
        self.refusal = None  # a status line

    async def __aenter__(self):
        self._runner = web.ServerRunner(web.Server(self._handle), shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.port = self._runner.addresses[0][1]
        self._server = await asyncio.start_server(self._tunnel, "127.0.0.1", 0)
        self.proxy = f"127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self._server.close()
        await self._runner.cleanup()

    async def _tunnel(self, reader, writer):
        head = await reader.readuntil(b"\r\n\r\n")
        self.asked.append(head.split(b"\r\n")[0].decode())
        if self.refusal or not head.startswith(b"CONNECT"):
            writer.write(
                f"HTTP/1.1 {self.refusal or '502 No'}\r\nContent-Length: 0\r\n\r\n".encode()
            )
            writer.close()
            return
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await asyncio.gather(_pipe(reader, far_writer), _pipe(far_reader, writer))


async def _pipe(reader, writer):
    with suppress(OSError, asyncio.CancelledError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()
