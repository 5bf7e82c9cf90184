"""Which PDFs a folder or an S3 prefix holds, and a version of each that changes with its bytes."""

import os
import stat
from collections import Counter
from collections.abc import Callable, Iterator
from importlib import metadata
from pathlib import Path, PurePosixPath
from typing import Any

from tidemill import s3
from tidemill.build import Lookup
from tidemill.documents.globs import matches
from tidemill.documents.passwords import passwords_version
from tidemill.documents.settings import ReadingSettings
from tidemill.documents.tesseract import find_tesseract, ocr_version
from tidemill.errors import TidemillError
from tidemill.settings import Record, incidental


class Entry(Record):
    source: str
    """The path below the folder or prefix."""
    size: int
    version: str
    """An ETag, or a local file's times. Empty for something that is not a readable file."""
    raw_name: str = ""
    """In hexadecimal, a local name that is not UTF-8 and that `source` can only approximate."""


class Listing(Record):
    pdfs: list[Entry]
    other_files: dict[str, int]
    """How many there are, by extension."""


class Selection(Record):
    excluded: int = incidental()
    """A file that is not read changes nothing, so it starts no build."""


def resolve(settings: ReadingSettings, lookup: Lookup) -> dict[str, Any]:
    listing = list_source(settings.source, lookup.s3)
    if not listing.pdfs:
        kinds = ", ".join(f"{count} {suffix}" for suffix, count in Counter(listing.other_files).most_common(5))
        found = f"holds no PDF, only other files ({kinds})" if kinds else "is empty"
        raise TidemillError(f"documents.source: {settings.source} {found}. Add PDFs, or check the setting.")
    chosen = selected(listing, settings)
    if not chosen.pdfs:
        raise TidemillError(
            f"documents.include and documents.exclude leave none of the {len(listing.pdfs):,} PDFs in "
            f"{settings.source}. They are globs over paths such as {listing.pdfs[0].source}."
        )
    return {
        "pdfs": chosen.pdfs,
        "selection": Selection(excluded=len(listing.pdfs) - len(chosen.pdfs)),
        "pymupdf": metadata.version("pymupdf"),
        "ocr": ocr_version(settings.ocr_languages, find_tesseract() if settings.ocr_languages else None),
        "unlocking": passwords_version(lookup.store.root),
    }


def selected(listing: Listing, settings: ReadingSettings) -> Listing:
    """The PDFs that `documents.include` and `documents.exclude` let through."""

    def wanted(entry: Entry) -> bool:
        included = not settings.include or any(matches(entry.source, glob) for glob in settings.include)
        return included and not any(matches(entry.source, glob) for glob in settings.exclude)

    return Listing(pdfs=list(filter(wanted, listing.pdfs)), other_files=listing.other_files)


def list_source(source: str, client: Callable[[], Any]) -> Listing:
    """The whole listing, or an error: a part of it would look like deletions."""
    pdfs, others = [], Counter[str]()
    for entry in _list_bucket(source, client) if source.startswith("s3://") else _list_folder(Path(source)):
        if entry.source.lower().endswith(".pdf"):
            pdfs.append(entry)
        else:
            others[PurePosixPath(entry.source).suffix.lower() or "without extension"] += 1
    return Listing(pdfs=sorted(pdfs, key=lambda entry: entry.source), other_files=others)


def bucket_and_prefix(source: str) -> tuple[str, str]:
    """The prefix is a folder: `s3://b/papers` does not take in `papers-old/`."""
    bucket, prefix = s3.split_url(source)
    return bucket, prefix if not prefix or prefix.endswith("/") else f"{prefix}/"


def local_path(folder: str, entry: Entry) -> Path:
    return Path(folder, os.fsdecode(bytes.fromhex(entry.raw_name)) or entry.source)


def local_version(status: os.stat_result) -> str:
    # No program can set the change time back, so it shows an overwrite that kept size and date.
    return f"{status.st_mtime_ns}-{status.st_ctime_ns}" if stat.S_ISREG(status.st_mode) else ""


def _list_bucket(source: str, client: Callable[[], Any]) -> Iterator[Entry]:
    bucket, prefix = bucket_and_prefix(source)
    with s3.explained(source):
        for item in s3.list_objects(client(), bucket, prefix):
            if not item["Key"].endswith("/"):
                yield Entry(source=item["Key"].removeprefix(prefix), size=item["Size"], version=item["ETag"])


def _list_folder(folder: Path) -> Iterator[Entry]:
    def stop(error: OSError) -> None:
        raise TidemillError(f"documents.source: {error.filename} cannot be listed: {error.strerror}.")

    visited = set()
    for parent, folders, names in os.walk(folder, onerror=stop, followlinks=True):
        if (real := os.path.realpath(parent)) in visited:  # a link back into the tree
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for name in names:
            path = Path(parent, name)
            raw = os.fsencode(path.relative_to(folder))
            source = raw.decode(errors="backslashreplace")
            try:
                status = path.stat()
                size, version = status.st_size, local_version(status)
            except OSError:
                size, version = 0, ""
            yield Entry(
                source=source,
                size=size,
                version=version,
                raw_name="" if source.encode() == raw else raw.hex(),
            )
