"""The `pdf_corpus` build."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from tidemill.build import Outcome, Work
from tidemill.documents import CORPUS
from tidemill.documents.corpus import Document, Rejected, write_documents
from tidemill.documents.fetching import Fetcher
from tidemill.documents.listing import Entry
from tidemill.documents.reader import Read, Reader
from tidemill.documents.settings import ReadingSettings
from tidemill.errors import Outage, TidemillError
from tidemill.files import write_jsonl
from tidemill.parallel import Lost
from tidemill.views import counted, table

log = logging.getLogger(__name__)


def build_corpus(settings: ReadingSettings, work: Work) -> Outcome:
    """Extract what is new, and write every document once."""
    reader = Reader(
        settings,
        Fetcher(settings.source, work.s3_settings, work.scratch),
        ids=work.cache("document-ids"),
        texts=work.cache("extraction"),
        method=[CORPUS.version, work.resolved["pymupdf"], settings.max_pages],
    )
    reads = _read_all([Entry(**entry) for entry in work.resolved["pdfs"]], reader, work)
    rejections = {source: read.rejected for source, read in reads.items() if read.rejected}
    names = defaultdict(list)
    for source, read in reads.items():
        if not read.rejected:
            names[read.id].append(source)
    if not names:
        raise _nothing_usable(settings.source, rejections)

    rows: list[dict[str, Any]] = []
    write_documents(work.out, _documents(names, reader, rows))
    rejected = [{"source": source, "reason": each.reason, "detail": each.detail} for source, each in rejections.items()]
    write_jsonl(work.out / "rejected.jsonl", rejected)
    for row in rejected[:5]:
        log.warning("Rejected %(source)s (%(reason)s): %(detail)s", row)

    pages = sum(row["pages"] for row in rows)
    extracted = sum(read.extracted for read in reads.values())
    return Outcome(
        metrics={
            "summary": f"{counted(len(names), 'document')}, {counted(pages, 'page')}; "
            f"{extracted:,} extracted, {len(rejected):,} rejected",
            "pdfs": len(reads),
            "documents": len(names),
            "pages": pages,
            "characters": sum(row["characters"] for row in rows),
            "copies": sum(len(sources) - 1 for sources in names.values()),
            "fetched": sum(read.fetched for read in reads.values()),
            "extracted": extracted,
            "rejected": len(rejected),
            "rejected_as": dict(Counter(row["reason"] for row in rejected)),
        },
        views={"rejected_files": table(rejected), "sample_documents": table(rows[:20])},
        documents={id: sources[0] for id, sources in names.items()},
        provisional=any(each.passing for each in rejections.values()),
    )


def _read_all(entries: list[Entry], reader: Reader, work: Work) -> dict[str, Read]:
    reads = {entry.source: read for entry in entries if (read := reader.known(entry))}
    new = [entry for entry in entries if entry.source not in reads]
    if new:
        limits = reader.settings
        results = work.map(
            reader,
            new,
            processes=limits.processes,
            timeout=limits.timeout_seconds,
            memory_mb=limits.max_memory_mb,
        )
        for entry, result in zip(new, work.track("Reading PDFs", results, len(new)), strict=True):
            if isinstance(result, Lost):
                result = Read(rejected=Rejected(result.reason, result.detail, passing=True))
            reads[entry.source] = result
    return dict(sorted(reads.items()))


def _documents(names: dict[str, list[str]], reader: Reader, rows: list[dict[str, Any]]) -> Iterator[Document]:
    """The documents from the cache, one at a time, leaving a short row about each in `rows`."""
    for id, (source, *copies) in sorted(names.items()):
        if not (cached := reader.texts.get(id, reader.method)):
            raise Outage(f"pdf_corpus: the text of {source} left the cache during the build. Build again.")
        document = Document(id=id, source=source, copies=copies, **cached)
        size = {"pages": document.pages, "characters": len(document.text)}
        rows.append({"source": source, **size, "copies": ", ".join(copies), "starts": document.text[:160]})
        yield document


def _nothing_usable(source: str, rejections: dict[str, Rejected]) -> TidemillError:
    reasons = Counter(each.reason for each in rejections.values())
    counts = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
    name, first = next(iter(rejections.items()))
    return TidemillError(
        f"documents.source: {source} holds {counted(len(rejections), 'PDF')}, none of them usable ({counts}). "
        f"For one, {name}: {first.detail}."
    )
