"""Globs over a document's path, read as `.gitignore` reads them, in any letter case."""

import unicodedata
from fnmatch import fnmatchcase


def matches(source: str, glob: str) -> bool:
    """`*` stays within a name and `**` spans folders. A bare name matches at any depth, a folder all below it."""
    glob = _plain(glob).strip().replace("\\", "/")
    anchored = "/" in glob.rstrip("/")
    patterns = [part for part in glob.split("/") if part not in ("", ".")]
    names = _plain(source).split("/")
    reached = {0} if anchored else set(range(len(names)))
    for pattern in patterns:
        if pattern == "**":
            reached = set(range(min(reached), len(names))) if reached else set()
        else:
            fitting = (at for at in reached if at < len(names))
            reached = {at + 1 for at in fitting if names[at] == pattern or fnmatchcase(names[at], pattern)}
    return bool(reached)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
