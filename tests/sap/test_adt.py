"""What is particular to ADT: sessions, replies that hold no data, the feed and TLS."""

import asyncio
import ssl

import pytest
import trustme
from aiohttp import web

from events.model.times import DAY, HOUR
from heartbeat.sap.adt.session import MAX_REPLY_BYTES
from heartbeat.sap.sql import parse
from heartbeat.simulator import documents
from heartbeat.workspace.settings.schema import Secret
from tests.sap.helpers import REQUESTS, fault_of, many, rows, until

FEED = '<feed xmlns="http://www.w3.org/2005/Atom">{}</feed>'


@pytest.fixture
def transport():
    return "adt"


def on(path, **response):
    return lambda request: request.path.endswith(path) and web.Response(**response)


async def test_only_the_logon_carries_the_password(client, in_front):
    seen = []
    sap = client(url=await in_front(seen.append), language="DE")
    assert await many(sap) == {"ok"}
    assert ["Authorization" in request.headers for request in seen] == [True] + [False] * 20
    assert {(r.query["sap-client"], r.query["sap-language"]) for r in seen} == {("100", "DE")}


async def test_a_system_that_gives_no_cookie_works_and_refuses_only_once(sim, sap):
    sim.adt.cookies = False
    assert await many(sap) == {"ok"}
    sim.password = "changed"
    assert await many(sap) == {"logon-refused"} and sim.refused_logons == 1


async def test_a_proxy_that_always_wants_the_password_gets_it(sim, client, in_front):
    url = await in_front(lambda r: "Authorization" not in r.headers and web.Response(status=401))
    sap = client(url=url)
    assert await many(sap, 40) == {"ok"} and sim.logons == 3
    sim.password = "changed"
    assert await many(sap) == {"logon-refused"} and sim.refused_logons == 1


async def test_a_token_that_is_never_accepted_is_renewed_only_once(sim, client, in_front):
    url = await in_front(on("freestyle", status=403, headers={"x-csrf-token": "Required"}))
    assert (await fault_of(client(url=url).select(REQUESTS, 1))).kind == "forbidden"
    assert sim.logons == 2


async def test_a_socket_closed_under_a_query_is_no_error(client, in_front):
    dropped = []

    def drop_once(request):
        if request.method == "POST" and not dropped:
            dropped.append(request.transport.close())
            return web.Response()
        return None

    assert (await client(url=await in_front(drop_once)).select(REQUESTS, 1)).rows == []
    assert dropped


async def test_closing_logs_off(sim, sap):
    await sap.ping()
    assert len(sim.adt.sessions) == 1
    await sap.close()
    assert not sim.adt.sessions


async def test_many_queries_cause_no_dump(clock, sap):
    assert await many(sap, 100) == {"ok"}
    assert (await sap.dumps(clock.now() - 60, 10)).dumps == []


async def test_no_more_requests_are_sent_at_once_than_allowed(sim, client):
    sap = client(max_concurrent=2)
    await sap.ping()
    sim.outage = "hang"
    calls = asyncio.create_task(many(sap))
    await until(lambda: sim.requests >= 3)
    assert sap.requests == 3
    sim.outage = None
    assert await calls == {"ok"}


@pytest.mark.parametrize("mid_session", [False, True])
async def test_a_sign_on_page_with_status_200_is_never_no_dumps(sim, sap, mid_session):
    if mid_session:
        await sap.ping()
    sim.outage = "sso"
    assert await many(sap) == {"logon-page"}
    sim.outage = None
    assert await many(sap) == {"ok"}


@pytest.mark.parametrize("status", [301, 302, 307])
async def test_a_redirect_is_not_followed(sim, client, in_front, status):
    url = await in_front(on("", status=status, headers={"Location": f"{sim.url}/sap/bc/adt"}))
    assert (await fault_of(client(url=url).ping())).kind == "logon-page"
    assert sim.requests == 0


@pytest.mark.parametrize("status", [403, 404, 500])
async def test_a_system_with_adt_closed_fails_as_a_whole(client, in_front, status):
    fault = await fault_of(client(url=await in_front(on("", status=status))).ping())
    assert fault.kind == "unreachable" and f"HTTP {status}" in fault.message


