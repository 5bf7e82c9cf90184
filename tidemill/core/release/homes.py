"""Telling a project's home from copies of it, which have the same project id and would pass for it at a destination."""

import socket
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Self

from tidemill.core.settings import Record
from tidemill.core.store.locks import locked
from tidemill.core.store.versioned import Versioned


class HomeLocation(Record):
    """The path, host and inode of a home folder. A copy has others, while a move on one disk keeps the inode."""

    path: str
    host: str
    inode: int
    """The inode of the home's `releases` folder."""

    @classmethod
    def of(cls, home: Path) -> Self:
        """Return where this home folder lies now."""
        return cls(path=str(home.resolve()), host=socket.gethostname(), inode=(home / "releases").stat().st_ino)

    def continues(self, earlier: "HomeLocation") -> bool:
        """Return whether this is the earlier home itself: unchanged, renamed, remounted, or restored in its place."""
        if self.path == earlier.path:
            return self.inode == earlier.inode or self.host == earlier.host
        return self.inode == earlier.inode and not earlier.is_occupied()  # a snapshot keeps its inodes

    def is_occupied(self) -> bool:
        """Return whether some project's home still lies at this path."""
        with suppress(OSError):
            return Path(self.path, "releases", "project-id").exists()
        return False


class _Writers(Versioned):
    homes: dict[str, HomeLocation] = {}
    """By the name of a destination or the URL of a store, where this home lay when it last wrote there."""


def other_writer(home: Path, name: str) -> HomeLocation | None:
    """Return the location of the home that writes to a destination or a store, if this home is a copy of it."""
    writer = _read(home).homes.get(name)
    return writer if writer and not HomeLocation.of(home).continues(writer) else None


def original_of(home: Path) -> str | None:
    """Return the path of the home that this one was copied from, if that is still there."""
    writers = filter(None, (other_writer(home, name) for name in _read(home).homes))
    return next((each.path for each in writers if each.path != str(home.resolve()) and each.is_occupied()), None)


def become_writer(home: Path, names: Iterable[str]) -> None:
    """Record that this home, where it lies now, writes to these destinations or stores."""
    with locked(home / "locks" / "homes"):
        (home / "releases").mkdir(exist_ok=True)
        writers, here = _read(home), dict.fromkeys(names, HomeLocation.of(home))
        if not here.items() <= writers.homes.items():
            writers.homes |= here
            writers.write(_file(home))


def _read(home: Path) -> _Writers:
    return _Writers.read(_file(home)) if _file(home).exists() else _Writers()


def _file(home: Path) -> Path:
    return home / "releases" / "homes.json"
