"""What a destination is given, and the rules that every destination keeps."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any, Protocol

from tidemill.core.errors import TidemillError
from tidemill.core.store import CARD

RECORD = "tidemill-release.json"
SPARE_CARD = "tidemill-card.md"
"""Where the card goes when `README.md` is somebody else's."""
_IDENTITY = ("project", "key", "version", "digest")
_MOST_BYTES_HASHED = 2**24


@dataclass(frozen=True)
class ReleaseBundle:
    """One release as it leaves the machine: no manifest, no local path, none of the user's text."""

    key: str
    version: int
    project: str
    folder: Path
    files: Mapping[str, str]
    """Path and SHA-256, with the card and the record among them."""

    def is_recorded_in(self, record: bytes | None) -> bool:
        """Whether a record is this release's. A repository's copy may name the card otherwise."""
        ours = json.loads((self.folder / RECORD).read_bytes())
        with suppress(ValueError, KeyError, TypeError):
            return all(json.loads(record or b"")[name] == ours[name] for name in _IDENTITY)
        return False

    def fault_in_record(self, record: bytes | None) -> str | None:
        """Say so if the record at the top of a destination is not this release's."""
        if self.is_recorded_in(record):
            return None
        return f"its {RECORD} is not that of v{self.version}" if record else f"it has no {RECORD}"

    def fault_in_copy(self, size_of: Callable[[str], int | None], digest_of: Callable[[str], str]) -> str | None:
        """Name the first file of a copy that is missing or differs. A large one is compared by its size alone."""
        for name, digest in self.files.items():
            if (size := size_of(name)) is None:
                return f"v{self.version}/{name} is missing"
            if size != (self.folder / name).stat().st_size or (
                size <= _MOST_BYTES_HASHED and digest_of(name) != digest
            ):
                return f"v{self.version}/{name} has changed"
        return None

    def fault_in_tree(self, holds: Callable[[str], bool]) -> str | None:
        """Name the first file that a repository does not hold. The card does not count: people may edit it."""
        wrong = (name for name in self.files if name not in (CARD, RECORD) and not holds(name))
        return next((f"{name} is missing or has changed" for name in wrong), None)


class Destination(Protocol):
    @property
    def name(self) -> str:
        """Tells it from every other destination. Holds no secret."""

    def publish(self, bundle: ReleaseBundle) -> str:
        """Make it hold the bundle, read that back, and say where people find it. Safe to repeat."""

    def record(self) -> bytes | None:
        """The record of the release that is current there, if there is one."""

    def fault_in(self, bundle: ReleaseBundle) -> str | None:
        """What keeps the bundle from being whole and current there, if anything does. It downloads no large file."""

    @property
    def keeps_history(self) -> bool:
        """Whether a release's files outlive its removal, as they do in a repository's commits."""

    def versions(self, key: str) -> set[int]:
        """The numbers that are taken there."""

    def remove(self, project: str, key: str, version: int) -> None:
        """Remove a release that is not the current one, if the path is still this project's. Safe to repeat."""


@dataclass(frozen=True)
class Change:
    """What turns a folder of a repository into the bundle."""

    files: dict[str, Path]
    digests: dict[str, str]
    record: bytes
    removals: list[str]


def change_for(bundle: ReleaseBundle, read: Callable[[str], bytes | None], where: str) -> Change:
    """`read` gives a small file of the destination's folder as it is now, or None."""
    earlier = claim(bundle.project, bundle.key, read(RECORD), where).get("files", {})
    card = read(CARD)
    foreign = card is not None and hashlib.sha256(card).hexdigest() != earlier.get(CARD)
    names = {SPARE_CARD if name == CARD and foreign else name: name for name in bundle.files if name != RECORD}
    digests = {name: bundle.files[local] for name, local in names.items()}
    record = json.loads((bundle.folder / RECORD).read_bytes()) | {"files": digests}
    return Change(
        files={name: bundle.folder / local for name, local in names.items()},
        digests=digests,
        record=(json.dumps(record, indent=2, ensure_ascii=False) + "\n").encode(),
        removals=[name for name in earlier if name not in names and name != CARD and is_below(name)],
    )


def claim(project: str, key: str, record: bytes | None, where: str) -> dict[str, Any]:
    """The record that the destination holds, unless it shows that the path is another's."""
    if record is None:
        return {}
    try:
        found = json.loads(record)
        owner, product = found["project"], found["key"]
        dict(found["files"]), int(found["version"]), found["digest"]
    except (ValueError, KeyError, TypeError):
        raise TidemillError(f"{where} has a {RECORD} that cannot be read. Restore or delete it.") from None
    if (owner, product) != (project, key):
        whose = f"this project's {product}" if owner == project else "another tidemill project"
        raise TidemillError(f"{where} belongs to {whose}. Choose another path, or delete its {RECORD} to take it over.")
    return dict(found)


def versions_among(names: Iterable[str], prefix: str = "v") -> set[int]:
    return {int(found[1]) for name in names if (found := re.fullmatch(f"{re.escape(prefix)}([0-9]{{1,9}})", name))}


def is_below(name: str) -> bool:
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and not {"..", ".git"} & {part.lower() for part in path.parts}


def git_blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def check_read_back(where: str, name: str, chunks: Iterable[bytes], expected: str) -> None:
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    if digest.hexdigest() != expected:
        raise TidemillError(f"{where} gave back other bytes for {name} than were sent. Check the server's storage.")
