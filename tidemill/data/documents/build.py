"""The `pdf_corpus` build."""

import logging
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from more_itertools import consecutive_groups, map_reduce

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import write_jsonl
from tidemill.core.processes.cores import cores
from tidemill.core.processes.parallel import Lost
from tidemill.core.views import counted, table
from tidemill.data.documents.corpus import Document, Rejected, write_documents
from tidemill.data.documents.extractor import Extractor, FileResult
from tidemill.data.documents.fetching import Fetcher
from tidemill.data.documents.listing import Entry
from tidemill.data.documents.masking import Mask, masking_summary
from tidemill.data.documents.passwords import VARIABLE, passwords
from tidemill.data.documents.readers import FORMATS
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.documents.tesseract import find_tesseract, ocr_version
from tidemill.data.documents.titles import told_apart

log = logging.getLogger(__name__)
_NOTABLE = {"ocr": "read by OCR", "left_out": "left out"}


@dataclass
class _Tally:
    """What the manifest and the views say of the documents, gathered while they are written."""

    rows: list[dict[str, Any]] = field(default_factory=list)
    left_out: list[dict[str, Any]] = field(default_factory=list)
    methods: Counter[str] = field(default_factory=Counter)
    removed: Counter[str] = field(default_factory=Counter)
    doubts: Counter[str] = field(default_factory=Counter)
    masked: Counter[str] = field(default_factory=Counter)


def build_corpus(settings: ReadingSettings, work: Work) -> Outcome:
    """Extract what is new, and write every document once."""
    extractor = _extractor(settings, work)
    reads = _read_all([Entry(**entry) for entry in work.resolved["pdfs"]], extractor, work)
    rejections = {source: read.rejected for source, read in reads.items() if read.rejected}
    usable = [source for source in reads if source not in rejections]
    names = map_reduce(usable, keyfunc=lambda source: reads[source].id)
    if not names:
        raise _nothing_usable(settings.source, rejections)

    tally = _Tally()
    write_documents(work.out, _documents(names, reads, extractor, tally))
    write_jsonl(work.out / "left_out.jsonl", tally.left_out)
    left_out = [row | {"pages": _ranges(row["pages"])} for row in tally.left_out]
    for row in left_out[:5]:
        log.warning("Left out of %(source)s, page %(pages)s: %(detail)s", row)
    rejected = [{"source": source, "reason": each.reason, "detail": each.detail} for source, each in rejections.items()]
    write_jsonl(work.out / "rejected.jsonl", rejected)
    for row in rejected[:5]:
        log.warning("Rejected %(source)s (%(reason)s): %(detail)s", row)

    rows = tally.rows
    pages = sum(row["pages"] for row in rows)
    extracted = sum(read.extracted for read in reads.values())
    return Outcome(
        metrics={
            "summary": f"{counted(len(names), 'document')}, {counted(pages, 'page')}; "
            f"{extracted:,} extracted, {len(rejected):,} rejected"
            + "".join(f", {counted(n, 'page')} {words}" for how, words in _NOTABLE.items() if (n := tally.methods[how]))
            + masking_summary(tally.masked),
            "pdfs": len(reads),
            "documents": len(names),
            "pages": pages,
            "characters": sum(row["characters"] for row in rows),
            "copies": sum(len(sources) - 1 for sources in names.values()),
            "fetched": sum(read.fetched for read in reads.values()),
            "extracted": extracted,
            "rejected": len(rejected),
            "rejected_as": dict(Counter(row["reason"] for row in rejected)),
            "excluded": work.resolved["selection"]["excluded"],
            "other_files": work.resolved["selection"]["other_files"],
            "pages_read_as": dict(tally.methods),
            "formats": dict(Counter(reads[sources[0]].format for sources in names.values()).most_common()),
            "languages": dict(Counter(row["language"] for row in rows).most_common()),
            "removed": dict(tally.removed),
            "doubts": dict(tally.doubts),
            "masked": dict(tally.masked),
        },
        views={
            "rejected_files": table(rejected),
            "pages_left_out": table(left_out),
            "sample_documents": table(rows[:20]),
        },
        documents={id: sources[0] for id, sources in names.items()},
        provisional=any(each.transient for each in rejections.values()),
    )


def _extractor(settings: ReadingSettings, work: Work) -> Extractor:
    if work.resolved["unlocking"] and not passwords():
        raise TidemillError(f"pdf_corpus: ${VARIABLE} is set for Dagster but not for its worker. Set it there too.")
    tesseract = find_tesseract() if settings.ocr_languages else None
    ocr = ocr_version(settings.ocr_languages, tesseract)
    _require_same_tools(work, ocr)
    return Extractor(
        settings,
        Fetcher(settings.source, work.s3_settings, work.scratch),
        id_cache=work.cache("document-ids"),
        text_cache=work.cache("extraction"),
        ocr_cache=work.cache("ocr"),
        tesseract=tesseract,
        reader_versions=work.resolved["readers"],
        conditions={"ocr": ocr, "passwords": work.resolved["unlocking"]},
    )


