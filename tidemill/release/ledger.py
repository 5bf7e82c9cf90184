"""One ledger per product: its versions, which is current, and what each destination holds."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from tidemill.files import write_atomically
from tidemill.gates import Verdict
from tidemill.release.parcel import versions_among
from tidemill.store import Artifact, Reading
from tidemill.store.locks import locked
from tidemill.store.versioned import Versioned


class Release(BaseModel):
    version: int
    state: Literal["intended", "released", "withdrawn", "abandoned"] = "intended"
    fingerprint: str
    digest: str
    created: datetime
    sources: dict[str, Reading]
    """The latest reading of the sources that is known to give this artifact."""
    verdicts: list[Verdict]
    metrics: dict[str, Any]
    destinations: dict[str, str] = {}
    """Each destination that has it, and where people find it there."""
    partly_at: list[str] = []
    """Destinations where publishing or removing it was begun and not finished."""
    in_history_at: list[str] = []
    """Repositories that have lost its tag, and whose commits still hold its files."""
    pruned: bool = False
    """Its local folder is gone. The entry stays, so that the number is never used again."""

    @property
    def restorable(self) -> bool:
        return self.state in ("released", "withdrawn") and not self.pruned


class Ledger(Versioned):
    project: str
    """A random id that marks this ledger's paths at its destinations."""
    releases: list[Release] = []
    current: int | None = None
    intent: int | None = None
    """The version that is on its way to being current. Written before anything is published."""
    published: dict[str, int | None] = {}
    """The version read back from each destination; null while one is being written."""
    held: bool = False
    """Set by a rollback, until the next approval."""
    waiting: str | None = None
    """The digest of a candidate that passed and awaits approval."""
    approved: str | None = None
    refusal: str | None = None
    """Why the last candidate was not released."""
    accepted_losses: list[str] = []
    """Documents of the current release whose loss the user has confirmed."""

    def release(self, version: int | None) -> Release | None:
        return next((each for each in self.releases if each.version == version), None)


@dataclass(frozen=True)
class Shelf:
    """The local folder of one product's releases: `v1/`, `v2/`, the link `current` and the ledger."""

    home: Path
    key: str

    @property
    def folder(self) -> Path:
        return self.home / "releases" / self.key

    def path(self, version: int) -> Path:
        return self.folder / f"v{version}"

    def versions(self) -> set[int]:
        return versions_among(path.name for path in self.folder.glob("v*"))

    def artifact(self, version: int) -> Artifact:
        return Artifact.open(self.path(version))

    def read(self) -> Ledger:
        path = self.folder / "ledger.json"
        return Ledger.read(path) if path.exists() else Ledger(project="")

    def save(self, ledger: Ledger) -> None:
        ledger.write(self.folder / "ledger.json")

    @contextmanager
    def open(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[Ledger]:
        """The ledger under its lock. Changes last only through `save`."""
        with locked(self.home / "locks" / f"{self.key}-ledger", on_wait):
            ledger = self.read()
            ledger.project = ledger.project or project_id(self.home)
            yield ledger


def project_id(home: Path) -> str:
    path = home / "releases" / "project-id"
    with locked(home / "locks" / "project-id"):
        if not path.exists():
            write_atomically(path, uuid.uuid4().hex)
        return path.read_text().strip()
