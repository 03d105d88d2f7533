"""The settings once read. Secrets are looked up when used, so that a rotated file is seen."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct

from events.model.errors import Trouble
from events.model.policy import Policy


class Secret(Struct, frozen=True):
    """Where a secret is: in the settings themselves, in a file, or in the environment."""

    value: str | None = None
    file: Path | None = None
    env: str | None = None

    def __repr__(self) -> str:
        return "Secret(…)"

    @property
    def variable(self) -> str:
        """For a message. A name that is not in capitals may be the secret itself, misplaced."""
        if self.env and self.env.isupper():
            return f"the environment variable {self.env}"
        return "the environment variable that the settings name"

    def reveal(self, what: str) -> str:
        """The secret, or `Trouble` that says where `what` (such as "the password") was sought."""
        if self.value:
            return self.value
        if self.file:
            try:
                found = self.file.read_text(encoding="utf-8-sig").rstrip("\r\n")
            except (OSError, UnicodeError) as error:
                cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8"
                raise Trouble("setup", f"Cannot read {what} from {self.file}: {cause}.") from None
            if not found:
                raise Trouble("setup", f"{self.file} should hold {what}, but is empty.")
            return found
        if found := os.environ.get(self.env or "", ""):
            return found
        raise Trouble("setup", f"Set {self.variable} to {what}.")


class ConnectionSettings(Struct, frozen=True, kw_only=True):
    id: str  # lower case
    url: str | None = None  # ADT; without a trailing slash or credentials
    rfc: dict[str, str] | None = None  # pyrfc's own parameters, in lower case
    client: str | None = None  # three digits
    language: str = "EN"
    username: str = ""
    password: Secret = Secret()
    auth_method: str = "basic"  # "basic" or "cert"; the extension's others are not supported
    cert_path: Path | None = None
    key_path: Path | None = None
    custom_ca: str | None = None  # an absolute path, or inline PEM
    allow_self_signed: bool = False
    timezone: str | None = None  # overrides what the system says
    timeout: float = 30.0
    max_concurrent: int = 4
    sapcontrol: "ControlSettings | None" = None
    seeks_sapcontrol: bool = True  # `doctor` looks for one that is not set up


class ControlSettings(ConnectionSettings, frozen=True, kw_only=True):
    """Its user is one of the operating system."""

    hosts: dict[str, str] = {}  # by the name that sapcontrol lists, in lower case
    domain: str = ""  # for the other short names


class ChannelSettings(Struct, frozen=True, kw_only=True):
    name: str
    type: Literal["webhook", "apprise", "alertmanager", "pagerduty"]
    url: Secret
    signing_key: Secret | None = None  # webhook only
    routing_key: Secret | None = None  # PagerDuty only
    pace: bool | None = None  # None is what suits its service
    service: str | None = None  # webhook only; None is what the address shows
    timeout: float = 20.0


class ModelSettings(Struct, frozen=True, kw_only=True):
    name: str  # a model id, a display name, or an Azure deployment
    url: str | None = None  # None is OpenAI itself
    api_version: str | None = None  # set for Azure OpenAI
    key: Secret = Secret(env="OPENAI_API_KEY")
    timeout: float = 60.0  # for one whole judgement or plan
    max_rounds: int = 8
    max_rows: int = 50  # findings or rows in one request


class Settings(Struct, frozen=True, kw_only=True):
    policy: Policy
    listen: tuple[str, int] = ("127.0.0.1", 9871)
    log_format: Literal["text", "json"] = "text"
    connections: dict[str, ConnectionSettings] = {}
    channels: dict[str, ChannelSettings] = {}
    model: ModelSettings | None = None
    notes: tuple[str, ...] = ()  # for `status`
    files: frozenset[Path] = frozenset()  # that name a connection or a channel
