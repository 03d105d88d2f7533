"""Carries out an operation: through the running service if there is one, else in this process.

Keep its imports light. It is on the path of every command.
"""

import getpass
import http.client
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Literal, TextIO
from urllib.parse import quote

from events.model.errors import BadInput, Failure, Question
from heartbeat.workspace.folder import Workspace

if TYPE_CHECKING:
    from heartbeat.operations.declaration import Operation

PATIENCE = 120.0  # for a service that is starting or stopping, or another command
LONGEST_OPERATION = 2400.0


class _NotServing(Exception):
    pass


def _user() -> str:
    """The person: sudo, doas and runuser run a command under another name."""
    names = [os.environ.get("SUDO_USER"), os.environ.get("DOAS_USER")]
    for ask in (os.getlogin, getpass.getuser):
        with suppress(OSError, KeyError, ImportError):
            names.append(ask())
    known = [name for name in names if name]
    people = [name for name in known if name != "root"]
    return next(iter(people or known), "user")


def _only_reads(name: str) -> bool:
    from heartbeat import operations

    return operations.find(name).kind != "changes"


class Client:
    def __init__(
        self,
        workspace: Workspace,
        via: Literal["cli", "mcp", "ask"],
        console: TextIO,
        warn: Callable[[str], None],
        use_zone: Callable[[str], None] = lambda zone: None,
    ) -> None:
        """`console` is where alerts are printed when `trigger` runs in this process."""
        self.workspace = workspace
        self.served = False  # whether the last operation went to a running service
        self._use_zone = use_zone  # hears the workspace's zone with each result
        self._via, self._console, self._warn = via, console, warn

    def perform(self, operation: "Operation", params: dict[str, Any]) -> Any:
        """As `call`, but an audit operation waits for no service and no lock."""
        if operation.kind != "audit":
            return self.call(operation.name, **params)
        from heartbeat.operations.dispatch import perform_audit

        return perform_audit(self.workspace, operation.name, params, time.time())

    def call(self, name: str, /, **params: Any) -> Any:
        """The result as JSON values. Raises `BadInput` or `Failure`."""
        workspace = self.workspace
        if not workspace.is_set_up() and (_only_reads(name) or name == "stop"):
            with TemporaryDirectory() as scratch:  # a look at some folder leaves nothing in it
                return self._in_process(Workspace(workspace.root, Path(scratch)), name, params)
        give_up = time.monotonic() + PATIENCE
        while time.monotonic() < give_up:
            with workspace.lock("log") as ours:
                if ours:
                    workspace.address.unlink(missing_ok=True)  # left by a crash
                    return self._in_process(workspace, name, params)
            with suppress(_NotServing):
                return self._over_http(name, params)
            time.sleep(0.03)
        raise Failure(f"Another process has the log in {workspace.data}, and does not answer.")

    def start(self) -> Any:
        """Start the service in the background, unless it runs. Returns its status."""
        from heartbeat.workspace.settings.load import load_settings

        with suppress(_NotServing):
            return self._running_status() | {"wasRunning": True}
        workspace = self.workspace
        load_settings(workspace)
        with workspace.lock("start", PATIENCE), workspace.output.open("ab") as output:
            with suppress(_NotServing):
                return self._running_status() | {"wasRunning": True}
            mark = output.tell()
            process = subprocess.Popen(
                # -P: a folder called events or actors in the workspace is not ours.
                [sys.executable, "-P", "-m", "heartbeat", "-C", str(workspace.root), "run"],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
            give_up = time.monotonic() + PATIENCE
            while process.poll() is None and time.monotonic() < give_up:
                with suppress(_NotServing):
                    return self._running_status() | {"wasRunning": False}
                time.sleep(0.03)
        said = workspace.output.read_bytes()[mark:].decode(errors="replace").strip()
        raise Failure(f"The service did not start. {said[-2000:]}")

    def stop(self) -> Any:
        """Stop the service, and wait until it has."""
        workspace = self.workspace
        if not self.is_running():
            return {"wasRunning": False}
        result = self.call("stop")
        with workspace.lock("service", PATIENCE) as stopped:
            if not stopped:
                raise Failure("The service was asked to stop, and is still running.")
        return result

    def is_running(self) -> bool:
        if not self.workspace.data.is_dir():
            return False
        with self.workspace.lock("service") as free:
            return not free

    def _running_status(self) -> Any:
        if not (self.workspace.address.exists() and self.is_running()):
            raise _NotServing
        return self._over_http("status", {})

    def _over_http(self, name: str, params: dict[str, Any]) -> Any:
        try:
            address = self.workspace.address.read_text().removeprefix("http://")
            token = self.workspace.token.read_text().strip()
            connection = http.client.HTTPConnection(address, timeout=LONGEST_OPERATION)
            connection.connect()
        except (OSError, http.client.InvalidURL):
            raise _NotServing from None
        if not self.workspace.address.exists():  # it is stopping, and may hang up unanswered
            connection.close()
            raise _NotServing
        headers = {
            "Authorization": f"Bearer {token}",
            "Heartbeat-Via": self._via,
            "Heartbeat-User": quote(_user(), errors="replace"),
        }
        try:
            connection.request("POST", f"/api/{name}", json.dumps(params).encode(), headers)
            response = connection.getresponse()
            body = json.loads(response.read())
        except (OSError, ValueError, http.client.HTTPException) as error:
            if isinstance(error, ConnectionError) and _only_reads(name):
                raise _NotServing from None  # it is stopping, and to read again does no harm
            raise Failure(f"The service gave no answer, so {name} may not have happened.") from None
        finally:
            connection.close()
        if response.status != 200:
            kinds = {"question": Question, "bad-input": BadInput}
            raise kinds.get(body["kind"], Failure)(body["error"])
        self.served = True
        self._use_zone(response.getheader("Heartbeat-Zone", "UTC"))
        for warning in json.loads(response.getheader("Heartbeat-Warnings", "[]")):
            self._warn(warning)
        return body

    def _in_process(self, workspace: Workspace, name: str, params: dict[str, Any]) -> Any:
        import asyncio

        from events.model.types import Origin
        from heartbeat.operations.dispatch import perform
        from heartbeat.service.clock import SystemClock
        from heartbeat.service.host import Service

        async def once() -> Any:
            service = Service(workspace, SystemClock(), self._console)
            try:
                await service.start("commands")
                return await perform(service, name, params, Origin(_user(), self._via))
            finally:
                self._use_zone(service.zone)
                await service.stop()
                for warning in (*service.warnings, *service.declined[:20]):
                    self._warn(warning)

        self.served = False
        try:
            # As over HTTP, so that the log is never handed what it cannot hold.
            params = json.loads(json.dumps(params, ensure_ascii=False).encode())
        except UnicodeError:
            raise BadInput("The command holds text that is not valid Unicode.") from None
        return asyncio.run(once())
