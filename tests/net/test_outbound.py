"""Every connection to a channel or the model trusts the same, and follows one proxy rule."""

import ssl

import pytest
from aiohttp import web

from events.model.errors import Trouble
from heartbeat.model import open_model
from heartbeat.net import outbound
from heartbeat.workspace.settings.schema import ModelSettings
from tests.channels.alerts import send
from tests.fakes.internet import TRUST_VARIABLES, Authority, FakeInternet
from tests.model.briefs import Meter

HOST = "service.example.com"


async def answer(request):
    return web.json_response({"choices": [{"message": {"content": "OK"}}]})


@pytest.fixture
async def internet(authority):
    async with FakeInternet(authority.serving(HOST, "127.0.0.1", "localhost"), answer) as internet:
        yield internet


@pytest.fixture(params=["webhook", "alertmanager", "apprise", "model"])
def reach(request):
    """Gives what went wrong, or nothing."""

    async def reach(host):
        if request.param != "model":
            scheme = "jsons" if request.param == "apprise" else "https"
            return (await send(request.param, f"{scheme}://{host}/hook")).detail
        model = open_model(ModelSettings(name="m", url=f"https://{host}/v1"))
        try:
            await model.chat.ask("doctor", [], Meter())
        except Trouble as trouble:
            return str(trouble)
        finally:
            await model.close()
        return ""

    return reach


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
async def test_a_company_authority_counts_under_any_name(
    internet, reach, authority, monkeypatch, variable
):
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "not trusted" in await reach(f"127.0.0.1:{internet.port}")
    monkeypatch.setenv(variable, str(authority.file))
    assert await reach(f"127.0.0.1:{internet.port}") == ""


async def test_the_systems_authorities_count_beside_it(
    internet, reach, authority, monkeypatch, tmp_path
):
    system = ssl.get_default_verify_paths()._replace(openssl_cafile=str(authority.file))
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: system)
    for variable in TRUST_VARIABLES:
        monkeypatch.setenv(variable, str(Authority(tmp_path).file))
    assert await reach(f"127.0.0.1:{internet.port}") == ""


async def test_a_variable_that_names_no_file_is_named(internet, reach, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", "missing.pem")
    assert "SSL_CERT_FILE names no file" in await reach(f"127.0.0.1:{internet.port}")


@pytest.mark.parametrize("form", ["{}", "http://{}/"])
async def test_a_proxy_needs_no_scheme_and_loopback_never_goes_through_it(
    internet, reach, monkeypatch, form
):
    for variable in ("HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(variable, form.format(internet.proxy))
    assert (
        await reach(f"127.0.0.1:{internet.port}") == await reach(f"localhost:{internet.port}") == ""
    )
    assert internet.asked == []
    assert await reach(HOST) == ""
    assert internet.asked[0].startswith(f"CONNECT {HOST}:443")


async def test_a_failure_names_the_proxy_where_that_is_the_cause(
    internet, reach, monkeypatch, free_port
):
    monkeypatch.setenv("HTTPS_PROXY", f"user:SECRET@{internet.proxy}")
    internet.refusal = "407 Proxy Authentication Required"
    assert "The proxy answered HTTP 407" in await reach(HOST)
    monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{free_port}")
    assert "The connection to the proxy failed" in await reach(HOST)
    monkeypatch.setenv("HTTPS_PROXY", "socks5://user:SECRET@127.0.0.1:1080")
    assert (said := await reach(HOST)).startswith("HTTPS_PROXY must be") and "SECRET" not in said


@pytest.mark.parametrize(
    ("url", "exempt", "proxied"),
    [
        ("http://127.0.0.5:11434/v1", "", False),
        ("http://[::1]/", "", False),
        ("http://ollama.localhost/", "", False),
        ("http://10.1.2.3/", "10.0.0.0/8", False),
        ("http://a.example.com/", "other.org, .example.com", False),
        ("http://a.example.com/", "*", False),
        ("http://a.example.com/", "other.org", True),
    ],
)
def test_what_is_exempt_from_the_proxy(authority, monkeypatch, url, exempt, proxied):
    monkeypatch.setenv("http_proxy", "proxy.example.com:8080")
    monkeypatch.setenv("NO_PROXY", exempt)
    assert outbound.proxy_for(url) == ("http://proxy.example.com:8080" if proxied else None)
