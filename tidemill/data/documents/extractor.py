"""Reading one listed file at most once: by its version if that is known, else by its content."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidemill.core.files import digest_of, sha256_of
from tidemill.core.processes.cores import cores
from tidemill.core.store import Cache
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import Rejected, Unfinished, require_size
from tidemill.data.documents.fetching import Fetcher
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.listing import Entry
from tidemill.data.documents.readers import FORMATS, Format
from tidemill.data.documents.readers.interface import Request
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.documents.tesseract import Tesseract

_MOST_PROCESSES = 16  # for one file; with more, the time goes into joining its parts
_DEPENDENCIES = ((), ("ocr",), ("passwords",), ("ocr", "passwords"))


@dataclass(frozen=True)
class FileResult:
    """What became of a file. Its text stays in the cache."""

    id: str = ""
    format: str = ""
    rejected: Rejected | None = None
    title: str = ""
    fetched: bool = False
    extracted: bool = False
    unfinished: bool = False
    """OCR ran out of time, and goes on when the file is read again."""


@dataclass(frozen=True)
class Extractor:
    """Puts the text of listed files into the cache, each with the reader for its format."""

    settings: ReadingSettings
    fetch: Fetcher
    id_cache: Cache
    """A file's SHA-256, by its name and version."""
    text_cache: Cache
    """A file's text or rejection, by its SHA-256."""
    ocr_cache: Cache
    tesseract: Tesseract | None
    reader_versions: Mapping[str, Any]
    """By format, the versions of its reader and libraries."""
    conditions: Mapping[str, Any]
    """The versions of `ocr` and `passwords`. They count only for the files that called for them."""
    bytes_per_process: float = math.inf
    """Each process's share of what is to be read. A larger file is shared among as many as it would keep busy."""

    def cached(self, id: str, format: str) -> dict[str, Any] | None:
        """Return what the format's present reader made of the file with this SHA-256, if it has read it."""
        found = (self.text_cache.get(id, self._key(format, names)) for names in _DEPENDENCIES)
        return next(filter(None, found), None)

    def known(self, entry: Entry) -> FileResult | None:
        """Return the file's result if it can be had without opening the file."""
        try:
            if entry.version:
                require_size(entry.size, self.settings.max_megabytes)
        except Rejected as rejected:
            return FileResult(rejected=rejected)
        id = self.id_cache.get(self._name(entry), [entry.size, entry.version])
        cached = self.cached(id, entry.format.name) if id else None
        return _result(entry, id, cached) if id and cached else None

    def __call__(self, entry: Entry) -> FileResult:
        """Fetch and read one file. This runs in a process of its own, which the file may hang or crash."""
        try:
            with self.fetch(entry) as path:
                id = sha256_of(path)
                cached = self.cached(id, entry.format.name)
                fields, depends_on = (cached, set[str]()) if cached else self._extract(id, path, entry.format)
        except Rejected as rejected:
            return FileResult(rejected=rejected)
        except Unfinished:
            return FileResult(unfinished=True)
        except MemoryError:
            detail = f"it needs more than documents.max_memory_mb, {self.settings.max_memory_mb:,}"
            return FileResult(rejected=Rejected("out_of_memory", detail, transient=True))
        if not cached:
            self.text_cache.put(id, self._key(entry.format.name, depends_on), fields)
        self.id_cache.put(self._name(entry), [entry.size, entry.version], id)
        return _result(entry, id, fields, fetched=True, extracted=not cached)

    def _extract(self, id: str, path: Path, format: Format) -> tuple[dict[str, Any], set[str]]:
        """Return the document's fields or its rejection, and the names of the conditions that these depend on."""
        processes = min(math.ceil(path.stat().st_size / self.bytes_per_process), cores(), _MOST_PROCESSES)
        request = Request(path, self.settings, self.tesseract, self.ocr_cache, id, processes)
        try:
            return finish(format.read(request), self.settings), request.depends_on
        except Rejected as rejected:
            if rejected.transient:
                raise
            return {"rejected": [rejected.reason, rejected.detail]}, request.depends_on

    def _key(self, format: str, depends_on: Iterable[str]) -> Any:
        """Return all that decides what a file's bytes are read as."""
        settings, conditions = self.settings, {name: self.conditions[name] for name in sorted(depends_on)}
        reader = [CORPUS.version, format, self.reader_versions[format]]
        limits = [settings.max_pages, settings.max_megabytes if FORMATS[format].is_archive else None]
        return [reader, limits, sorted(settings.mask), conditions]

    def _name(self, entry: Entry) -> str:
        return digest_of([self.settings.source, entry.source])


def _result(entry: Entry, id: str, fields: Mapping[str, Any], **how: bool) -> FileResult:
    rejected = Rejected(*fields["rejected"]) if "rejected" in fields else None
    return FileResult(id, entry.format.name, rejected, fields.get("title", ""), **how)
