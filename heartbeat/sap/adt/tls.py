"""Whom a connection trusts, and the certificate that it shows."""

import ssl

from events.model.errors import Trouble
from heartbeat.workspace.settings.schema import ConnectionSettings


def context(settings: ConnectionSettings) -> ssl.SSLContext | bool:
    """As aiohttp takes it. A bool picks one of its shared contexts, which saves memory."""
    certificate = settings.auth_method == "cert"
    if not certificate and (settings.allow_self_signed or not settings.custom_ca):
        return not settings.allow_self_signed
    authority = settings.custom_ca
    inline = "-----BEGIN" in (authority or "")
    try:
        tls = ssl.create_default_context(
            cafile=None if inline else authority, cadata=authority if inline else None
        )
    except (OSError, TypeError, ValueError) as error:
        where = "the text of customCA" if inline else authority
        raise Trouble("setup", f"Cannot read a PEM certificate from {where}: {error}") from None
    if authority:
        # The server's own certificate, or an intermediate, will do. And one that was made in
        # STRUST may lack extensions that Python 3.13 insists on.
        tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if settings.allow_self_signed:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if certificate:
        try:
            # Without a password OpenSSL would ask for one on the terminal.
            tls.load_cert_chain(settings.cert_path or "", settings.key_path, password="")
        except OSError as error:
            raise Trouble(
                "setup",
                f"Cannot use the client certificate {settings.cert_path} with the key "
                f"{settings.key_path or 'in it'}: {error}. Both must be PEM, the key unencrypted.",
            ) from None
    return tls