def _require_same_tools(work: Work, ocr: dict[str, Any]) -> None:
    """Stop if this worker's libraries or Tesseract are not those of Dagster's machine, which the fingerprint names."""
    for format, versions in work.resolved["readers"].items():
        for name, ours in FORMATS[format].versions().items():
            if ours != versions[name]:
                raise TidemillError(
                    f"pdf_corpus: its worker has {name} {ours}, and Dagster has {versions[name]}. Install the same."
                )
    if missing := [name for name in work.resolved["ocr"]["installed"] if name not in ocr["installed"]]:
        raise TidemillError(
            f"pdf_corpus: Dagster's machine has Tesseract with {', '.join(missing)}, but its worker does not. "
            "Install that there too, or change documents.ocr_languages."
        )


def _read_all(entries: list[Entry], extractor: Extractor, work: Work) -> dict[str, FileResult]:
    extractor.id_cache.read_ahead()
    extractor.text_cache.read_ahead()
    known = extractor.text_cache.each(extractor.known, entries)
    reads = {entry.source: read for entry, read in zip(entries, known, strict=True) if read}
    new = [entry for entry in entries if entry.source not in reads]
    new.sort(key=lambda entry: -entry.size)  # so that no large file is left to run by itself at the end
    label = "Reading documents"
    while new:
        limits = extractor.settings
        share = max(sum(entry.size for entry in new), 1) / (limits.processes or cores())
        results = work.map(
            replace(extractor, bytes_per_process=share),
            new,
            processes=limits.processes or cores() * (2 if limits.source.startswith("s3://") else 1),
            timeout=limits.timeout_seconds,
            memory_mb=limits.max_memory_mb,
        )
        for entry, result in zip(new, work.track(label, results, len(new)), strict=True):
            if isinstance(result, Lost):
                result = FileResult(rejected=Rejected(result.reason, result.detail, transient=True))
            reads[entry.source] = result
        new, label = [entry for entry in new if reads[entry.source].unfinished], "Reading more of long scans"
    return dict(sorted(reads.items()))


def _titles(names: dict[str, list[str]], reads: dict[str, FileResult], extractor: Extractor) -> dict[str, str]:
    """Return each document's title: the one that the user gave it, or its own, with more where others have the same."""
    settings, mask = extractor.settings, Mask(extractor.settings.mask)
    if unknown := sorted(settings.titles.keys() - reads.keys()):
        log.warning("documents.titles: %s is not in the source. Give its path below %s.", unknown[0], settings.source)
    given = {read.id: settings.titles[source] for source, read in reads.items() if source in settings.titles}
    own = {id: reads[sources[0]].title for id, sources in names.items() if id not in given}
    sources = {id: names[id][0] for id in own}
    details = told_apart(
        own, sources, lambda id: (extractor.cached(id, reads[sources[id]].format) or {}).get("text", "")
    )
    return own | {id: f"{own[id]}: {mask(detail)}" for id, detail in details.items()} | given


def _documents(
    names: dict[str, list[str]], reads: dict[str, FileResult], extractor: Extractor, tally: _Tally
) -> Iterator[Document]:
    """Yield the documents from the cache, one at a time, and add each to the tally."""
    titles, formats = _titles(names, reads, extractor), {id: reads[sources[0]].format for id, sources in names.items()}
    texts = extractor.text_cache.each(lambda id: extractor.cached(id, formats[id]), sorted(names))
    for id, cached in zip(sorted(names), texts, strict=True):
        source, *copies = names[id]
        if not cached:
            raise Outage(f"pdf_corpus: the text of {source} left the cache during the build. Build again.")
        tally.left_out += [{"source": source} | each for each in cached.pop("left_out")]
        tally.removed.update(cached.pop("removed"))
        tally.doubts.update(cached.pop("doubts"))
        tally.masked.update(cached.pop("masked"))
        tally.methods.update(cached["page_methods"])
        cached["title"] = titles[id]
        document = Document(id=id, source=source, copies=copies, format=formats[id], **cached)
        size = {"pages": document.pages, "characters": len(document.text)}
        about = {"title": document.title, "language": document.language, "quality": document.quality}
        tally.rows.append(
            {"source": source, **about, **size, "copies": ", ".join(copies), "starts": document.text[:160]}
        )
        yield document


def _ranges(pages: list[int]) -> str:
    runs = map(list, consecutive_groups(pages))
    return ", ".join(f"{run[0]}–{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def _nothing_usable(source: str, rejections: dict[str, Rejected]) -> TidemillError:
    reasons = Counter(each.reason for each in rejections.values())
    counts = ", ".join(f"{count} {reason}" for reason, count in reasons.most_common())
    name, first = next(iter(rejections.items()))
    return TidemillError(
        f"documents.source: {source} holds {counted(len(rejections), 'document')}, none of them usable ({counts}). "
        f"For one, {name}: {first.detail}."
    )
