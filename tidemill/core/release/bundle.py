"""The files that a destination is given, the interface of a destination, and the checks that all of them share."""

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
from tidemill.core.store.artifact import RECORD

SPARE_CARD = "tidemill-card.md"
"""The name under which the model card is published when the destination's `README.md` is somebody else's."""
_IDENTITY = ("project", "key", "version", "digest")
_MOST_BYTES_HASHED = 2**24


@dataclass(frozen=True)
class ReleaseBundle:
    """The files of one release as they are published, which hold no manifest, local path or text of the user's."""

    key: str
    version: int
    project: str
    folder: Path
    files: Mapping[str, str]
    """The SHA-256 of each file by its relative path, including the model card and the release record."""

    def is_recorded_in(self, record: bytes | None) -> bool:
        """Return whether a release record names this project, product, version and content digest."""
        ours = json.loads((self.folder / RECORD).read_bytes())
        with suppress(ValueError, KeyError, TypeError):
            return all(json.loads(record or b"")[name] == ours[name] for name in _IDENTITY)
        return False

    def problem_with_record(self, record: bytes | None) -> str | None:
        """Return a message if a destination's current record is missing or is not this release's."""
        if self.is_recorded_in(record):
            return None
        return f"its {RECORD} is not that of v{self.version}" if record else f"it has no {RECORD}"

    def problem_with_copy(self, size_of: Callable[[str], int | None], digest_of: Callable[[str], str]) -> str | None:
        """Return a message on the first file of a copy that is missing or differs. Large ones count by size only."""
        for name, digest in self.files.items():
            size = size_of(name)
            if size is None:
                return f"v{self.version}/{name} is missing"
            same_size = size == (self.folder / name).stat().st_size
            if not same_size or (size <= _MOST_BYTES_HASHED and digest_of(name) != digest):
                return f"v{self.version}/{name} has changed"
        return None

    def problem_with_tree(self, holds: Callable[[str], bool]) -> str | None:
        """Return a message on the first file that a repository lacks, apart from the card, which people may edit."""
        wrong = (name for name in self.files if name not in (CARD, RECORD) and not holds(name))
        return next((f"{name} is missing or has changed" for name in wrong), None)


class Destination(Protocol):
    """A place that releases are published to: a folder, an S3 prefix, or a Gitea or Hub repository."""

    @property
    def name(self) -> str:
        """The URL or path that identifies the destination. It holds no secret."""

    def publish(self, bundle: ReleaseBundle) -> str:
        """Upload the bundle, read it back, and return the address where people find it. It is safe to repeat."""

    def record(self) -> bytes | None:
        """Return the record of the release that is current at the destination, or None if there is none."""

    def problem_with(self, bundle: ReleaseBundle) -> str | None:
        """Return a message if the bundle is not complete and current there. No large file is downloaded."""

    @property
    def keeps_history(self) -> bool:
        """Whether a release's files outlive its removal, as they do in a repository's commits."""

    def versions(self, key: str) -> set[int]:
        """Return the version numbers that the product already has at the destination."""

    def remove(self, project: str, key: str, version: int) -> None:
        """Remove a release other than the current one, if the path is still this project's. It is safe to repeat."""


@dataclass(frozen=True)
class RepositoryChange:
    """The files to write and to delete so that a repository's folder holds a bundle."""

    files: dict[str, Path]
    digests: dict[str, str]
    record: bytes
    removals: list[str]


def repository_change(bundle: ReleaseBundle, read: Callable[[str], bytes | None], where: str) -> RepositoryChange:
    """Return the change that publishes the bundle. `read` returns a file of the folder as it is now, or None."""
    earlier = require_own_record(bundle.project, bundle.key, read(RECORD), where).get("files", {})
    card = read(CARD)
    foreign = card is not None and hashlib.sha256(card).hexdigest() != earlier.get(CARD)
    names = {SPARE_CARD if name == CARD and foreign else name: name for name in bundle.files if name != RECORD}
    digests = {name: bundle.files[local] for name, local in names.items()}
    record = json.loads((bundle.folder / RECORD).read_bytes()) | {"files": digests}
    return RepositoryChange(
        files={name: bundle.folder / local for name, local in names.items()},
        digests=digests,
        record=(json.dumps(record, indent=2, ensure_ascii=False) + "\n").encode(),
        removals=[name for name in earlier if name not in names and name != CARD and is_safe_relative_path(name)],
    )


def require_own_record(project: str, key: str, record: bytes | None, where: str) -> dict[str, Any]:
    """Parse a destination's release record, and raise if it is another project's or product's. None gives {}."""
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
    """Return the numbers of those names that are a version, such as 3 for "v3"."""
    matches = (re.fullmatch(f"{re.escape(prefix)}([0-9]{{1,9}})", name) for name in names)
    return {int(match[1]) for match in matches if match}


def is_safe_relative_path(name: str) -> bool:
    """Return whether a path stays inside its folder, and out of `.git`."""
    path = PurePosixPath(name)
    return bool(path.parts) and not path.is_absolute() and not {"..", ".git"} & {part.lower() for part in path.parts}


def git_blob_id(data: bytes) -> str:
    """Return the id that git gives to a file with this content."""
    return hashlib.sha1(b"blob %d\0" % len(data) + data, usedforsecurity=False).hexdigest()


def check_read_back(where: str, name: str, chunks: Iterable[bytes], expected: str) -> None:
    """Raise an error unless the bytes that a destination gave back have the expected SHA-256."""
    digest = hashlib.sha256()
    for chunk in chunks:
        digest.update(chunk)
    if digest.hexdigest() != expected:
        raise TidemillError(f"{where} gave back other bytes for {name} than were sent. Check the server's storage.")
