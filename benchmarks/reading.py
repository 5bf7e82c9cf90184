"""How well and how fast PDFs are read, beside `get_text()` and pymupdf4llm.

    python -m benchmarks.reading DATA_FOLDER [misread|awkward|speed|cost|words|cores|long ...]

The folder holds `pdfs/corpus/*.pdf`. `pdfs/expect.json` and `pdfs/misread/cases.json` list hard files, with the
phrases that each must and must not yield. `awkward` and `speed` need pymupdf4llm, which is not a dependency.
"""

import itertools
import json
import os
import re
import sys
import tempfile
import time
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import pymupdf

from benchmarks.harness import build, print_table
from benchmarks.reading_baselines import plain_text, pymupdf4llm_result
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.passwords import VARIABLE
from tidemill.data.documents.readers.pdf.extraction import extract, opened
from tidemill.data.documents.readers.pdf.layout.shapes import Page
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.settings import ReadingSettings
from tidemill.data.documents.tesseract import find_tesseract
from tidemill.data.text.language import language_of

SETTINGS = ReadingSettings()
COPIES = 4
LONG = 2000


def read(path: Path, ocr: Ocr, pages: list[Page] | None = None) -> dict[str, Any]:
    """Return the fields of the PDF's document, and add each of its pages to `pages` if that is given."""
    with opened(path, SETTINGS) as (pdf, _):
        return finish(extract(pdf, ocr, None if pages is None else pages.append), SETTINGS)


def misread(pdfs: Path) -> None:
    """Count the small files, each with one kind of fault, that are read right."""
    cases = json.loads((pdfs / "misread" / "cases.json").read_bytes())
    readers = {"tidemill": lambda path: read(path, Ocr([], None))["text"], "get_text()": plain_text}
    rows = []
    for name, reader in readers.items():
        right = sum(_meets(reader(pdfs / "misread" / case["file"]), case) for case in cases)
        rows.append({"reader": name, "files": len(cases), "right": right})
    print_table(rows)


def awkward(pdfs: Path) -> None:
    """Show which of the hard public files each reader gets right."""
    rows, engine = [], find_tesseract()
    if engine:  # for pymupdf4llm
        os.environ.setdefault("TESSDATA_PREFIX", str(Path(engine.program).parents[1] / "share" / "tessdata"))
    for expected in json.loads((pdfs / "expect.json").read_bytes()):
        path, password = pdfs / expected["file"], expected.get("password", "")
        language = expected.get("ocr_language", "eng") if expected["outcome"] == "ocr" else ""
        refused = _is_refused(path)
        os.environ[VARIABLE] = password
        ours = read(path, Ocr(SETTINGS.ocr_languages, engine))["text"]
        verdicts = {
            "tidemill": _meets(ours, expected) and refused == bool(password),
            "get_text()": _meets(plain_text(path, password), expected),
            "pymupdf4llm": _meets(pymupdf4llm_result(path, language, password)["text"], expected),
        }
        rows.append({"file": path.name, "needs": "password" if password else expected["outcome"], **verdicts})
    readers = list(rows[0])[2:]
    totals = [
        {"file": f"all {count}", "needs": needs}
        | {reader: sum(row[reader] for row in rows if row["needs"] == needs) for reader in readers}
        for needs, count in Counter(row["needs"] for row in rows).items()
    ]
    print_table([row | {reader: "passes" if row[reader] else "fails" for reader in readers} for row in rows] + totals)


def _is_refused(path: Path) -> bool:
    os.environ.pop(VARIABLE, None)
    try:
        with opened(path, SETTINGS):
            return False
    except Rejected as rejected:
        return rejected.reason == "encrypted"


def _meets(text: str, expected: dict[str, Any]) -> bool:
    """Return whether the text has the expected phrases in order, and none of the forbidden ones."""

    def plain(text: str) -> str:
        if expected.get("exact"):
            return text
        return " ".join(re.sub("[*#]", "", unicodedata.normalize("NFC", text).replace("|", " ")).split())

    text, at = plain(text), 0
    for phrase in map(plain, expected["must_contain"]):
        if (at := text.find(phrase, at)) < 0:
            return False
    return not any(plain(phrase) in text for phrase in expected["must_not_contain"])


