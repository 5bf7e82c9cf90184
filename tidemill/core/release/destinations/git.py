"""Making a commit on a server without a checkout, and without fetching history or file contents."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.release.destinations.gitea_api import status_error

_LOST_A_RACE = re.compile("fetch first|non-fast-forward|cannot lock ref|already exists|transaction failed")


def require_git() -> None:
    """Raise an error unless the git program is installed."""
    if not shutil.which("git"):
        raise TidemillError("Gitea: publishing needs the git program. Install it.")


class GitRemote:
    """Reads from and commits to a git server through a temporary bare repository.

    Credentials travel in the environment, never in an argument or a file.
    """

    def __init__(self, scratch: Path, url: str, authorization: str, ca_bundle: Path | None) -> None:
        require_git()
        self._folder = scratch
        config = {
            "remote.origin.url": url,
            "remote.origin.promisor": "true",
            "remote.origin.partialclonefilter": "blob:none",
            "http.extraHeader": f"Authorization: {authorization}",
            "http.lowSpeedLimit": "1",
            "http.lowSpeedTime": "120",
            "user.name": "tidemill",
            "user.email": "tidemill@localhost",
            "gc.auto": "0",
            "maintenance.auto": "false",
        }
        # The user's own git configuration could sign commits, run hooks or trace the header.
        kept = {name: value for name, value in os.environ.items() if not name.startswith("GIT_") or "SSL" in name}
        self._environment = kept | {
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ASKPASS": "",
            "GIT_LITERAL_PATHSPECS": "1",
            "LC_ALL": "C",
            "GIT_CONFIG_COUNT": str(len(config)),
        }
        for number, (key, value) in enumerate(config.items()):
            self._environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        if ca_bundle:
            self._environment["GIT_SSL_CAINFO"] = str(ca_bundle)
        self._git("init", "--quiet", "--bare", "--template=")

    def refs(self) -> dict[str, str]:
        """Return the commit of each branch and tag on the server, by the full name of its ref."""
        return {ref: commit for commit, ref in map(str.split, self._text("ls-remote", "origin").splitlines())}

    def fetch(self, ref: str, commit: str) -> str:
        """Fetch the ref without file contents, and return its commit, which may be newer than the listed `commit`."""
        if (self._folder / "objects" / commit[:2] / commit[2:]).exists():  # one that was made here
            return commit
        self._git("fetch", "--quiet", "--no-tags", "--depth=1", "--filter=blob:none", "origin", ref)
        return self._text("rev-parse", "FETCH_HEAD")

    def read(self, commit: str | None, path: str) -> bytes | None:
        """Return the content of a file in the commit, or None if it has no such file."""
        entry = self._text("ls-tree", commit, "--", path).split() if commit else []
        return self._git("cat-file", "blob", entry[2]) if entry and entry[1] == "blob" else None

    def holds(self, commit: str, path: str, data: bytes) -> bool:
        """Return whether the commit has exactly this content at the path, without fetching the file."""
        entry = self._text("ls-tree", commit, "--", path).split()
        return entry[2:3] == [self._text("hash-object", "--stdin", input=data)]

    def commit(self, parent: str | None, files: Mapping[str, bytes], removals: Iterable[str], message: str) -> str:
        """Create a commit on top of the parent and return its id, or return the parent if nothing would change."""
        self._git("read-tree", parent or "--empty")
        blobs = {path: self._text("hash-object", "-w", "--stdin", input=data) for path, data in files.items()}
        entries = [f"0 {'0' * len(parent or '')}\t{path}\0" for path in removals]
        entries += [f"100644 {blob}\t{path}\0" for path, blob in blobs.items()]
        self._git("update-index", "-z", "--index-info", input="".join(entries).encode())
        tree = self._text("write-tree", "--missing-ok")
        if parent and tree == self._text("rev-parse", f"{parent}^{{tree}}"):
            return parent
        return self._text("commit-tree", tree, *(["-p", parent] if parent else []), input=message.encode())

    def push(self, commit: str, refs: Iterable[str]) -> None:
        """Move all the refs to the commit atomically. If somebody else has moved one first, nothing happens."""
        try:
            self._git("push", "--quiet", "--atomic", "--no-thin", "origin", *(f"{commit}:{ref}" for ref in refs))
        except TidemillError as error:
            if not _LOST_A_RACE.search(str(error)):
                raise

    def delete(self, ref: str) -> None:
        """Delete a branch or a tag on the server."""
        self._git("push", "--quiet", "origin", f":{ref}")

    def _text(self, *arguments: str, input: bytes = b"") -> str:
        return self._git(*arguments, input=input).decode(errors="replace").strip()

    def _git(self, *arguments: str, input: bytes = b"") -> bytes:
        done = subprocess.run(
            ["git", *arguments], cwd=self._folder, env=self._environment, input=input, capture_output=True
        )
        if done.returncode == 0:
            return done.stdout
        said = " ".join(done.stderr.decode(errors="replace").split())[:400]
        if status := re.search(r"(?:returned error:|HTTP) (\d{3})\b", said):
            raise status_error(int(status[1]), arguments[0])
        if "could not read Username" in said or "Authentication failed" in said:
            raise status_error(401, arguments[0])
        kind = TidemillError if "rejected" in said and "Internal" not in said else Outage
        raise kind(f"Gitea: git {arguments[0]} failed: {said}")