@pytest.mark.parametrize(
    "body",
    [
        "",
        "{}",
        "<other/>",
        FEED.format("<entry>"),
        FEED.format("<entry><id>1</id><published>never</published></entry>"),
        '<!DOCTYPE feed [<!ENTITY a "b">]>' + FEED.format("<title>&a;</title>"),
        '<!DOCTYPE feed [<!ENTITY a SYSTEM "FILE">]>' + FEED.format("<title>&a;</title>"),
    ],
)
async def test_a_reply_that_is_no_plain_feed_is_a_fault(clock, client, in_front, tmp_path, body):
    (file := tmp_path / "entity").write_text("MARKER")
    body = body.replace("FILE", file.as_uri())
    sap = client(url=await in_front(on("dumps", text=body, content_type="application/xml")))
    fault = await fault_of(sap.dumps(clock.now(), 10))
    assert fault.kind == "bad-reply" and "MARKER" not in fault.message


@pytest.mark.parametrize("compressed", [False, True])
async def test_a_reply_past_the_size_limit_is_refused(client, in_front, compressed):
    huge = web.Response(body=b" " * (MAX_REPLY_BYTES + 1), zlib_executor_size=2**20)
    if compressed:
        huge.enable_compression()
    sap = client(url=await in_front(lambda request: request.method == "POST" and huge))
    assert "larger than 64 MB" in (await fault_of(sap.select(REQUESTS, 1))).message


async def test_a_wrapped_line_never_starts_with_a_star(sim, sap):
    sim.set_transport("DEVK900001", "D")
    for width in range(120, 160):
        sql = f"SELECT trkorr FROM e070 WHERE trkorr <> '{'x' * width}'"
        sql += " AND EXISTS ( SELECT * FROM e07t )"
        assert await rows(sap, sql) == [("DEVK900001",)]


async def test_joins_and_groups_run(sim, sap):
    for number, status in enumerate("DDR"):
        sim.set_transport(f"DEVK90000{number}", status)
    sql = """SELECT h~trstatus, COUNT(*) AS n FROM e070 AS h INNER JOIN e07t AS t
        ON t~trkorr = h~trkorr GROUP BY h~trstatus ORDER BY h~trstatus DESCENDING"""
    assert await rows(sap, sql) == [("R", "1"), ("D", "2")]


async def test_a_union_is_capped_although_sap_does_not_cap_it(sim, sap):
    sim.set_transport("DEVK900001", "D")
    table = await sap.select(parse(" UNION ALL ".join(["SELECT trkorr FROM e070"] * 3)), 1)
    assert (len(table.rows), table.cut) == (1, True)


async def test_a_second_that_overflows_a_page_is_cut_and_older_dumps_follow(clock, sim, sap):
    sim.add_dumps(3, error="OLDER", at=clock.now() - 10)
    sim.add_dumps(150, per_second=150)
    found = await sap.dumps(clock.now() - 60, 1000)
    assert (len(found.dumps), found.cut, found.dumps[-1].error) == (103, True, "OLDER")


async def test_a_feed_that_ignores_its_bounds_is_filtered_and_ends(clock, sim, client, in_front):
    sim.add_dumps(100, per_second=1)
    page = documents.feed("DEV", clock.now(), sim.dumps(0, 2e9), {"next": "/elsewhere"})
    sap = client(url=await in_front(on("dumps", text=page)))
    recent, all_day = [await sap.dumps(clock.now() - span, 1000) for span in (9, DAY)]
    assert (len(recent.dumps), recent.cut) == (10, False)
    assert (len(all_day.dumps), all_day.cut) == (100, True)


@pytest.mark.parametrize("denied", [set(), {"SNAP_BEG"}])
async def test_without_a_feed_the_table_gives_the_same_dumps(clock, sim, sap, denied):
    sim.add_dumps(30, user="ANNA")
    sim.add_dumps(2, error="TIME_OUT")
    from_feed = (await sap.dumps(clock.now() - HOUR, 100)).dumps
    sim.feed, sim.denied_tables = None, denied
    from_table = (await sap.dumps(clock.now() - HOUR, 100)).dumps
    assert sorted((d.id, d.at, d.program) for d in from_table) == sorted(
        (d.id, d.at, d.program) for d in from_feed
    )


async def test_with_neither_feed_nor_table_both_causes_are_named(clock, sim, sap):
    sim.feed, sim.denied_tables = None, {"SNAP", "SNAP_BEG"}
    message = (await fault_of(sap.dumps(clock.now() - HOUR, 100))).message
    assert "runtime/dumps" in message and "SNAP" in message


