"""An artifact is an immutable folder with a manifest."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from tidemill.core.files import differing_files
from tidemill.core.settings import Record
from tidemill.core.store.versioned import Versioned
from tidemill.core.views import View

MANIFEST = "manifest.json"
CARD = "README.md"
ATTACHED = "release"
"""The folder of an evaluation whose files are released beside the artifact that it measured."""
RECORD = "tidemill-release.json"
"""The file that is added to a released artifact, and names its project, its version and its files."""
ArtifactId = tuple[str, str]
"""The key and the fingerprint that together identify an artifact."""


class Input(Record):
    """Identifies an artifact that a build reads, along with the digest that its content must have."""

    key: str
    fingerprint: str
    digest: str

    @property
    def id(self) -> ArtifactId:
        """The key and fingerprint under which the store has the artifact."""
        return self.key, self.fingerprint


class Manifest(Versioned):
    """The record that is stored with an artifact: what it was built from, its files' digests, and its metrics."""

    key: str
    fingerprint: str
    version: int
    """The version of the build that wrote the artifact."""
    digest: str
    """A digest of the artifact's files, leaving out the card, the charts and files that hold timings."""
    basis: str
    """A digest of all that the fingerprint covers except the inputs: the build, its settings and its models."""
    created: datetime
    seconds: float
    cpu_seconds: float = 0
    """Of the worker itself, without any processes that it started."""
    settings: dict[str, Any]
    resolved: dict[str, Any]
    inputs: dict[str, Input]
    parent: Input | None = None
    """The earlier artifact from which a warm start continued."""
    documents: dict[str, str]
    """The source path of every document that went into the artifact, by document id."""
    files: dict[str, str]
    """The SHA-256 of each file, by relative path."""
    metrics: dict[str, Any]
    views: dict[str, View]
    libraries: dict[str, str]


@dataclass(frozen=True)
class Artifact:
    """The output of one build: a folder of files that never changes, and its manifest."""

    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> Self:
        """Return the artifact in a folder, by reading its manifest."""
        return cls(path, Manifest.read(path / MANIFEST))

    @property
    def id(self) -> ArtifactId:
        """The key and fingerprint under which the store has the artifact."""
        return self.manifest.key, self.manifest.fingerprint

    @property
    def metrics(self) -> dict[str, Any]:
        return self.manifest.metrics

    @property
    def attached_files(self) -> dict[str, str]:
        """The SHA-256 of each file that this evaluation adds to a release, by its path in the release."""
        files, folder = self.manifest.files, f"{ATTACHED}/"
        return {name.removeprefix(folder): digest for name, digest in files.items() if name.startswith(folder)}

    def as_input(self) -> Input:
        """Return the record by which a later build names this artifact as its input."""
        return Input(key=self.manifest.key, fingerprint=self.manifest.fingerprint, digest=self.manifest.digest)

    def damaged_files(self) -> list[str]:
        """Hash the files, and return the names of those that are missing or differ from the manifest."""
        return differing_files(self.path, self.manifest.files)


class Reading(Record):
    """Records one reading of a data source: when it took place, and which artifact it produced."""

    fingerprint: str
    at: datetime
    number: int = 0
    """The reading's serial number within the project. Readings stored in format 1 have 0, and sort first."""

    @property
    def order(self) -> tuple[int, datetime]:
        """A sort key that puts earlier readings first. Clocks jump, so the time only breaks ties."""
        return self.number, self.at


def read_earlier(sources: Mapping[str, Reading], others: Mapping[str, Reading]) -> bool:
    """Return whether any of `sources` was read before the same source in `others` was."""
    return any(key in others and reading.order < others[key].order for key, reading in sources.items())


class ArtifactRef(Versioned):
    """A pointer to an artifact, which steps pass to each other in place of its files."""

    format: int = 2
    key: str
    fingerprint: str
    sources: dict[str, Reading]
    """The reading of each data source that the artifact descends from, by the source's asset key."""
