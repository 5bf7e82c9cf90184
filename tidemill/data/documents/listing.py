"""Which documents a folder or an S3 prefix holds, and a version of each that changes with its bytes."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from tidemill.core import s3
from tidemill.core.build import Lookup
from tidemill.core.errors import Outage, TidemillError, UsageError
from tidemill.core.settings import Record, incidental
from tidemill.core.views import counted
from tidemill.data.documents.globs import matches, respelt
from tidemill.data.documents.passwords import passwords_version
from tidemill.data.documents.readers import FORMATS, Format, format_of
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.documents.tesseract import find_tesseract, ocr_version
from tidemill.data.documents.walking import File, Tree, is_waste, list_prefix, walk

_FILE_TYPE = re.compile(r"(?<=[^/])\.(?=\d?[A-Za-z])[A-Za-z\d]{1,8}$")
_CLUTTER = re.compile(r"(?i)\..*|~\$.*|thumbs\.db|desktop\.ini")


class Entry(Record):
    """One file of the source, as it was when it was listed."""

    source: str
    """The path below the folder or prefix."""
    size: int
    version: str
    """An ETag, or a local file's times. Empty for something that is not a readable file."""
    raw_name: str = ""
    """In hexadecimal, a local name that is not UTF-8 and that `source` can only approximate."""

    @property
    def format(self) -> Format:
        """The format that its extension names. Only a document's entry has one."""
        found = format_of(self.source)
        assert found
        return found


class Listing(Record):
    """The files of a source."""

    documents: list[Entry]
    other_files: list[str] = []
    """The paths of the files of other types."""
    aliases: dict[str, list[str]] = {}
    """For a file that links lead to, every path that it has below the source."""
    dangling: list[str] = []
    """The links that lead nowhere, and that may have led to a folder."""


class Selection(Record):
    """What the source holds and is not read. It changes nothing, so it starts no build."""

    excluded: int = incidental()
    other_files: dict[str, int] = incidental()
    """How many there are, by extension."""


def resolve(settings: ReadingSettings, lookup: Lookup) -> dict[str, Any]:
    """Return all that decides the corpus beside the settings: the files, and the versions of what reads them."""
    listing = _in_formats(list_source(settings.source, lookup.s3), settings.formats)
    chosen = selected(listing, settings)
    if not listing.documents:
        raise TidemillError(f"documents.source: {settings.source} {_without_documents(types_of(listing.other_files))}")
    _check_globs(listing, settings, lookup.warn)
    if not chosen.documents:
        raise TidemillError(
            f"documents.include and documents.exclude leave none of the {len(listing.documents):,} documents in "
            f"{settings.source}. They are globs over paths such as {listing.documents[0].source}."
        )
    if others := types_of(chosen.other_files):
        lookup.warn(f"documents.source: {passed_over(others)}")
    present = {entry.format.name for entry in chosen.documents}
    return {
        "pdfs": chosen.documents,  # every stored manifest has the listing under this key
        "selection": Selection(excluded=len(listing.documents) - len(chosen.documents), other_files=others),
        "readers": {name: FORMATS[name].versions() for name in sorted(present)},
        "ocr": ocr_version(settings.ocr_languages, find_tesseract() if settings.ocr_languages else None),
        "unlocking": passwords_version(lookup.store.root),
    }


def selected(listing: Listing, settings: ReadingSettings) -> Listing:
    """Return the files that `documents.formats`, `include` and `exclude` let through.

    A file that is excluded under one of its paths is excluded under all. A link that leads nowhere raises `Outage`,
    since the documents behind it would look deleted.
    """

    def excluded(source: str) -> bool:
        paths = listing.aliases.get(source, [source])
        return any(matches(path, glob) for glob in settings.exclude for path in paths)

    def wanted(source: str) -> bool:
        included = not settings.include or any(matches(source, glob) for glob in settings.include)
        return included and not excluded(source)

    if lost := [source for source in listing.dangling if not excluded(source)]:
        raise Outage(
            f"documents.source: the link {Path(settings.source, lost[0])} leads nowhere. Mount what it points to, "
            "or delete the link."
        )
    listing = _in_formats(listing, settings.formats)
    documents = [entry for entry in listing.documents if wanted(entry.source)]
    return Listing(documents=documents, other_files=list(filter(wanted, listing.other_files)))


