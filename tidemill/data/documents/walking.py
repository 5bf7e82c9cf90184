"""Listing the files of a folder or of an S3 prefix, each with a version that changes when its bytes do."""

import os
import re
import stat
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from more_itertools import map_reduce

from tidemill.core import s3

# Where file servers, desktops and sync tools keep deleted files and old copies.
_BINS = re.compile(
    r"(?i)(?:^|/)(?:[#@$]recycle(?:\.bin)?|recycler|\.trash[^/]*|[#@~.]snapshots?|@recently-snapshot|@eadir|__macosx"
    r"|lost\+found|system volume information|network trash folder)/"
)
_HIDDEN = re.compile(r"(?:^|/)(?:\.(?!\.?/)[^/]+/|\.(?:_|trashed-)[^/]*$)")


@dataclass(frozen=True)
class File:
    """One listed file."""

    path: str
    """Its path below the folder or prefix, with `/` between the names."""
    size: int = 0
    version: str = ""
    """An ETag, or a local file's times. It is empty for a broken link, or anything else that is no ordinary file."""
    inode: tuple[int, int] | None = None
    """The device and inode numbers of a local file, which all its hard and symbolic links share."""


@dataclass
class Tree:
    """All the files below a folder, with what its links reveal about them."""

    files: list[File] = field(default_factory=list)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """All the paths of each file that symbolic or hard links give more than one."""
    dangling: list[str] = field(default_factory=list)
    """The links that lead nowhere. They are among the files too."""


def is_waste(path: str) -> bool:
    """Return whether a path lies in a recycle bin, a snapshot or a hidden folder, or is a resource fork."""
    return bool(_BINS.search(path) or _HIDDEN.search(path))


def walk(top: Path, enter: Callable[[str], bool] = lambda _: True) -> Tree:
    """List every file below a folder, following links and skipping recycle bins and hidden folders.

    A folder with several paths is listed under the first alone. `enter` is asked whether to go into each folder. A
    folder that cannot be listed raises `OSError`.
    """

    def stop(error: OSError) -> None:
        raise error

    tree, real_top = Tree(), top.resolve()
    listed: dict[Path, str] = {}
    same_folders: list[tuple[str, str]] = []
    for parent, folders, names in os.walk(top, onerror=stop, followlinks=True):
        here = "".join(f"{name}/" for name in Path(parent).relative_to(top).parts)
        real = Path(parent).resolve()
        if real in listed:
            same_folders.append((listed[real], here))
            folders.clear()
            continue
        listed[real] = here
        wanted = (name for name in sorted(folders) if not is_waste(f"{here}{name}/") and enter(here + name))
        folders[:] = [name for name in wanted if not _leads_to_a_bin(Path(parent, name), real_top)]
        for name in names:
            path = Path(parent, name)
            if not _leads_to_a_bin(path, real_top):
                try:
                    tree.files.append(local_file(here + name, path.stat()))
                except OSError:
                    tree.files.append(File(here + name))
                    if path.is_symlink():
                        tree.dangling.append(here + name)
    tree.aliases = _aliases(tree.files, same_folders)
    return tree


def list_prefix(client: Any, bucket: str, prefix: str) -> list[File]:
    """Return the objects whose keys start with the prefix, each under the rest of its key. Folders are left out."""
    objects = (each for each in s3.list_objects(client, bucket, prefix) if not each["Key"].endswith("/"))
    return [File(each["Key"].removeprefix(prefix), each["Size"], each["ETag"]) for each in objects]


def local_file(path: str, status: os.stat_result) -> File:
    """Return the entry of a local file, given what `stat` says of it."""
    inode = (status.st_dev, status.st_ino) if status.st_ino else None  # some network file systems give every file 0
    return File(path, status.st_size, local_version(status), inode)


def local_version(status: os.stat_result) -> str:
    """Return a text that changes whenever a local file does, or nothing for what is not an ordinary file."""
    # No program can set the change time back, so it shows an overwrite that kept size and date.
    return f"{status.st_mtime_ns}-{status.st_ctime_ns}" if stat.S_ISREG(status.st_mode) else ""


def _leads_to_a_bin(link: Path, top: Path) -> bool:
    """Return whether the path is a link into a recycle bin or a snapshot.

    Other hidden folders do not count: git-annex and Kubernetes keep live files there, behind links.
    """
    if not link.is_symlink():
        return False
    return bool(_BINS.search(f"{os.path.relpath(os.path.realpath(link), top)}/"))


def _aliases(files: list[File], same_folders: list[tuple[str, str]]) -> dict[str, list[str]]:
    """Return all the paths of each file that has several, whether by links to it or to a folder above it."""
    by_inode = map_reduce(files, keyfunc=lambda file: file.inode or file.path, valuefunc=lambda file: file.path)
    aliases: dict[str, list[str]] = {}
    for paths in by_inode.values():
        others = [
            other + path.removeprefix(listed)
            for listed, other in same_folders
            if not other.startswith(listed)  # a link back to a folder above it gives no file another home
            for path in paths
            if path.startswith(listed)
        ]
        if len(paths) + len(others) > 1:
            aliases |= dict.fromkeys(paths, paths + others)
    return aliases
