"""Reaching a model behind an OpenAI-compatible API, as vLLM, Ollama and llama.cpp offer it."""

import os
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpx2

from tidemill.core.errors import Outage, TidemillError, nearest
from tidemill.core.redaction import redact


@dataclass(frozen=True)
class ModelServer:
    """The address of a server, and the names by which errors tell the user what to mend."""

    url: str
    setting: str
    name_setting: str
    """The setting that chooses among the server's models."""
    key_variable: str = ""
    """The environment variable that holds its API key."""
    socket: str | None = None
    """The Unix socket that it listens on, if it has no port."""

    def client(self, timeout: float, connections: int = 1) -> httpx2.Client:
        key = os.environ.get(self.key_variable, "").strip()
        if not key.isascii() or not key.isprintable():
            raise TidemillError(f"${self.key_variable} holds a character that no key has. Copy it again.")
        address = self.url.removesuffix("/chat/completions")
        limits = httpx2.Limits(max_connections=connections, max_keepalive_connections=connections)
        return httpx2.Client(
            base_url=address if urlsplit(address).path else f"{address}/v1",
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx2.Timeout(timeout, connect=10),
            limits=limits,
            transport=httpx2.HTTPTransport(uds=self.socket, limits=limits) if self.socket else None,
        )

    def models(self) -> dict[str, dict[str, Any]]:
        """Return what the server says of each of its models, by name."""
        try:
            with self.client(timeout=10) as client:
                response = client.get("models")
        except httpx2.TransportError as error:
            raise self.unreachable(error) from None
        self.require_usable(response)
        if is_transient(response):
            raise Outage(f"{self.setting}: {self.url} answered {response.status_code}.")
        try:
            return {str(each["id"]): each for each in response.json()["data"]}
        except (ValueError, KeyError, TypeError):
            raise TidemillError(f"{self.setting}: {self.url} gives no list of models. Check the address.") from None

    def choose(self, names: list[str], name: str) -> str:
        """Return the named model among those that the server has, or else its only one."""
        if name in names or (not name and len(names) == 1):
            return name or names[0]
        problem = f"has no model {name}" if name else f"has {len(names)} models, and none is named"
        raise TidemillError(f"{self.name_setting}: {self.url} {problem}. {nearest(name, names)}")

    def require_usable(self, response: httpx2.Response) -> None:
        """Raise if the response shows a wrong key or a wrong address."""
        answer = f"{self.setting}: {self.url} answered {response.status_code}."
        if response.status_code in (401, 402, 403):
            raise TidemillError(f"{answer} Check ${self.key_variable} and its rights.")
        # A redirect is not followed: the text goes only to the server that the user named.
        if response.status_code in (404, 405) or 300 <= response.status_code < 400:
            raise TidemillError(f"{answer} Check the address, which usually ends in /v1, and {self.name_setting}.")

    def unreachable(self, error: Exception) -> Outage:
        return Outage(f"{self.setting}: {self.url} cannot be reached ({type(error).__name__}).")


def is_transient(response: httpx2.Response) -> bool:
    """Return whether the same request may succeed later."""
    return response.status_code in (408, 429) or response.is_server_error


def error_message(response: httpx2.Response) -> str:
    """Return the server's own words for an error, on one line and without secrets."""
    text: Any = response.text
    with suppress(ValueError, KeyError, TypeError):
        text = response.json()["error"]["message"]
    return " ".join(redact(str(text)).split())[:200]
