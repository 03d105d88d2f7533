import pytest

from tests.checks.landscape import landscape


@pytest.fixture(params=["adt", "rfc"])
def transport(request):
    return request.param


@pytest.fixture
async def dev(transport):
    async with landscape(transport) as dev:
        yield dev
