"""One ledger per product: its versions, which is current, and what each destination holds."""

import uuid
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel

from tidemill.core.files import write_atomically
from tidemill.core.gates import Verdict
from tidemill.core.release.bundle import versions_among
from tidemill.core.store import Artifact, Reading
from tidemill.core.store.artifact import Input
from tidemill.core.store.locks import locked
from tidemill.core.store.versioned import Garbled, Versioned

_REMEDY = "Restore the latest from a backup, or run `tidemill adopt`."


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
    attachments: list[Input] = []
    """The evaluations whose reports lie in its folder, beside the files of the artifact."""
    destinations: dict[str, str] = {}
    """Each destination that has it, and where people find it there."""
    partly_at: list[str] = []
    """Destinations where publishing or removing it was begun and not finished."""
    in_history_at: list[str] = []
    """Repositories that have lost its tag, and whose commits still hold its files."""
    pruned: bool = False
    """Its local folder is gone. The entry stays, so that the number is never used again."""

    @classmethod
    def lost(cls, version: int) -> Self:
        """An entry that only keeps a number from being used again."""
        blank = {"fingerprint": "", "digest": "", "sources": {}, "verdicts": [], "metrics": {}}
        return cls.model_validate(blank | {"version": version, "state": "withdrawn", "created": 0, "pruned": True})

    @property
    def restorable(self) -> bool:
        return self.state in ("released", "withdrawn") and not self.pruned


class Ledger(Versioned):
    format: int = 2
    project: str
    """A random id that marks this ledger's paths at its destinations."""
    releases: list[Release] = []
    current: int | None = None
    intent: int | None = None
    """The version that is on its way to being current. Written before anything is published."""
    published: dict[str, int | None] = {}
    """The version read back from each destination; null while one is being written."""
    overruled: dict[str, str] = {}
    """By destination, the digest of a release that another home left there, and that `tidemill adopt` let go."""
    held: bool = False
    """Set by a rollback, until the next approval."""
    waiting: str | None = None
    """The digest of a candidate that passed and awaits approval."""
    approved: str | None = None
    refusal: str | None = None
    """Why the last candidate was not released."""
    accepted_losses: list[str] = []
    """Documents of the current release whose loss the user has confirmed."""
    accepted_sizes: dict[str, int] = {}
    """The bytes to which the user has confirmed that a group of its text sources may shrink."""

    def release(self, version: int | None) -> Release | None:
        return next((each for each in self.releases if each.version == version), None)

    def hold_at(self, version: int) -> None:
        """Withdraw all that came after a version, and hold releases until the next approval."""
        for each in self.releases:
            if each.state == "intended":
                each.state = "abandoned"
            elif each.state == "released" and each.version > version:
                each.state = "withdrawn"
        self.held, self.waiting, self.approved = True, None, None


@dataclass(frozen=True)
class ReleaseDirectory:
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

    @property
    def ledger_file(self) -> Path:
        return self.folder / "ledger.json"

    def read(self) -> Ledger:
        """Return the ledger, which is empty before the first release.

        One that is damaged, missing or older than the releases beside it raises `Garbled`: only the ledger knows
        what was withdrawn.
        """
        newest, path = max(self.versions(), default=0), self.ledger_file  # a folder is made after its entry
        if not path.exists():
            if newest or (self.folder / "current").is_symlink():
                raise Garbled(f"{path} is missing, and {self.key} has releases. {_REMEDY}")
            return Ledger(project="")
        try:
            ledger = Ledger.read(path)
        except Garbled as error:
            raise Garbled(f"{path} is damaged. {_REMEDY}") from error
        if newest > max((each.version for each in ledger.releases), default=0):
            raise Garbled(f"{path} does not know v{newest}. {_REMEDY}")
        return ledger

    def save(self, ledger: Ledger) -> None:
        ledger.write(self.ledger_file)

    def locked(self, on_wait: Callable[[], None] = lambda: None) -> AbstractContextManager[int]:
        return locked(self.home / "locks" / f"{self.key}-ledger", on_wait)

    @contextmanager
    def open(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[Ledger]:
        """The ledger under its lock. Changes last only through `save`."""
        with self.locked(on_wait):
            ledger = self.read()
            ledger.project = ledger.project or project_id(self.home)
            yield ledger


def project_id(home: Path) -> str:
    path = home / "releases" / "project-id"
    with locked(home / "locks" / "project-id"):
        if not path.exists():
            write_atomically(path, uuid.uuid4().hex)
        return path.read_text().strip()
