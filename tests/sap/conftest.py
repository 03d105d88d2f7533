import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from heartbeat.sap.connect import connect
from heartbeat.simulator import Simulator
from heartbeat.workspace.settings.schema import ConnectionSettings, Secret
from tests.clock import FakeClock


@pytest.fixture
def clock():
    return FakeClock()


@pytest.fixture
async def start(clock):
    """Starts simulators, with both protocols."""
    started = []

    async def start(clock=clock, tls=None, **options):
        started.append(sim := Simulator(clock, **options))
        await sim.start(tls=tls)
        await sim.start_rfc()
        return sim

    yield start
    for sim in started:
        await sim.stop()


@pytest.fixture
async def sim(start):
    return await start()


@pytest.fixture(params=["adt", "rfc"])
def transport(request):
    """Modules about one transport override this."""
    return request.param


@pytest.fixture
async def client(clock, sim, transport):
    """Makes clients, of `sim` unless another is given."""
    if transport == "rfc":
        pytest.importorskip("pyrfc")
    made = []

    def client(of=sim, **changes):
        where = {"url": of.url} if transport == "adt" else {"rfc": of.rfc}
        who = {"id": "dev100", "client": "100", "username": "MONITOR", "password": Secret("demo")}
        made.append(connect(ConnectionSettings(**where | who | changes), clock))
        return made[-1]

    yield client
    sim.outage = None
    for sap in made:
        await sap.close()


@pytest.fixture
def sap(client):
    return client()


@pytest.fixture
async def in_front(sim):
    """Starts a server that answers what `handler` answers, and leaves the rest to `sim`."""
    servers = []

    async def in_front(handler):
        async def handle(request):
            answer = handler(request)
            return answer if isinstance(answer, web.StreamResponse) else await sim.handle(request)

        servers.append(server := RawTestServer(handle, host="127.0.0.1"))
        await server.start_server()
        return f"http://127.0.0.1:{server.port}"

    yield in_front
    for server in servers:
        await server.close()
