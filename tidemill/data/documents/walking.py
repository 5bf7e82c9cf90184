"""Walking a folder through its links, and knowing which paths are one file and which links lead nowhere."""

import os
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

# Where file servers, desktops and sync tools keep deleted files and old copies.
_BINS = re.compile(
    r"(?i)(?:^|/)(?:[#@$]recycle(?:\.bin)?|recycler|\.trash[^/]*|[#@~.]snapshots?|@recently-snapshot|@eadir|__macosx"
    r"|lost\+found|system volume information|network trash folder)/"
)
_HIDDEN = re.compile(r"(?:^|/)(?:\.(?!\.?/)[^/]+/|\.(?:_|trashed-)[^/]*$)")


@dataclass(frozen=True)
class File:
    path: str
    """Below the folder, with `/` between its names."""
    status: os.stat_result | None
    """None if it cannot be had, as for a link that leads nowhere."""


@dataclass
class Tree:
    files: list[File] = field(default_factory=list)
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """For each file that symbolic or hard links give several paths, all of them."""
    dangling: list[str] = field(default_factory=list)
    """The links that lead nowhere. They are among the files too."""


def is_waste(path: str) -> bool:
    """Whether a path lies in a recycle bin, a snapshot or a hidden folder, or is a file's resource fork."""
    return bool(_BINS.search(path) or _HIDDEN.search(path))


def walk(top: Path, enter: Callable[[str], bool] = lambda _: True) -> Tree:
    """List every file below a folder, but for waste. A folder with several paths is listed under the first alone.

    `enter` is asked about each folder's path. A folder that cannot be listed raises `OSError`.
    """

    def stop(error: OSError) -> None:
        raise error

    tree, real_top = Tree(), top.resolve()
    listed: dict[Path, str] = {}
    same_folders: list[tuple[str, str]] = []
    for parent, folders, names in os.walk(top, onerror=stop, followlinks=True):
        here = "".join(f"{name}/" for name in Path(parent).relative_to(top).parts)
        if (real := Path(parent).resolve()) in listed:
            same_folders.append((listed[real], here))
            folders.clear()
            continue
        listed[real] = here
        wanted = (name for name in sorted(folders) if not is_waste(f"{here}{name}/") and enter(here + name))
        folders[:] = [name for name in wanted if not _leads_to_a_bin(Path(parent, name), real_top)]
        for name in names:
            if not _leads_to_a_bin(path := Path(parent, name), real_top):
                status = _status(path)
                tree.files.append(File(here + name, status))
                if not status and path.is_symlink():
                    tree.dangling.append(here + name)
    tree.aliases = _aliases(tree.files, same_folders)
    return tree


def _leads_to_a_bin(link: Path, top: Path) -> bool:
    """Other hidden folders do not count: git-annex and Kubernetes keep live files there, behind links."""
    if not link.is_symlink():
        return False
    return bool(_BINS.search(f"{os.path.relpath(os.path.realpath(link), top)}/"))


def _status(path: Path) -> os.stat_result | None:
    with suppress(OSError):
        return path.stat()
    return None


def _aliases(files: list[File], same_folders: list[tuple[str, str]]) -> dict[str, list[str]]:
    by_inode: dict[object, list[str]] = defaultdict(list)
    for file in files:
        # Some network file systems give every file the inode 0.
        known = file.status and file.status.st_ino
        by_inode[(file.status.st_dev, known) if file.status and known else file.path].append(file.path)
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
