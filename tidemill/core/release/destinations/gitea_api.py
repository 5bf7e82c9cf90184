"""Gitea's HTTP side: repositories, and the LFS objects that commits point to."""

import os
import time
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.release.settings import GiteaSettings

_LFS = {"Accept": "application/vnd.git-lfs+json", "Content-Type": "application/vnd.git-lfs+json"}
_PAUSES = (0.5, 2.0)
_LONGEST_PAUSE = 30
_CHUNK = 2**20


def authorization() -> str:
    """A header's value. Gitea takes a token as the password of any user name, for git, LFS and its API alike."""
    user, password = os.environ.get("GITEA_USERNAME", ""), os.environ.get("GITEA_PASSWORD", "")
    if token := os.environ.get("GITEA_TOKEN", "").strip():
        user, password = "token", token
    if not (user and password):
        raise TidemillError("Gitea: no credentials. Set GITEA_TOKEN, or GITEA_USERNAME and GITEA_PASSWORD.")
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def refusal(status: int, doing: str) -> TidemillError:
    answer = f"Gitea answered {status} when asked to {doing}."
    if status == 429 or status >= 500:
        return Outage(f"{answer} Try again later.")
    if status in (401, 403):
        return TidemillError(f"{answer} Check GITEA_TOKEN, or the user name and password, and their rights.")
    return TidemillError(f"{answer} Check gitea.url, and that the server has LFS turned on.")


@dataclass(frozen=True)
class _Upload:
    """A body of known length that is read in large pieces, and from the start on each attempt."""

    path: Path

    def __len__(self) -> int:
        return self.path.stat().st_size

    def __iter__(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                yield chunk


@dataclass(frozen=True)
class GiteaApi:
    server: GiteaSettings
    repository: str

    def default_branch(self) -> str | None:
        """None if there is no such repository."""
        found = self._call("GET", f"/api/v1/repos/{self.repository}", f"show {self.repository}", also=(404,))
        return None if found.status_code == 404 else str(self._json(found)["default_branch"])

    def ensure_repository(self, private: bool) -> dict[str, Any]:
        path, doing = f"/api/v1/repos/{self.repository}", f"show {self.repository}"
        found = self._call("GET", path, doing, also=(404,))
        if found.status_code == 404:
            owner, name = self.repository.split("/")
            login = self._json(self._call("GET", "/api/v1/user", "name the user"))["login"]
            collection = "/api/v1/user/repos" if login.lower() == owner.lower() else f"/api/v1/orgs/{owner}/repos"
            body = {"name": name, "private": private, "default_branch": "main"}
            if (
                self._call("POST", collection, f"create {self.repository}", also=(404, 409), json=body).status_code
                == 404
            ):
                raise TidemillError(f"Gitea: {owner} is neither {login} nor an organisation that {login} can see.")
            found = self._call("GET", path, doing)
        return self._json(found)

    def upload(self, files: dict[str, Path]) -> None:
        """Store the files, given by SHA-256, that the server lacks."""
        # The addresses in the answer follow the server's ROOT_URL, which need not be how we reach it.
        for each in self._batch("upload", files):
            path = files[each["oid"]]
            if each.get("error"):
                raise TidemillError(f"Gitea refuses {path.name}: {each['error'].get('message')}.")
            if each.get("actions", {}).get("upload"):
                self._call(
                    "PUT", f"{self._objects}/{each['oid']}/{each['size']}", f"store {path.name}", data=_Upload(path)
                )

    def lacks(self, files: dict[str, Path]) -> set[str]:
        """Return the SHA-256 of each of the files that the server cannot give back."""
        return {each["oid"] for each in self._batch("download", files) if each.get("error")}

    def download(self, oid: str) -> Iterator[bytes]:
        with self._call("GET", f"{self._objects}/{oid}", "give a large file back", stream=True) as response:
            try:
                yield from response.iter_content(_CHUNK)
            except requests.RequestException as error:
                raise Outage(f"Gitea at {self.server.url} broke off a download.") from error

    def _batch(self, operation: str, files: dict[str, Path]) -> list[dict[str, Any]]:
        if not files:
            return []
        objects = [{"oid": oid, "size": path.stat().st_size} for oid, path in files.items()]
        batch = {"operation": operation, "transfers": ["basic"], "objects": objects}
        answer = self._call("POST", f"{self._objects}/batch", f"{operation} large files", json=batch, headers=_LFS)
        return list(self._json(answer)["objects"])

    @property
    def _objects(self) -> str:
        return f"/{self.repository}.git/info/lfs/objects"

    def _call(
        self, method: str, path: str, doing: str, also: tuple[int, ...] = (), **options: Any
    ) -> requests.Response:
        def sign(request: Any) -> Any:
            request.headers["Authorization"] = authorization()
            return request

        verify = str(self.server.ca_bundle) if self.server.ca_bundle else True
        for pause in (*_PAUSES, 0):
            try:
                response = requests.request(
                    method, self.server.url + path, auth=sign, verify=verify, timeout=(10, 600), **options
                )
            except requests.exceptions.SSLError as error:
                if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                    raise Outage(f"Gitea at {self.server.url} broke off the TLS connection.") from error
                raise TidemillError(
                    f"Gitea: the certificate of {self.server.url} is not trusted. Set gitea.ca_bundle."
                ) from error
            except requests.RequestException as error:
                failure: TidemillError = Outage(
                    f"Gitea at {self.server.url} cannot be reached to {doing} ({type(error).__name__})."
                )
            else:
                if response.ok or response.status_code in also:
                    return response
                failure = refusal(response.status_code, doing)
                if pause and (asked := response.headers.get("Retry-After", "")).isdigit():
                    pause = min(int(asked), _LONGEST_PAUSE)
            if not isinstance(failure, Outage):
                break
            time.sleep(pause)
        raise failure

    def _json(self, response: requests.Response) -> dict[str, Any]:
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise TidemillError(f"gitea.url: {self.server.url} does not answer as Gitea does.") from None
