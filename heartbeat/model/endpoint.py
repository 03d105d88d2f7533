"""Where requests go, from a `modelUrl` as a portal or a manual hands it out."""

import re
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import Struct

from heartbeat.workspace.settings.schema import ModelSettings

_OPERATION = re.compile(r"/(chat/completions|completions|responses)$")
_AZURE = re.compile(r"/openai(?:/deployments(?:/([^/]+))?)?$")
_OWN_HOSTS = re.compile(r"(^|\.)(openai\.com|azure\.(com|us|cn))$")


class Endpoint(Struct, frozen=True):
    url: str  # with no logon, query or operation
    query: dict[str, str]
    azure_version: str | None = None  # set for Azure OpenAI's deployments
    deployment: str | None = None  # where the address names one

    @property
    def is_openai(self) -> bool:
        """OpenAI's own servers, here or at Azure."""
        return bool(_OWN_HOSTS.search(urlsplit(self.url).hostname or ""))


def endpoint_of(settings: ModelSettings) -> Endpoint:
    parts = urlsplit(settings.url or "https://api.openai.com/v1")
    query = dict(parse_qsl(parts.query))
    path = _OPERATION.sub("", parts.path.rstrip("/"))
    version, deployment = settings.api_version, None
    if path.endswith("/openai/v1"):  # Azure's newer address speaks as OpenAI does
        version = None
    elif azure := _AZURE.search(path):
        version = version or query.get("api-version")
        if version:
            path = path[: azure.start()]
            deployment = unquote(azure[1] or "") or None
            query.pop("api-version", None)
    host = parts.netloc.rpartition("@")[2]
    url = parts._replace(netloc=host, path=path, query="", fragment="").geturl()
    return Endpoint(url, query, version, deployment)
