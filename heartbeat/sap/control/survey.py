"""Finding a system's sapcontrol, and what it gives without a password."""

import re
from contextlib import suppress
from typing import NamedTuple

from yarl import URL

from actors.ports import Clock
from events.model.errors import Trouble
from heartbeat.sap.control.addresses import profile_line
from heartbeat.sap.control.client import Control
from heartbeat.sap.control.replies import METHODS, OPEN_BY_DEFAULT, Instance
from heartbeat.workspace.settings.schema import ConnectionSettings, ControlSettings

PATIENCE = 2.0  # seconds for each address that is tried
_ADT_PORT = re.compile(r"(?:443|80)(\d\d)|5(\d\d)0[01]")


class Survey(NamedTuple):
    url: str
    sid: str
    protected: list[str]  # of the methods that checks use

    @property
    def open(self) -> list[str]:
        return [method for method in METHODS if method not in self.protected]

    def __str__(self) -> str:
        protected = f" Protected: {', '.join(self.protected)}." if self.protected else ""
        return f"Open: {', '.join(self.open) or 'none'}.{protected}"

    @property
    def how_to_open(self) -> str:
        line = profile_line([method for method in METHODS if method not in OPEN_BY_DEFAULT])
        return (
            f"To open the rest to all who reach that port, put `{line}` into DEFAULT.PFL, and"
            " restart each start service."
        )


async def survey(control: Control, instance: Instance | None = None) -> Survey:
    """It needs no logon. Raises `Trouble`."""
    url = str(control.address_of(instance))
    try:
        said = await control.properties(instance)
    except Trouble as trouble:
        if trouble.fault.kind != "forbidden":
            raise
        return Survey(url, "", list(METHODS))
    by_default = ",".join(method for method in METHODS if method not in OPEN_BY_DEFAULT)
    protected = said.get("Protected Webmethods", by_default).split(",")
    return Survey(url, said.get("SAPSYSTEMNAME", ""), [m for m in METHODS if m in protected])


def candidates(settings: ConnectionSettings) -> list[str]:
    """On the system's own host, at the ports of its instance number."""
    if settings.rfc is not None:
        host, number = settings.rfc.get("ashost", ""), settings.rfc.get("sysnr", "00")
        schemes = ["https", "http"]
    else:
        url = URL(settings.url or "")
        port = _ADT_PORT.fullmatch(str(url.port))
        host, number = url.host or "", (port and (port[1] or port[2])) or "00"
        schemes = ["https", "http"] if url.scheme == "https" else ["http", "https"]
    if not host or "/" in host:  # as behind a SAProuter
        return []
    ports = {"http": int(f"5{number}13"), "https": int(f"5{number}14")}
    return [str(URL.build(scheme=scheme, host=host, port=ports[scheme])) for scheme in schemes]


async def find(settings: ConnectionSettings, clock: Clock) -> Survey | None:
    for url in candidates(settings):
        with suppress(Trouble):
            return await look_at(url, settings, clock)
    return None


async def look_at(url: str, settings: ConnectionSettings, clock: Clock) -> Survey:
    without_logon = ControlSettings(
        id=settings.id,
        url=url,
        timeout=PATIENCE,
        custom_ca=settings.custom_ca,
        allow_self_signed=settings.allow_self_signed,
    )
    control = Control(without_logon, clock)
    try:
        return await survey(control)
    finally:
        await control.close()
