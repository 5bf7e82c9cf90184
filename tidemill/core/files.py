"""Reading and hashing files, and writing them so that they appear whole or not at all."""

import codecs
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tidemill.core.errors import TidemillError, UsageError

_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def encoding_of(head: bytes) -> str:
    """Return the codec that a file's byte order mark declares, or else UTF-8. The codec drops the mark."""
    return next((codec for mark, codec in _BYTE_ORDER_MARKS if head.startswith(mark)), "utf-8-sig")


def read_text(path: Path, limit: int = 2**20) -> str:
    """Return the text of a small file that a user wrote, with Unix line ends.

    The file is UTF-8, or what its byte order mark says. One that is not, or has more than `limit` bytes, is an error.
    """
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise TidemillError(f"{path} cannot be read: {error.strerror}.") from error
    if len(data) > limit:
        raise TidemillError(f"{path} is larger than the limit of {limit:,} bytes.")
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TidemillError(f"{path}, line {line}: not UTF-8 or UTF-16 text. Save it as UTF-8.") from error
    if "\0" in text:
        raise TidemillError(f"{path} is binary, or UTF-16 without a byte order mark. Save it as UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_kernel_file(path: Path) -> str:
    """Return the stripped text of a file below /proc or /sys, or "" on a system that lacks it or hides it."""
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def write_atomically(path: Path, data: bytes | str, *, durable: bool = True) -> None:
    """Create or replace the file in one atomic step. With `durable` it also survives a power cut."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.draft")
    try:
        draft.write_bytes(data.encode() if isinstance(data, str) else data)
        if durable:
            flush(draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
    if durable:
        flush(path.parent)


def is_replaceable(path: Path, mark: str) -> bool:
    """Return whether the path is free, or holds an HTML page that has `mark` near its start and so is ours."""
    if not path.is_file():
        return not path.exists() and not path.is_symlink()
    with path.open("rb") as file:
        head = file.read(2**15)
    return head.startswith(b"<!doctype html>") and mark.encode() in head


def require_replaceable(path: Path, mark: str, command: str) -> None:
    """Raise unless the path is free, or holds a page that this tidemill command wrote earlier."""
    if not is_replaceable(path, mark):
        what = "a folder" if path.is_dir() else f"a file that `tidemill {command}` did not write"
        raise UsageError(f"{path} is {what}. Move it away, or name another HTML file with --output.")


def move_into_place(draft: Path, folder: Path) -> None:
    """Flush a finished draft folder to disk, and rename it to `folder` in one atomic step."""
    for path in (*draft.rglob("*"), draft):
        flush(path)
    folder.parent.mkdir(parents=True, exist_ok=True)
    draft.rename(folder)
    flush(folder.parent)


def merge_into_place(draft: Path, folder: Path) -> None:
    """Move a draft folder to `folder`. If that exists, replace its files one by one, each atomically."""
    if not folder.exists():
        move_into_place(draft, folder)
        return
    for name, path in files_below(draft).items():
        flush(path)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.replace(folder / name)
    shutil.rmtree(draft)


def remove_folder(folder: Path) -> None:
    """Delete a folder, after hiding it in one atomic step. A second call finishes one that was killed."""
    aside = folder.with_name(f".{folder.name}.removed")
    if aside.exists():
        shutil.rmtree(aside)
    if folder.exists():
        folder.rename(aside)
        shutil.rmtree(aside)


def point_link(link: Path, target: str) -> None:
    """Create a symbolic link, or change its target, in one atomic step."""
    draft = link.with_name(f".{link.name}.draft")
    draft.unlink(missing_ok=True)
    draft.symlink_to(target)
    draft.replace(link)


def flush(path: Path) -> None:
    """Force a file's or a folder's content to disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def files_below(folder: Path) -> dict[str, Path]:
    """Return every file in the folder and its subfolders, by relative POSIX path, sorted."""
    found = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}
    return dict(sorted(found.items()))


def visible_files_below(folder: Path) -> dict[str, Path]:
    """Return what `files_below` does, without hidden files and those in hidden folders."""
    return {name: path for name, path in files_below(folder).items() if "/." not in f"/{name}"}


def nearest_existing(path: Path) -> Path:
    """Return the path if it exists, or else the nearest of its parents that does."""
    return next(each for each in (path, *path.parents) if each.exists() or each.is_symlink())


def size_and_time(path: Path) -> tuple[int, datetime]:
    """Return the total bytes and the latest modification time of a file or a tree, which may be changing meanwhile."""
    size, modified = 0, 0.0
    with suppress(FileNotFoundError):
        for each in (path, *path.rglob("*")):
            with suppress(FileNotFoundError):
                status = each.lstat()
                size += 0 if each.is_dir() else status.st_size
                modified = max(modified, status.st_mtime)
    return size, datetime.fromtimestamp(modified, UTC) if modified else datetime.now(UTC)


def sha256_of(path: Path) -> str:
    """Return the SHA-256 of a file's content, in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def differing_files(folder: Path, digests: Mapping[str, str]) -> list[str]:
    """Return the names of the files that are missing from the folder, or whose SHA-256 is not the given one."""
    return [name for name, sha in digests.items() if not (folder / name).is_file() or sha256_of(folder / name) != sha]


def digest_of(value: Any) -> str:
    """Return the SHA-256 of a JSON value, whatever the order of its keys."""
    return hashlib.sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def write_json(path: Path, value: Any) -> None:
    """Write a value as indented JSON in UTF-8."""
    path.write_text(json.dumps(value, indent=2, ensure_ascii=False) + "\n", encoding="utf-8")


def write_jsonl(path: Path, rows: Iterable[Any]) -> int:
    """Write one row a line, and return how many there were."""
    count = 0
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            file.write(json.dumps(row, ensure_ascii=False) + "\n")
            count += 1
    return count


def read_jsonl(path: Path) -> Iterator[Any]:
    """Yield the rows of a file that `write_jsonl` wrote."""
    with path.open("rb") as file:
        yield from map(json.loads, file)
