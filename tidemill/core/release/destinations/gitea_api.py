"""A client for Gitea's HTTP API: repositories, and the LFS objects that commits point to."""

import os
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import requests
from tenacity import RetryCallState, retry, retry_if_exception_type, stop_after_attempt

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.release.settings import GiteaSettings

_LFS = {"Accept": "application/vnd.git-lfs+json", "Content-Type": "application/vnd.git-lfs+json"}
_PAUSES = (0.5, 2.0)
_LONGEST_PAUSE = 30
_CHUNK = 2**20


def authorization() -> str:
    """Return the Authorization header for Gitea's git, LFS and API, from the credentials in the environment."""
    user, password = os.environ.get("GITEA_USERNAME", ""), os.environ.get("GITEA_PASSWORD", "")
    if token := os.environ.get("GITEA_TOKEN", "").strip():
        user, password = "token", token  # Gitea takes a token as the password of any user name
    if not (user and password):
        raise TidemillError("Gitea: no credentials. Set GITEA_TOKEN, or GITEA_USERNAME and GITEA_PASSWORD.")
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def status_error(status: int, doing: str) -> TidemillError:
    """Return the error for an HTTP status from Gitea, which is an `Outage` if trying again may help."""
    answer = f"Gitea answered {status} when asked to {doing}."
    if status == 429 or status >= 500:
        return Outage(f"{answer} Try again later.")
    if status in (401, 403):
        return TidemillError(f"{answer} Check GITEA_TOKEN, or the user name and password, and their rights.")
    return TidemillError(f"{answer} Check gitea.url, and that the server has LFS turned on.")


def _pause_before_retry(state: RetryCallState) -> float:
    """Return the seconds that the server's Retry-After asks for, within a limit, or else the next of our own pauses."""
    error = state.outcome.exception() if state.outcome else None
    response = getattr(error and error.__cause__, "response", None)
    asked = "" if response is None else response.headers.get("Retry-After", "")
    if asked.isdigit():
        return min(int(asked), _LONGEST_PAUSE)
    return _PAUSES[min(state.attempt_number, len(_PAUSES)) - 1]


@dataclass(frozen=True)
class _Upload:
    """A file as a request body of known length, which is read in large pieces and from the start on each attempt."""

    path: Path

    def __len__(self) -> int:
        return self.path.stat().st_size

    def __iter__(self) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            while chunk := file.read(_CHUNK):
                yield chunk


@dataclass(frozen=True)
class GiteaApi:
    """Makes the HTTP requests that concern one repository of a Gitea server."""

    server: GiteaSettings
    repository: str

    def get_json(self, path: str, doing: str) -> dict[str, Any]:
        """Return the JSON object at a path of the server, or an empty one if it answers 404."""
        answer = self.request("GET", path, doing, accept=(404,))
        return self._json(answer) if answer.ok else {}

    def describe(self) -> dict[str, Any]:
        """Return Gitea's description of the repository, which is empty if there is no such repository."""
        return self.get_json(f"/api/v1/repos/{self.repository}", f"show {self.repository}")

    def login(self) -> str:
        """Return the name of the user whose credentials are in use."""
        return str(self._json(self.request("GET", "/api/v1/user", "name the user"))["login"])

    def creation_path(self, login: str) -> str:
        """Return the path to which this user posts to create the repository, as their own or an organisation's."""
        owner = self.repository.partition("/")[0]
        return "/api/v1/user/repos" if login.lower() == owner.lower() else f"/api/v1/orgs/{owner}/repos"

    def ensure_repository(self, private: bool) -> dict[str, Any]:
        """Create the repository unless it exists, and return Gitea's description of it."""
        if found := self.describe():
            return found
        login, (owner, name) = self.login(), self.repository.split("/")
        body = {"name": name, "private": private, "default_branch": "main"}
        answer = self.request("POST", self.creation_path(login), f"create {self.repository}", (404, 409), json=body)
        if answer.status_code == 404:
            raise TidemillError(f"Gitea: {owner} is neither {login} nor an organisation that {login} can see.")
        return self._json(self.request("GET", f"/api/v1/repos/{self.repository}", f"show {self.repository}"))

    def upload(self, files: dict[str, Path]) -> None:
        """Upload to LFS those of the files that the server lacks. They are given by SHA-256."""
        # The addresses in the answer follow the server's ROOT_URL, which need not be how we reach it.
        for each in self._batch("upload", files):
            path = files[each["oid"]]
            if each.get("error"):
                raise TidemillError(f"Gitea refuses {path.name}: {each['error'].get('message')}.")
            if each.get("actions", {}).get("upload"):
                self.request(
                    "PUT", f"{self._objects}/{each['oid']}/{each['size']}", f"store {path.name}", data=_Upload(path)
                )

    def lacks(self, files: dict[str, Path]) -> set[str]:
        """Return the SHA-256 of each of the files that the server cannot give back."""
        return {each["oid"] for each in self._batch("download", files) if each.get("error")}

    def download(self, oid: str) -> Iterator[bytes]:
        """Yield the content of an LFS object, in pieces."""
        with self.request("GET", f"{self._objects}/{oid}", "give a large file back", stream=True) as response:
            try:
                yield from response.iter_content(_CHUNK)
            except requests.RequestException as error:
                raise Outage(f"Gitea at {self.server.url} broke off a download.") from error

    def _batch(self, operation: str, files: dict[str, Path]) -> list[dict[str, Any]]:
        if not files:
            return []
        objects = [{"oid": oid, "size": path.stat().st_size} for oid, path in files.items()]
        batch = {"operation": operation, "transfers": ["basic"], "objects": objects}
        answer = self.request("POST", f"{self._objects}/batch", f"{operation} large files", json=batch, headers=_LFS)
        return list(self._json(answer)["objects"])

    @property
    def _objects(self) -> str:
        return f"/{self.repository}.git/info/lfs/objects"

    @retry(
        retry=retry_if_exception_type(Outage),
        stop=stop_after_attempt(len(_PAUSES) + 1),
        wait=_pause_before_retry,
        reraise=True,
    )
    def request(
        self, method: str, path: str, doing: str, accept: tuple[int, ...] = (), **options: Any
    ) -> requests.Response:
        """Send a request, and retry it after an outage. Any error status that is not in `accept` is raised.

        `doing` completes "when asked to …" in error messages.
        """
        url, verify = self.server.url, str(self.server.ca_bundle) if self.server.ca_bundle else True
        try:
            response = requests.request(method, url + path, auth=_sign, verify=verify, timeout=(10, 600), **options)
        except requests.exceptions.SSLError as error:
            if "CERTIFICATE_VERIFY_FAILED" not in str(error):
                raise Outage(f"Gitea at {url} broke off the TLS connection.") from error
            raise TidemillError(f"Gitea: the certificate of {url} is not trusted. Set gitea.ca_bundle.") from error
        except requests.RequestException as error:
            raise Outage(f"Gitea at {url} cannot be reached to {doing} ({type(error).__name__}).") from error
        if response.ok or response.status_code in accept:
            return response
        raise status_error(response.status_code, doing) from requests.HTTPError(response=response)

    def _json(self, response: requests.Response) -> dict[str, Any]:
        try:
            return dict(response.json())
        except (ValueError, TypeError):
            raise TidemillError(f"gitea.url: {self.server.url} does not answer as Gitea does.") from None


def _sign(request: Any) -> Any:
    request.headers["Authorization"] = authorization()
    return request