def speed(pdfs: Path) -> None:
    """Measure how many pages each reader gets through in a second of CPU time."""
    files = sorted(pdfs.glob("corpus/*.pdf"))
    seconds = {"pymupdf4llm": sum(pymupdf4llm_result(path)["cpu_seconds"] for path in files)}
    started = time.process_time()
    pages = sum(read(path, Ocr([], None))["pages"] for path in files)
    seconds["tidemill, OCR off"] = time.process_time() - started
    started = time.process_time()
    for path in files:
        plain_text(path)
    seconds["get_text()"] = time.process_time() - started
    print_table(
        [
            {"reader": name, "pages": pages, "pages per CPU-second": pages / spent}
            | {"times pymupdf4llm": seconds["pymupdf4llm"] / spent}
            for name, spent in seconds.items()
        ]
    )


def cost(pdfs: Path) -> None:
    """Divide the CPU time of reading by that of `get_text()`. They take turns, so that other work slows both alike."""
    ours = plain = 0.0
    for path in sorted(pdfs.glob("corpus/*.pdf")):
        started = time.process_time()
        read(path, Ocr([], None))
        between = time.process_time()
        plain_text(path)
        ours, plain = ours + between - started, plain + time.process_time() - between
    print_table([{"tidemill, s": ours, "get_text(), s": plain, "times get_text()": ours / plain}])


def words(pdfs: Path) -> None:
    """Measure the share of `get_text()`'s words that each English document keeps, counting every occurrence."""
    rows, engine = [], find_tesseract()
    for path in sorted(pdfs.glob("corpus/*.pdf")):
        plain = unicodedata.normalize("NFKC", plain_text(path))
        if language_of(plain) != "en":
            continue
        pages: list[Page] = []
        document = read(path, Ocr(SETTINGS.ocr_languages, engine), pages)
        wanted = _words(re.sub(r"\w+[-\xad] *\n\w+", " ", plain))
        missing = wanted - _words(document["text"])
        furniture = (each.text for page in pages for each in page.removed if each.reason != "wrong_text_layer")
        lost = missing - _words(" ".join(furniture))
        rows.append(
            {"file": path.name, "pages": len(pages), "OCR pages": document["page_methods"].count("ocr")}
            | {"in the text": 1 - missing.total() / wanted.total()}
            | {"or removed as furniture": 1 - lost.total() / wanted.total()}
        )
    print_table(rows)


def _words(text: str) -> Counter[str]:
    """Count the words, without the marks of exponents and subscripts, which `get_text()` runs into their words."""
    return Counter(re.findall(r"\w+", re.sub(r"[\^_]\{?", "", unicodedata.normalize("NFKC", text))))


def cores(pdfs: Path) -> None:
    """Time the `pdf_corpus` build on one process and on two, on the corpus and on several copies of it."""
    rows = []
    for copies in (1, COPIES):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "pdfs")
            source.mkdir()
            for path in pdfs.glob("corpus/*.pdf"):
                for copy in range(copies):
                    (source / f"{copy}-{path.name}").write_bytes(path.read_bytes() + b"\n" * copy)
            one, two = (_build_seconds(Path(folder, str(count)), source, count) for count in (1, 2))
        rows.append({"copies of the corpus": copies, "one process, s": one, "two, s": two, "speed-up": one / two})
    print_table(rows)


def long(pdfs: Path) -> None:
    """Time the build of one PDF of 2,000 pages, made of the corpus's, on one process and on two."""
    with tempfile.TemporaryDirectory() as folder, pymupdf.open() as book:
        source = Path(folder, "pdfs")
        source.mkdir()
        for path in itertools.cycle(sorted(pdfs.glob("corpus/*.pdf"))):
            if len(book) >= LONG:
                break
            with pymupdf.open(path) as pdf:
                book.insert_pdf(pdf, to_page=min(len(pdf), LONG - len(book)) - 1, links=False, widgets=False)
        book.save(source / "long.pdf")
        one, two = (_build_seconds(Path(folder, str(count)), source, count) for count in (1, 2))
    print_table([{"pages": LONG, "one process, s": one, "two, s": two, "speed-up": one / two}])


def _build_seconds(folder: Path, source: Path, processes: int) -> float:
    """Return how long the build itself took, without the start of Dagster."""
    documents = {"source": source, "ocr_languages": [], "processes": processes, "max_lost_share": 1}
    project, _ = build(folder, {"documents": documents}, "pdf_corpus")
    return project.store.find_latest("pdf_corpus").manifest.seconds


if __name__ == "__main__":
    parts = {part.__name__: part for part in (misread, awkward, speed, cost, words, cores, long)}
    for name in sys.argv[2:] or parts:
        parts[name](Path(sys.argv[1], "pdfs").absolute())
