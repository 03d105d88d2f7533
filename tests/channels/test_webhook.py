import hashlib
import hmac
import logging
import ssl
import subprocess
import sys

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from events.model.alert import alert_json
from heartbeat.workspace.settings.schema import Secret
from tests.channels.alerts import alert, channel, send
from tests.clock import NOW, FakeClock
from tests.fakes.webhook import FakeWebhook


async def test_a_webhook_gets_the_alert_as_json_under_its_id(hook):
    assert (await send("webhook", hook.url)).outcome == "delivered"
    assert hook.received == [alert_json(alert())]
    headers = hook.attempts[0].headers
    assert (headers["Idempotency-Key"], headers["Content-Type"]) == ("a1", "application/json")
    assert "X-Heartbeat-Signature" not in headers


async def test_a_signature_covers_the_body_and_the_time_of_the_attempt(hook):
    await send("webhook", hook.url, clock=FakeClock(NOW + 600), signing_key=Secret("sesame"))
    [posted] = hook.attempts
    timestamp = posted.headers["X-Heartbeat-Timestamp"]
    digest = hmac.new(b"sesame", timestamp.encode() + b"." + posted.raw, hashlib.sha256)
    assert int(timestamp) == NOW + 600
    assert posted.headers["X-Heartbeat-Signature"] == f"sha256={digest.hexdigest()}"


async def test_nothing_goes_out_unsigned_when_the_key_is_missing(hook):
    attempt = await send("webhook", hook.url, signing_key=Secret(env="NO_SUCH_KEY"))
    assert (attempt.outcome, hook.attempts) == ("failed", [])
    assert "NO_SUCH_KEY" in attempt.detail


@pytest.mark.parametrize("type", ["webhook", "alertmanager"])
async def test_a_refusal_of_the_message_is_told_from_an_outage(hook, type):
    for outcome, statuses in {
        "delivered": (200, 202, 204),
        "refused": (400, 413, 422),
        "failed": (401, 403, 404, 408, 410, 429, 500, 503),
    }.items():
        for hook.status in statuses:
            assert (await send(type, hook.url)).outcome == outcome


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        ("120", 120),
        ("Fri, 26 Mar 2027 14:05:00 GMT", 300),
        ("Fri, 26 Mar 2027 13:00:00 GMT", 0),
        *((junk, 0) for junk in ("soon", "-5", "nan", "inf", "")),
    ],
)
async def test_retry_after_is_passed_on(hook, header, seconds):
    hook.status, hook.headers = 429, {"Retry-After": header}
    assert (await send("webhook", hook.url)).retry_after == seconds


async def test_a_redirect_is_not_followed(hook):
    async with FakeWebhook() as elsewhere:
        hook.status, hook.headers = 307, {"Location": elsewhere.url}
        attempt = await send("webhook", hook.url)
    assert (attempt.outcome, elsewhere.attempts) == ("failed", [])
    assert "Redirects" in attempt.detail


async def test_a_receiver_that_hangs_fails_the_attempt(hook):
    hook.answering.clear()
    assert "No answer" in (await send("webhook", hook.url, timeout=0.05)).detail


async def test_an_untrusted_certificate_fails_the_attempt():
    async def accept(request):
        return web.Response()

    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("127.0.0.1").configure_cert(context)
    server = RawTestServer(accept, host="127.0.0.1")
    await server.start_server(ssl=context)
    attempt = await send("webhook", str(server.make_url("/")))
    await server.close()
    assert attempt.outcome == "failed"
    assert "certificate" in attempt.detail


async def test_an_address_in_a_file_is_read_for_each_attempt(hook, tmp_path):
    file = tmp_path / "address"
    webhook = channel("webhook", Secret(file=file))
    assert (await webhook.send(alert())).outcome == "failed"
    file.write_text(hook.url + "\n")
    assert (await webhook.send(alert())).outcome == "delivered"
    await webhook.close()


@pytest.mark.parametrize("type", ["webhook", "alertmanager", "apprise"])
async def test_no_failure_tells_the_address(hook, free_port, type, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    hook.status = 500
    scheme = "json" if type == "apprise" else "http"
    for url in (
        hook.url.replace("http://", f"{scheme}://user:MARKER@") + "/MARKER?key=MARKER",
        f"{scheme}://127.0.0.1:{free_port}/MARKER",
        f"{scheme}://[MARKER",
        "nonsense://127.0.0.1/MARKER",
        "MARKER",
    ):
        attempt = await send(type, url)
        assert attempt.outcome == "failed"
        told = attempt.detail + caplog.text + "".join(capfd.readouterr())
        assert "MARKER" not in told
        assert "127.0.0.1" not in told


def test_opening_channels_imports_no_heavy_library():
    code = (
        "import sys; from tests.channels.alerts import channel;"
        "from heartbeat.channels import console, desktop; desktop.has_desktop();"
        "[channel(type, 'x') for type in ('webhook', 'apprise', 'alertmanager')];"
        "assert not {'aiohttp', 'apprise'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
