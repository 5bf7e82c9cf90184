"""Reading one listed file at most once: by its version if that is known, else by its content."""

import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from tidemill.core.files import digest_of, sha256_of
from tidemill.core.processes.parallel import cores, in_threads
from tidemill.core.store import Cache
from tidemill.data.documents.corpus import Rejected, Unfinished, require_size
from tidemill.data.documents.fetching import Fetcher
from tidemill.data.documents.listing import Entry
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.documents.tesseract import Tesseract

T = TypeVar("T")
R = TypeVar("R")
_MOST_PROCESSES = 16  # for one file; with more, the time goes into joining its parts


@dataclass(frozen=True)
class Read:
    """What became of a file. Its text stays in the cache."""

    id: str = ""
    rejected: Rejected | None = None
    title: str = ""
    fetched: bool = False
    extracted: bool = False
    unfinished: bool = False


@dataclass(frozen=True)
class Reader:
    settings: ReadingSettings
    fetch: Fetcher
    ids: Cache
    texts: Cache
    scans: Cache
    engine: Tesseract | None
    method: Any
    """All that decides what any file's bytes extract to."""
    conditions: dict[str, Any]
    """The versions of `ocr` and `passwords`. They count only for the files that called for them."""
    bytes_per_process: float = math.inf
    """Each process's share of what is to be read. A larger file is shared among as many as it would keep busy."""

    def each(self, look_up: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Look-ups in the caches, many at once where each is a request to S3."""
        return in_threads(look_up, items) if self.texts.bucket else map(look_up, items)

    def cached(self, id: str) -> dict[str, Any] | None:
        keys = map(self._key, ([], ["ocr"], ["passwords"], ["ocr", "passwords"]))
        return next(filter(None, (self.texts.get(id, key) for key in keys)), None)

    def known(self, entry: Entry) -> Read | None:
        """The result, if it can be had without opening the file."""
        try:
            if entry.version:
                require_size(entry.size, self.settings.max_megabytes)
        except Rejected as rejected:
            return Read(rejected=rejected)
        id = self.ids.get(self._name(entry), [entry.size, entry.version])
        cached = self.cached(id) if id else None
        return Read(id, _rejection(cached), cached.get("title", "")) if id and cached else None

    def __call__(self, entry: Entry) -> Read:
        """Runs in a process of its own, which the file may hang or crash."""
        try:
            with self.fetch(entry) as path:
                id = sha256_of(path)
                cached = self.cached(id)
                result, needs = (cached, []) if cached else self._extract(id, path)
        except Rejected as rejected:
            return Read(rejected=rejected)
        except Unfinished:
            return Read(unfinished=True)
        except MemoryError:
            detail = f"it needs more than documents.max_memory_mb, {self.settings.max_memory_mb:,}"
            return Read(rejected=Rejected("out_of_memory", detail, transient=True))
        if not cached:
            self.texts.put(id, self._key(needs), result)
        self.ids.put(self._name(entry), [entry.size, entry.version], id)
        return Read(id, _rejection(result), result.get("title", ""), fetched=True, extracted=not cached)

    def _extract(self, id: str, path: Path) -> tuple[dict[str, Any], list[str]]:
        """The result, and the conditions that it depends on."""
        from tidemill.data.documents.readers.pdf.extraction import extract, opened, require_text
        from tidemill.data.documents.readers.pdf.ocr import Ocr
        from tidemill.data.documents.readers.pdf.sealing import SealedCache

        remember = SealedCache(self.scans, id, path).remember
        deadline = time.monotonic() + self.settings.timeout_seconds / 2
        ocr, locked = Ocr(self.settings.ocr_languages, self.engine, remember, deadline), False
        try:
            with opened(path, self.settings) as (pdf, locked):
                processes = min(math.ceil(path.stat().st_size / self.bytes_per_process), cores(), _MOST_PROCESSES)
                result = extract(pdf, self.settings, ocr, processes=processes)
                require_text(pdf, result)
        except Rejected as rejected:
            if rejected.transient:
                raise
            result, locked = {"rejected": [rejected.reason, rejected.detail]}, locked or rejected.reason == "encrypted"
        return result, ["ocr"] * ocr.needed + ["passwords"] * locked

    def _key(self, needs: list[str]) -> Any:
        return [self.method, {name: self.conditions[name] for name in needs}]

    def _name(self, entry: Entry) -> str:
        return digest_of([self.settings.source, entry.source])


def _rejection(result: dict[str, Any]) -> Rejected | None:
    return Rejected(*result["rejected"]) if "rejected" in result else None
