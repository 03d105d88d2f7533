"""When a server's certificate ends, from the TLS handshake alone. Nothing is sent."""

import asyncio
import ssl
from urllib.parse import urlsplit

from events.model.errors import Trouble
from events.model.text import one_line
from heartbeat.sap import cost
from heartbeat.sap.port import Certificate
from heartbeat.workspace.settings.schema import ConnectionSettings


async def certificate_of(settings: ConnectionSettings) -> Certificate:
    from cryptography import x509

    url = urlsplit(settings.url or "")
    # One that is no longer trusted is just what this is to find.
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    try:
        async with asyncio.timeout(settings.timeout):
            _, writer = await asyncio.open_connection(url.hostname, url.port or 443, ssl=tls)
        shown = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        writer.transport.abort()
        ends = x509.load_der_x509_certificate(shown).not_valid_after_utc
    except (OSError, ValueError) as error:
        cause = one_line(str(error), 200) or "no answer"
        raise Trouble("unreachable", f"No certificate came from {url.netloc}: {cause}.") from None
    cost.note(requests=1, bytes=len(shown))
    return Certificate(url.netloc, ends.timestamp())