@pytest.mark.parametrize(
    ("release", "gap", "cut"),
    [
        ("750", DAY + 5, False),
        ("750", 2 * DAY, True),
        ("758", 2 * DAY, False),
        ("758", 9 * DAY, True),
    ],
)
async def test_a_gap_that_nothing_covers_is_cut(clock, sim, sap, release, gap, cut):
    sim.execute("UPDATE SVERS SET VERSION = ?", [release])
    sim.denied_tables = {"SNAP", "SNAP_BEG"}
    sim.add_dumps()
    found = await sap.dumps(clock.now() - gap, 100)
    assert (len(found.dumps), found.cut) == (1, cut)


async def test_the_cross_check_notices_a_feed_that_hides_dumps(sim, sap):
    assert await sap.cross_check_dumps() is None
    sim.add_dumps(700)
    assert await sap.cross_check_dumps() == ""
    sim.dump_rights = False
    assert "S_ABAPDUMP" in await sap.cross_check_dumps()
    sim.feed = None
    assert await sap.cross_check_dumps() is None
    sim.denied_tables = {"SNAP", "SNAP_BEG"}
    assert (await fault_of(sap.cross_check_dumps())).kind == "forbidden"


async def test_the_feed_names_a_system_that_has_no_information_service(client, in_front):
    sap = client(url=await in_front(on("systeminformation", status=404)))
    assert (await sap.identity()).sid == "DEV"


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def secure(start, authority):
    def secure(name="127.0.0.1"):
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert(name).configure_cert(tls)
        authority.configure_trust(tls)
        tls.verify_mode = ssl.CERT_OPTIONAL
        return start(tls=tls)

    return secure


async def test_an_unknown_certificate_gets_no_password(secure, client):
    sim = await secure()
    fault = await fault_of(client(sim).ping())
    assert (fault.kind, sim.requests) == ("unreachable", 0) and "customCA" in fault.message


async def test_a_custom_authority_is_a_file_or_inline(secure, client, authority, tmp_path):
    sim, pem = await secure(), authority.cert_pem.bytes().decode()
    (file := tmp_path / "ca.pem").write_text(pem)
    for options in ({"custom_ca": pem}, {"custom_ca": str(file)}, {"allow_self_signed": True}):
        await client(sim, **options).ping()
    assert sim.logons == 3


async def test_the_servers_own_certificate_will_do_as_its_authority(start, client, authority):
    own, tls = (
        authority.issue_cert("127.0.0.1"),
        ssl.create_default_context(ssl.Purpose.CLIENT_AUTH),
    )
    own.configure_cert(tls)
    sim = await start(tls=tls)
    await client(sim, custom_ca=own.cert_chain_pems[0].bytes().decode()).ping()
    sibling = authority.issue_cert("127.0.0.1").cert_chain_pems[0].bytes().decode()
    assert "not trusted" in (await fault_of(client(sim, custom_ca=sibling).ping())).message


async def test_a_certificate_for_another_host_is_refused(secure, client, authority):
    sap = client(await secure("other.example"), custom_ca=authority.cert_pem.bytes().decode())
    assert "not trusted" in (await fault_of(sap.ping())).message


async def test_a_client_certificate_logs_on_with_no_password(secure, client, authority, tmp_path):
    issued, cert, key = authority.issue_cert("monitor.example"), tmp_path / "crt", tmp_path / "key"
    issued.cert_chain_pems[0].write_to_path(cert)
    issued.private_key_pem.write_to_path(key)
    sim, pem = await secure(), authority.cert_pem.bytes().decode()
    sap = client(
        sim, auth_method="cert", cert_path=cert, key_path=key, custom_ca=pem, password=Secret()
    )
    assert await many(sap) == {"ok"} and sim.logons == 1


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"custom_ca": "missing.pem"}, "missing.pem"),
        ({"custom_ca": "-----BEGIN CERTIFICATE-----\nx"}, "customCA"),
        ({"auth_method": "cert", "cert_path": "missing.crt"}, "missing.crt"),
        ({"auth_method": "kerberos"}, "kerberos"),
        ({"username": "A:B"}, "colon"),
    ],
)
async def test_settings_that_cannot_work_are_named(sim, client, options, named):
    fault = await fault_of(client(**options).ping())
    assert (fault.kind, sim.requests) == ("setup", 0) and named in fault.message


async def test_an_error_page_that_echoes_the_password_does_not_pass_it_on(client, in_front):
    basic = "TU9OSVRPUjpkZW1v"  # MONITOR:demo
    url = await in_front(on("", status=502, text=f"Bad gateway. Authorization: Basic {basic}"))
    assert "Authorization: Basic [secret]" in (await fault_of(client(url=url).ping())).message
