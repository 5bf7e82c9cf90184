"""The ledger of each product: its versions, which of them is current, and what each destination holds."""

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
    """The ledger's entry for one numbered version of a product."""

    version: int
    state: Literal["intended", "released", "withdrawn", "abandoned"] = "intended"
    fingerprint: str
    digest: str
    created: datetime
    sources: dict[str, Reading]
    """The latest reading of each data source that is known to produce this artifact."""
    verdicts: list[Verdict]
    metrics: dict[str, Any]
    attachments: list[Input] = []
    """The evaluations whose reports lie in its folder, beside the files of the artifact."""
    destinations: dict[str, str] = {}
    """The address at which people find the release, by the name of each destination that has it."""
    partly_at: list[str] = []
    """The destinations at which publishing or removing it was begun and not finished."""
    in_history_at: list[str] = []
    """The repositories from which its tag was removed, and whose commits still hold its files."""
    pruned: bool = False
    """Whether its local folder has been deleted. The entry stays, so that the number is never used again."""

    @classmethod
    def placeholder(cls, version: int) -> Self:
        """Return an entry for a release of which nothing is known, so that its number is not used again."""
        blank = {"fingerprint": "", "digest": "", "sources": {}, "verdicts": [], "metrics": {}}
        return cls.model_validate(blank | {"version": version, "state": "withdrawn", "created": 0, "pruned": True})

    @property
    def restorable(self) -> bool:
        """Whether a rollback can return to it: it was once released, and its local folder still exists."""
        return self.state in ("released", "withdrawn") and not self.pruned


class Ledger(Versioned):
    """The record of one product's releases, and of what is current, unfinished, waiting or refused."""

    format: int = 2
    project: str
    """A random id that marks this ledger's paths at its destinations."""
    releases: list[Release] = []
    current: int | None = None
    intent: int | None = None
    """The version that is being made current. It is written before anything is published."""
    published: dict[str, int | None] = {}
    """The version that was last read back from each destination, or None while one is being written there."""
    overruled: dict[str, str] = {}
    """By destination, the digest of another home's release there, which `tidemill adopt` allows to be replaced."""
    held: bool = False
    """Whether new releases are on hold, as they are from a rollback until the next approval."""
    waiting: str | None = None
    """The digest of a candidate that passed and awaits approval."""
    approved: str | None = None
    """The digest of the candidate that the user has approved."""
    refusal: str | None = None
    """Why the last candidate was not released."""
    accepted_losses: list[str] = []
    """Documents of the current release whose loss the user has confirmed."""
    accepted_sizes: dict[str, int] = {}
    """The bytes to which the user has confirmed that a group of its text sources may shrink."""

    def release(self, version: int | None) -> Release | None:
        """Return the entry for this version, or None if there is none."""
        return next((each for each in self.releases if each.version == version), None)

    def hold_at(self, version: int) -> None:
        """Withdraw every release after this version, and put new ones on hold until the next approval."""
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
        """Return the local folder of one version."""
        return self.folder / f"v{version}"

    def versions(self) -> set[int]:
        """Return the versions that have a local folder."""
        return versions_among(path.name for path in self.folder.glob("v*"))

    def artifact(self, version: int) -> Artifact:
        """Return the local folder of one version as an artifact."""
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
        """Write the ledger to disk, atomically."""
        ledger.write(self.ledger_file)

    def locked(self, on_wait: Callable[[], None] = lambda: None) -> AbstractContextManager[int]:
        """Return a context manager that holds the lock on the product's ledger."""
        return locked(self.home / "locks" / f"{self.key}-ledger", on_wait)

    @contextmanager
    def open(self, on_wait: Callable[[], None] = lambda: None) -> Iterator[Ledger]:
        """Lock the ledger and yield it. Changes to it are kept only if `save` is called."""
        with self.locked(on_wait):
            ledger = self.read()
            ledger.project = ledger.project or project_id(self.home)
            yield ledger


def project_id(home: Path) -> str:
    """Return the random id that marks this project's releases, creating it on first use."""
    path = home / "releases" / "project-id"
    with locked(home / "locks" / "project-id"):
        if not path.exists():
            write_atomically(path, uuid.uuid4().hex)
        return path.read_text().strip()
