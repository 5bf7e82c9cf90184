"""The Hugging Face Hub as a destination."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, RepoFile, get_session, hf_hub_url
from huggingface_hub.errors import (
    HfHubHTTPError,
    RemoteEntryNotFoundError,
    RepositoryNotFoundError,
    RevisionNotFoundError,
)
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status

from tidemill.core.errors import Outage, TidemillError
from tidemill.core.models.pinned import hub_errors
from tidemill.core.models.xet import falling_back_to_http
from tidemill.core.release.bundle import (
    RECORD,
    ReleaseBundle,
    RepositoryChange,
    check_read_back,
    git_blob_id,
    repository_change,
    require_own_record,
    versions_among,
)
from tidemill.core.release.settings import Target

_ATTEMPTS = 4


@dataclass(frozen=True)
class HubDestination:
    """Publishes each release as one commit and one tag in a model or dataset repository on the Hub."""

    target: Target
    keeps_history = True

    @property
    def name(self) -> str:
        return self.target.name

    @cached_property
    def api(self) -> HfApi:
        """The Hub client, which uses the mirror in HF_ENDPOINT if that is set."""
        return HfApi(endpoint=os.environ.get("HF_ENDPOINT"), library_name="tidemill")

    @property
    def repo_type(self) -> str:
        """The kind of repository: "model" or "dataset"."""
        return "dataset" if self.target.url.startswith("hf://datasets/") else "model"

    def publish(self, bundle: ReleaseBundle) -> str:
        """Commit the bundle, read it back, tag it, and return the tag's web address."""
        repository, tag = self.target.repository, self.target.tag(bundle.key, bundle.version)
        with hub_errors(self.name):
            self._ensure_branch()
            commit, change = falling_back_to_http(partial(self._commit, bundle))
            for name, digest in (change.digests | {RECORD: hashlib.sha256(change.record).hexdigest()}).items():
                check_read_back(f"The Hugging Face Hub, at {self.name},", name, self._stream(commit, name), digest)
            self.api.create_tag(repository, tag=tag, revision=commit, repo_type=self.repo_type, exist_ok=True)
        kind = "datasets/" if self.repo_type == "dataset" else ""
        return f"{self.api.endpoint}/{kind}{repository}/tree/{tag}/{self.target.below}".rstrip("/")

    def record(self) -> bytes | None:
        """Return the release record at the head of the branch, or None if there is none."""
        with hub_errors(self.name), suppress(RepositoryNotFoundError, RevisionNotFoundError):
            return self._read(self.target.branch or "main", RECORD)
        return None

    def problem_with(self, bundle: ReleaseBundle) -> str | None:
        """Return a message if the branch's head is not this release, or a file or the tag is missing."""
        if fault := bundle.problem_with_record(self.record()):
            return fault
        tag = self.target.tag(bundle.key, bundle.version)
        with hub_errors(self.name):
            fault = self._problem_with_tree(bundle, self.target.branch or "main")
        return fault or (None if bundle.version in self.versions(bundle.key) else f"the tag {tag} is missing")

    def versions(self, key: str) -> set[int]:
        """Return the versions that have a tag in the repository."""
        with hub_errors(self.name):
            tags = self.api.list_repo_refs(self.target.repository, repo_type=self.repo_type).tags
        return versions_among((each.name for each in tags), self.target.tag_prefix(key))

    def remove(self, project: str, key: str, version: int) -> None:
        """Delete the tag of one version. Its commit stays in the history."""
        if version in self.versions(key):
            tag = self.target.tag(key, version)
            with hub_errors(self.name):
                require_own_record(project, key, self._read(tag, RECORD), f"{self.name} on the Hub")
                self.api.delete_tag(self.target.repository, tag=tag, repo_type=self.repo_type)

    def _problem_with_tree(self, bundle: ReleaseBundle, revision: str) -> str | None:
        paths = list(map(self.target.inside, bundle.files))
        found = self.api.get_paths_info(self.target.repository, paths, revision=revision, repo_type=self.repo_type)
        files = {each.path: each for each in found if isinstance(each, RepoFile)}

        def holds(name: str) -> bool:
            file = files.get(self.target.inside(name))
            if not file:
                return False
            if file.lfs:
                return file.lfs.sha256 == bundle.files[name]
            return file.blob_id == git_blob_id((bundle.folder / name).read_bytes())

        return bundle.problem_with_tree(holds)

    def _ensure_branch(self) -> None:
        repository = self.target.repository
        try:
            info = self.api.repo_info(repository, repo_type=self.repo_type)
        except RepositoryNotFoundError:
            self.api.create_repo(repository, repo_type=self.repo_type, private=self.target.private, exist_ok=True)
            info = self.api.repo_info(repository, repo_type=self.repo_type)
        self.target.require_privacy(f"{self.name} is public on the Hub", bool(info.private))
        if self.target.branch:
            self.api.create_branch(repository, branch=self.target.branch, repo_type=self.repo_type, exist_ok=True)

    def _commit(self, bundle: ReleaseBundle) -> tuple[str, RepositoryChange]:
        """Commit the bundle on the branch's head, starting again if somebody else commits first."""
        repository, branch = self.target.repository, self.target.branch or "main"
        for _ in range(_ATTEMPTS):
            head = str(self.api.repo_info(repository, repo_type=self.repo_type, revision=branch).sha)
            change = repository_change(bundle, partial(self._read, head), f"{self.name} on the Hub")
            if self._read(head, RECORD) == change.record and not self._problem_with_tree(bundle, head):
                return head, change
            contents: dict[str, Path | bytes] = {**change.files, RECORD: change.record}
            operations: list[CommitOperationAdd | CommitOperationDelete] = [
                CommitOperationAdd(self.target.inside(name), content) for name, content in contents.items()
            ]
            if gone := list(map(self.target.inside, change.removals)):  # the Hub refuses to delete what is not there
                present = self.api.get_paths_info(repository, gone, revision=head, repo_type=self.repo_type)
                operations += [CommitOperationDelete(each.path, is_folder=False) for each in present]
            try:
                return self.api.create_commit(
                    repository,
                    operations,
                    commit_message=self.target.commit_message(bundle.key, bundle.version),
                    repo_type=self.repo_type,
                    revision=branch,
                    parent_commit=head,
                ).oid, change
            except HfHubHTTPError as error:
                if error.response.status_code not in (409, 412):
                    raise
            except RuntimeError as error:  # how the client wraps whatever broke an upload
                if isinstance(error.__cause__, HfHubHTTPError):
                    raise error.__cause__ from None
                raise Outage(f"{self.name}: an upload to the Hugging Face Hub broke off.") from error
            except ValueError as error:
                raise TidemillError(f"{self.name}: the Hugging Face Hub refused it: {error}") from error
        raise Outage(f"{self.name}: others keep committing to this branch on the Hugging Face Hub.")

    def _stream(self, commit: str, name: str) -> Iterator[bytes]:
        url = hf_hub_url(
            self.target.repository,
            self.target.inside(name),
            repo_type=self.repo_type,
            revision=commit,
            endpoint=self.api.endpoint,
        )
        with get_session().stream(
            "GET", url, headers=build_hf_headers(), follow_redirects=True, timeout=60
        ) as response:
            hf_raise_for_status(response)
            yield from response.iter_bytes(2**20)

    def _read(self, commit: str, name: str) -> bytes | None:
        try:
            return b"".join(self._stream(commit, name))
        except RemoteEntryNotFoundError:
            return None