def list_source(source: str, client: Callable[[], Any]) -> Listing:
    """Return every file of the source, or raise: a part of the listing would look like deletions."""
    try:
        tree = Tree() if source.startswith("s3://") else walk(Path(source))
    except OSError as error:
        raise TidemillError(f"documents.source: {error.filename} cannot be listed: {error.strerror}.") from error
    listed = _list_bucket(source, client) if source.startswith("s3://") else map(_entry, tree.files)
    entries = sorted((entry for entry in listed if not is_waste(entry.source)), key=lambda entry: entry.source)
    pages = {entry.source.rpartition(".")[0] for entry in entries if format_of(entry.source) is FORMATS["html"]}
    entries = [entry for entry in entries if not _is_part_of_a_saved_page(entry.source, pages)]
    return Listing(
        documents=[entry for entry in entries if _is_document(entry.source)],
        other_files=[entry.source for entry in entries if _is_other(entry.source)],
        aliases={_as_text(path): list(map(_as_text, paths)) for path, paths in tree.aliases.items()},
        dangling=[_as_text(path) for path in tree.dangling if _is_other(path)],
    )


def types_of(paths: Iterable[str]) -> dict[str, int]:
    """Count files by their extension, the commonest first."""
    kinds = (found[0].lower() if (found := _FILE_TYPE.search(path)) else "without extension" for path in paths)
    return dict(Counter(kinds).most_common())


def passed_over(counts: Mapping[str, int]) -> str:
    """Return the sentences that tell which types of file are not read, and which setting would take them in."""
    total = sum(counts.values())
    verb = "is" if total == 1 else "are"
    return f"{counted(total, 'file')} of another type {verb} not read: {_by_type(counts)}.{_how_to_read(counts)}"


def _without_documents(others: Mapping[str, int]) -> str:
    advice = _how_to_read(others) or " Add documents, or check the setting."
    return f"holds no document, only other files ({_by_type(others)}).{advice}" if others else f"is empty.{advice}"


def _by_type(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {kind}" for kind, count in counts.items())


def _how_to_read(extensions: Iterable[str]) -> str:
    names = dict.fromkeys(f'"{found.name}"' for found in map(format_of, extensions) if found)
    return f" To read them, add {', '.join(names)} to documents.formats." if names else ""


def _in_formats(listing: Listing, formats: Collection[str]) -> Listing:
    """Return the listing with the documents of any other format among its other files."""
    others = [entry.source for entry in listing.documents if entry.format.name not in formats]
    documents = [entry for entry in listing.documents if entry.format.name in formats]
    return listing.model_copy(update={"documents": documents, "other_files": [*listing.other_files, *others]})


def _check_globs(listing: Listing, settings: ReadingSettings, warn: Callable[[str], None]) -> None:
    """Stop at a glob that a slip keeps from matching, and name any other that matches nothing."""
    aliases = (path for paths in listing.aliases.values() for path in paths)
    paths = [*(entry.source for entry in listing.documents), *listing.other_files, *aliases, *listing.dangling]
    for name, globs in (("include", settings.include), ("exclude", settings.exclude)):
        for glob in (glob for glob in globs if not any(matches(path, glob) for path in paths)):
            # A slip does no harm where the other globs already match all that was meant.
            unmatched = [path for path in paths if not any(matches(path, other) for other in globs)]
            if meant := respelt(glob, settings.source, unmatched):
                raise UsageError(
                    f'documents.{name}: "{glob}" matches nothing. Globs are over paths below {settings.source}: '
                    f'write "{meant}", or remove it.'
                )
            warn(f'documents.{name}: "{glob}" matches no file in {settings.source}.')


def bucket_and_prefix(source: str) -> tuple[str, str]:
    """Split an S3 source. The prefix is a folder: `s3://b/papers` does not take in `papers-old/`."""
    bucket, prefix = s3.split_url(source)
    return bucket, prefix if not prefix or prefix.endswith("/") else f"{prefix}/"


def local_path(folder: str, entry: Entry) -> Path:
    """Return the path of a listed file of a local source."""
    return Path(folder, os.fsdecode(bytes.fromhex(entry.raw_name)) or entry.source)


def _list_bucket(source: str, client: Callable[[], Any]) -> list[Entry]:
    with s3.explained(source):
        files = list_prefix(client(), *bucket_and_prefix(source))
    return [Entry(source=file.path, size=file.size, version=file.version) for file in files]


def _entry(file: File) -> Entry:
    source, raw = _as_text(file.path), os.fsencode(file.path)
    return Entry(
        source=source, size=file.size, version=file.version, raw_name="" if source.encode() == raw else raw.hex()
    )


def _as_text(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")


def _is_document(path: str) -> bool:
    """Whether a reader takes files of its type. Office's lock files, `~$report.docx`, are no documents."""
    return format_of(path) is not None and not path.rpartition("/")[2].startswith("~$")


def _is_part_of_a_saved_page(path: str, pages: Collection[str]) -> bool:
    """Whether it is one of the pictures, scripts or frames that a browser puts in `NAME_files/` beside `NAME.html`."""
    page, found, _ = path.partition("_files/")
    return bool(found) and page in pages and format_of(path) in (None, FORMATS["html"], FORMATS["image"])


def _is_other(path: str) -> bool:
    return not _is_document(path) and not _CLUTTER.fullmatch(PurePosixPath(path).name)
