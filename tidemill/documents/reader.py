"""Reading one listed file at most once: by its version if that is known, else by its content."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tidemill.documents.corpus import Rejected
from tidemill.documents.fetching import Fetcher
from tidemill.documents.listing import Entry
from tidemill.documents.settings import ReadingSettings
from tidemill.files import digest_of, sha256_of
from tidemill.store import Cache


@dataclass(frozen=True)
class Read:
    """What became of a file. Its text stays in the cache."""

    id: str = ""
    rejected: Rejected | None = None
    fetched: bool = False
    extracted: bool = False


@dataclass(frozen=True)
class Reader:
    settings: ReadingSettings
    fetch: Fetcher
    ids: Cache
    texts: Cache
    method: Any
    """All that decides what a file's bytes extract to."""

    def known(self, entry: Entry) -> Read | None:
        """The result, if it can be had without opening the file."""
        if entry.version and entry.size == 0:
            return Read(rejected=Rejected("empty", "0 bytes"))
        if entry.size > self.settings.max_megabytes * 1e6:
            limit = f"documents.max_megabytes is {self.settings.max_megabytes:g}"
            return Read(rejected=Rejected("too_large", f"{entry.size / 1e6:,.3f} MB; {limit}"))
        id = self.ids.get(self._name(entry), [entry.size, entry.version])
        cached = self.texts.get(id, self.method) if id else None
        return Read(id, _rejection(cached)) if id and cached else None

    def __call__(self, entry: Entry) -> Read:
        """Runs in a process of its own, which the file may hang or crash."""
        try:
            with self.fetch(entry) as path:
                id = sha256_of(path)
                cached = self.texts.get(id, self.method)
                result = cached or self._extract(path)
        except Rejected as rejected:
            return Read(rejected=rejected)
        except MemoryError:
            detail = f"it needs more than documents.max_memory_mb, {self.settings.max_memory_mb:,}"
            return Read(rejected=Rejected("out_of_memory", detail, passing=True))
        if not cached:
            self.texts.put(id, self.method, result)
        self.ids.put(self._name(entry), [entry.size, entry.version], id)
        return Read(id, _rejection(result), fetched=True, extracted=not cached)

    def _extract(self, path: Path) -> dict[str, Any]:
        from tidemill.documents.extraction import extract

        try:
            return extract(path, self.settings.max_pages)
        except Rejected as rejected:
            return {"rejected": [rejected.reason, rejected.detail]}

    def _name(self, entry: Entry) -> str:
        return digest_of([self.settings.source, entry.source])


def _rejection(result: dict[str, Any]) -> Rejected | None:
    return Rejected(*result["rejected"]) if "rejected" in result else None
