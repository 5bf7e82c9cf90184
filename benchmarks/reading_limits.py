"""Time and memory on long files and on monstrous pages, which this benchmark makes itself.

python -m benchmarks.reading_limits
"""

import random
import resource
import sys
from pathlib import Path

import pymupdf

from benchmarks.harness import RESULTS, print_table
from tidemill.core.processes.parallel import Lost, parallel_map
from tidemill.core.store import Cache
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.readers.pdf.extraction import extract, opened
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.documents.tesseract import find_tesseract

FOLDER = RESULTS / "reading"
WORDS = (
    (Path(__file__).parents[1] / "tidemill" / "products" / "adapter" / "general.txt")
    .read_text()
    .encode("ascii", "ignore")
    .split()
)


def book(pdf: pymupdf.Document, pages: int) -> None:
    """Add that many pages of running text, each with a running header."""
    rng = random.Random(0)
    for number in range(1, pages + 1):
        page = pdf.new_page()
        lines = [b" ".join(rng.choices(WORDS, k=16)).decode()[:90] for _ in range(48)]
        page.insert_text((60, 90), lines, fontsize=10, lineheight=1.35)
        page.insert_text((60, 40), f"A long book, page {number}", fontsize=8)


def poster(pdf: pymupdf.Document) -> None:
    """Add a page five metres square with one line on it."""
    pdf.new_page(width=14_400, height=14_400).insert_text((900, 3000), "A poster five metres wide", fontsize=400)


def scanned_poster(pdf: pymupdf.Document) -> None:
    """Add the poster as a picture."""
    with pymupdf.open() as original:
        poster(original)
        picture = original[0].get_pixmap(dpi=12)
    page = pdf.new_page(width=14_400, height=14_400)
    page.insert_image(page.rect, pixmap=picture)


def drawing(pdf: pymupdf.Document) -> None:
    """Add a page of a million strokes."""
    page, rng = pdf.new_page(), random.Random(0)
    page.insert_text((60, 90), "A plot of a million strokes, with this one sentence above it.")
    strokes = (b"%d %d m %d %d l S\n" % tuple(rng.choices(range(60, 540), k=4)) for _ in range(1_000_000))
    stream = page.get_contents()[0]
    pdf.update_stream(stream, pdf.xref_stream(stream) + b"".join(strokes))


def overlapping(pdf: pymupdf.Document, spans: int) -> None:
    """Add a page with that many words drawn on top of one another."""
    page, rng = pdf.new_page(), random.Random(0)
    page.insert_text((60, 40), "A page of words on top of one another.")
    place = (
        b"BT /helv 8 Tf %.1f %.1f Td (w%d) Tj ET\n" % (rng.uniform(60, 500), rng.uniform(60, 760), n % 50)
        for n in range(spans)
    )
    stream = page.get_contents()[0]
    pdf.update_stream(stream, pdf.xref_stream(stream) + b"".join(place))


def read(path: Path) -> dict[str, object]:
    """Do all that a build's process does for one file, and return the outcome, the CPU time and the peak memory."""
    settings = ReadingSettings()
    before = resource.getrusage(resource.RUSAGE_SELF)
    try:
        with opened(path, settings) as (pdf, _):
            document = finish(extract(pdf, Ocr(settings.ocr_languages, find_tesseract())), settings)
        Cache(FOLDER / "cache").put("last", None, document)
        outcome = f"{len(document['text']):,} characters, by {document['page_methods'][0]}"
    except (Rejected, MemoryError) as error:
        outcome = repr(error)
    own, ocr = resource.getrusage(resource.RUSAGE_SELF), resource.getrusage(resource.RUSAGE_CHILDREN)
    seconds = own.ru_utime + own.ru_stime + ocr.ru_utime + ocr.ru_stime - before.ru_utime - before.ru_stime
    peak = max(own.ru_maxrss, ocr.ru_maxrss) / (1e6 if sys.platform == "darwin" else 1e3)
    return {"outcome": outcome, "CPU seconds": seconds, "peak MB": peak}


MAKERS = {
    "500 pages": lambda pdf: book(pdf, 500),
    "5,000 pages": lambda pdf: book(pdf, 5000),
    "10,000 spans": lambda pdf: overlapping(pdf, 10_000),
    "100,000 spans": lambda pdf: overlapping(pdf, 100_000),
    "poster": poster,
    "scanned poster": scanned_poster,
    "a million strokes": drawing,
}


def made(name: str) -> Path:
    """Return the path of the PDF of that name, making it if it is not there yet."""
    if not (path := FOLDER / f"{name}.pdf").exists():
        with pymupdf.open() as pdf:
            MAKERS[name](pdf)
            FOLDER.mkdir(parents=True, exist_ok=True)
            pdf.save(path, deflate=True)
    return path


def main() -> None:
    """Read each file in a process with the default limits, and print the results."""
    limits, rows = ReadingSettings(), []
    # In other processes, since a child's peak memory starts from its parent's.
    for name, path in zip(MAKERS, list(parallel_map(made, MAKERS, processes=1)), strict=True):
        (result,) = parallel_map(
            read, [path], processes=1, timeout=limits.timeout_seconds, memory_mb=limits.max_memory_mb
        )
        rows.append({"file": name} | ({"outcome": result.detail} if isinstance(result, Lost) else result))
    for small, large in (rows[0:2], rows[2:4]):
        ratios = {column: large[column] / small[column] for column in ("CPU seconds", "peak MB")}
        rows.append({"file": f"{large['file']} over {small['file']}"} | ratios)
    print_table(rows)


if __name__ == "__main__":
    main()
