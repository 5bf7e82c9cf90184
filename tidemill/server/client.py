"""Letting `ask` and `search` use a running server, whose models are loaded already."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from tidemill.core.errors import UsageError
from tidemill.core.files import digest_of
from tidemill.core.store import Garbled
from tidemill.core.store.locks import is_held, locked
from tidemill.core.store.versioned import Versioned
from tidemill.engine.project import Project

KEY_VARIABLE = "TIDEMILL_API_KEY"
CHAT_MODEL = "tidemill"
_TIMEOUT_SECONDS = 600


class _Announcement(Versioned):
    """Where a server listens. It is true for as long as the lock file beside it is held."""

    url: str
    settings: str
    """A digest, since a command with other settings must not get this server's answers."""


@contextmanager
def announced(project: Project, url: str) -> Iterator[None]:
    """Tell this machine's commands, while the block runs, that a server for the project listens at the URL."""
    path = _folder(project) / f"{os.getpid()}.json"
    with locked(path.with_suffix(".lock")):
        _Announcement(url=url, settings=_digest(project)).write(path)
        try:
            yield
        finally:
            path.unlink()
            path.with_suffix(".lock").unlink()


@dataclass
class RunningServer:
    """A server with the project's own settings. Its methods return None if it cannot help, as when it is busy."""

    url: str
    _refreshed: bool = False

    @classmethod
    def of(cls, project: Project) -> Self | None:
        for path in _folder(project).glob("*.json"):
            with suppress(FileNotFoundError, Garbled):
                said = _Announcement.read(path)
                if is_held(path.with_suffix(".lock")) and said.settings == _digest(project):
                    return cls(said.url)
        return None

    def search(self, question: str, top: int, sources: Sequence[str]) -> dict[str, Any] | None:
        return self._post("search", {"query": question, "top": top, "source": sources})

    def ask(self, question: str, sources: Sequence[str]) -> dict[str, Any] | None:
        body = {"model": CHAT_MODEL, "messages": [{"role": "user", "content": question}], "source": sources}
        reply = self._post("chat/completions", body)
        if reply is None:
            return None
        answer = reply["choices"][0]["message"]["content"].strip()
        own = {
            name: each
            for name, each in reply.items()
            if name not in ("id", "object", "created", "model", "choices", "usage")
        }
        return {"question": question, "answer": answer, "base_answer": None, **own}

    def _post(self, route: str, body: dict[str, Any]) -> dict[str, Any] | None:
        import httpx2

        key = os.environ.get(KEY_VARIABLE, "").strip().encode()
        # The server is to look for new releases and deleted documents once, as the command itself would.
        headers = {b"Tidemill-Refresh": b"false" if self._refreshed else b"true"} | (
            {b"Authorization": b"Bearer " + key} if key else {}
        )
        self._refreshed = True
        try:
            with httpx2.Client(trust_env=False, timeout=_TIMEOUT_SECONDS) as client:
                response = client.post(f"{self.url}/v1/{route}", json=body, headers=headers)
        except httpx2.TransportError:
            return None
        if response.status_code == 400:
            raise UsageError(response.json()["error"]["message"])
        return dict(response.json()) if response.is_success else None


def _folder(project: Project) -> Path:
    return project.home / "servers"


def _digest(project: Project) -> str:
    """Cover the host too: in another container with the same home, the address would mean something else."""
    return digest_of([project.settings.model_dump(mode="json"), os.uname().nodename])
