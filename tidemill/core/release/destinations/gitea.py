"""Gitea as a destination: large files stream into LFS, then one atomic push moves the branch and sets the tag.

The contents API would hold each file in memory as base64, and stores an LFS pointer as an LFS object once
`.gitattributes` covers its path.
"""

import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from tidemill.core.errors import Outage
from tidemill.core.release.bundle import (
    RECORD,
    ReleaseBundle,
    check_read_back,
    repository_change,
    require_own_record,
    versions_among,
)
from tidemill.core.release.destinations.git import GitRemote
from tidemill.core.release.destinations.gitea_api import GiteaApi, authorization
from tidemill.core.release.settings import GiteaSettings, Target

_ATTRIBUTES = ".gitattributes"
_BEGIN, _END = b"# tidemill: begin\n", b"# tidemill: end\n"
_LARGE = 2**20
_ATTEMPTS = 6


@dataclass(frozen=True)
class GiteaDestination:
    """Publishes each release as one commit and one tag in a Gitea repository."""

    target: Target
    server: GiteaSettings
    keeps_history = True

    @property
    def name(self) -> str:
        return self.target.name.replace("gitea://", f"{self.server.url}/", 1)

    def publish(self, bundle: ReleaseBundle) -> str:
        """Commit and tag the bundle, creating the repository if need be, and return the tag's web address."""
        api = GiteaApi(self.server, self.target.repository)
        repository = api.ensure_repository(self.target.private)
        self.target.require_privacy(f"Gitea: {self.target.repository} is public", repository["private"])
        default = f"refs/heads/{repository['default_branch']}"
        branch = f"refs/heads/{self.target.branch}" if self.target.branch else default
        tag = self.target.tag(bundle.key, bundle.version)
        url = f"{self.server.url}/{self.target.repository}"
        large, stored = _large_files(bundle), False
        with self._remote() as remote:
            # The loop ends only when the server's own branch is seen to hold the release, which is the read-back.
            for _ in range(_ATTEMPTS):
                refs = remote.refs()
                start = branch if branch in refs else default
                head = remote.fetch(start, refs[start]) if start in refs else None
                commit = self._commit(remote, head, bundle, large)
                if not stored:  # only now is the path known to be ours
                    api.upload({sha: bundle.folder / name for name, sha in large.items()})
                    for name, sha in large.items():
                        check_read_back(f"Gitea, at {self.name},", name, api.download(sha), sha)
                    stored = True
                behind = [branch] if commit != head or branch not in refs else []
                behind += [f"refs/tags/{tag}"] if f"refs/tags/{tag}" not in refs else []
                if not behind:
                    return f"{url}/src/tag/{quote(tag)}/{quote(self.target.below)}".rstrip("/")
                remote.push(commit, behind)
        raise Outage(f"Gitea: others keep committing to {self.name}.")

    def record(self) -> bytes | None:
        """Return the release record at the head of the branch, or None if there is none."""
        with self._remote() as remote:
            return remote.read(self._head(remote)[0], self.target.inside(RECORD))

    def problem_with(self, bundle: ReleaseBundle) -> str | None:
        """Return a message if the branch's head is not this release, or a file, an LFS object or the tag is missing."""
        large, tag = _large_files(bundle), self.target.tag(bundle.key, bundle.version)
        with self._remote() as remote:
            head, refs = self._head(remote)
            if fault := bundle.problem_with_record(remote.read(head, self.target.inside(RECORD))):
                return fault
            api = GiteaApi(self.server, self.target.repository)
            lost = api.lacks({sha: bundle.folder / name for name, sha in large.items()})

            def holds(name: str) -> bool:
                content = _in_git(bundle.folder / name, large.get(name))
                return large.get(name) not in lost and remote.holds(str(head), self.target.inside(name), content)

            return bundle.problem_with_tree(holds) or (
                None if f"refs/tags/{tag}" in refs else f"the tag {tag} is missing"
            )

    def versions(self, key: str) -> set[int]:
        """Return the versions that have a tag in the repository."""
        with self._remote() as remote:
            return versions_among(remote.refs(), f"refs/tags/{self.target.tag_prefix(key)}")

    def remove(self, project: str, key: str, version: int) -> None:
        """Delete the tag of one version. Its commit stays in the history."""
        tag = f"refs/tags/{self.target.tag(key, version)}"
        with self._remote() as remote:
            if commit := remote.refs().get(tag):
                record = remote.read(remote.fetch(tag, commit), self.target.inside(RECORD))
                require_own_record(project, key, record, f"Gitea: {self.name}")
                remote.delete(tag)

    @contextmanager
    def _remote(self) -> Iterator[GitRemote]:
        url = f"{self.server.url}/{self.target.repository}.git"
        with tempfile.TemporaryDirectory(prefix="tidemill-git-") as scratch:
            yield GitRemote(Path(scratch), url, authorization(), self.server.ca_bundle)

    def _head(self, remote: GitRemote) -> tuple[str | None, dict[str, str]]:
        """Return the commit of the destination's branch, if the repository and the branch exist, and all refs."""
        default = GiteaApi(self.server, self.target.repository).describe().get("default_branch")
        if not default:
            return None, {}
        refs, branch = remote.refs(), f"refs/heads/{self.target.branch or default}"
        return remote.fetch(branch, refs[branch]) if branch in refs else None, refs

    def _commit(self, remote: GitRemote, head: str | None, bundle: ReleaseBundle, large: dict[str, str]) -> str:
        def read(name: str) -> bytes | None:
            return remote.read(head, self.target.inside(name))

        change = repository_change(bundle, read, f"Gitea: {self.name}")
        files = {name: _in_git(path, large.get(name)) for name, path in change.files.items()}
        files |= {RECORD: change.record, _ATTRIBUTES: _attributes(read(_ATTRIBUTES) or b"", list(large))}
        return remote.commit(
            head,
            {self.target.inside(name): data for name, data in files.items()},
            map(self.target.inside, change.removals),
            self.target.commit_message(bundle.key, bundle.version),
        )


def _large_files(bundle: ReleaseBundle) -> dict[str, str]:
    return {name: sha for name, sha in bundle.files.items() if _belongs_in_lfs(bundle.folder / name)}


def _belongs_in_lfs(path: Path) -> bool:
    with path.open("rb") as file:
        return path.stat().st_size >= _LARGE or b"\0" in file.read(8000)


def _in_git(path: Path, sha256: str | None) -> bytes:
    """Return what git stores for a file: its bytes, or an LFS pointer if its SHA-256 is given."""
    if not sha256:
        return path.read_bytes()
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{sha256}\nsize {path.stat().st_size}\n".encode()


def _attributes(existing: bytes, names: list[str]) -> bytes:
    """Return a `.gitattributes` that keeps the user's lines, and adds ours to put these files in LFS."""
    theirs = re.sub(b"(?s)" + _BEGIN + b".*?" + _END, b"", existing)
    patterns = (re.sub(r"[\\*?\[]", r"\\\g<0>", name).replace(" ", "[[:space:]]") for name in names)
    ours = "".join(f"/{pattern} filter=lfs diff=lfs merge=lfs -text\n" for pattern in patterns)
    return theirs + (b"\n" if theirs and not theirs.endswith(b"\n") else b"") + _BEGIN + ours.encode() + _END
