"""The whole service against what real systems do, which the first simulator did not."""

import pytest


@pytest.fixture(params=["adt", "rfc"])
async def transport(request, rig):
    if request.param == "rfc":
        await rig.use_rfc()
    return request.param
