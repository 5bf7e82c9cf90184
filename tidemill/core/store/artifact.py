"""An artifact is an immutable folder with a manifest."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from tidemill.core.files import sha256_of
from tidemill.core.settings import Record
from tidemill.core.store.versioned import Versioned
from tidemill.core.views import View

MANIFEST = "manifest.json"
CARD = "README.md"


class Input(Record):
    key: str
    fingerprint: str
    digest: str


class Manifest(Versioned):
    key: str
    fingerprint: str
    version: int
    """Of the build that wrote it."""
    digest: str
    """Of the content: every file but the card, the charts and those that hold timings."""
    basis: str
    """The fingerprint less the inputs: what two artifacts of one recipe share."""
    created: datetime
    seconds: float
    settings: dict[str, Any]
    resolved: dict[str, Any]
    inputs: dict[str, Input]
    parent: Input | None = None
    documents: dict[str, str]
    """The id and source of every document that went in."""
    files: dict[str, str]
    metrics: dict[str, Any]
    views: dict[str, View]
    libraries: dict[str, str]


@dataclass(frozen=True)
class Artifact:
    path: Path
    manifest: Manifest

    @classmethod
    def open(cls, path: Path) -> Self:
        return cls(path, Manifest.read(path / MANIFEST))

    @property
    def metrics(self) -> dict[str, Any]:
        return self.manifest.metrics

    def as_input(self) -> Input:
        return Input(key=self.manifest.key, fingerprint=self.manifest.fingerprint, digest=self.manifest.digest)

    def damaged_files(self) -> list[str]:
        """The files that are missing or no longer match the manifest."""
        return [
            name
            for name, digest in self.manifest.files.items()
            if not (self.path / name).is_file() or sha256_of(self.path / name) != digest
        ]


class Reading(Record):
    """When a source was looked at, and the artifact that it gave."""

    fingerprint: str
    at: datetime
    number: int = 0
    """Counts a home's readings. Those stored in format 1 have none, and come before all that do."""

    @property
    def order(self) -> tuple[int, datetime]:
        """Sorts readings from the earliest. Clocks jump, so the time decides only among those without a number."""
        return self.number, self.at


def read_earlier(sources: Mapping[str, Reading], others: Mapping[str, Reading]) -> bool:
    """Whether some source was read for the first before it was read for the others."""
    return any(key in others and reading.order < others[key].order for key, reading in sources.items())


class ArtifactRef(Versioned):
    """What passes between steps in place of files."""

    format: int = 2
    key: str
    fingerprint: str
    sources: dict[str, Reading]
    """By the key of each asset without inputs that this one descends from."""
