"""The readers of Word, PowerPoint, Excel, HTML, EPUB, Markdown and text: their speed, and whether they lose words.

python -m benchmarks.formats speed PYTHON [FORMAT ...]   beside the MarkItDown that is installed for that interpreter
python -m benchmarks.formats loss FOLDER                 the words of your own files that are neither kept nor counted
"""

import argparse
import json
import random
import re
import subprocess
import sys
import textwrap
import unicodedata
import zipfile
from collections import Counter, defaultdict
from collections.abc import Callable
from datetime import date, timedelta
from functools import partial
from html import unescape
from pathlib import Path
from typing import Any
from unittest.mock import patch

import docx
import pptx
import xlsxwriter

from benchmarks.harness import RESULTS, print_table, remembered
from tests.support.formats import book, saved
from tests.support.pdfs import prose
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers import format_of, writer
from tidemill.data.documents.readers.interface import Request
from tidemill.data.documents.settings import ReadingSettings

FOLDER = RESULTS / "formats"
USUAL = {"docx": 100, "pptx": 50, "xlsx": 20_000, "html": 100, "epub": 300, "md": 100, "txt": 100}
UNITS = {"pptx": "slides", "xlsx": "rows"}

# Each defines `convert`. The first call, on a tiny file, pays for the imports and is not measured.
TIDEMILL = """
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.readers import format_of
from tidemill.data.documents.readers.interface import Request
from tidemill.data.documents.settings import ReadingSettings
settings = ReadingSettings()
convert = lambda path: format_of(path).read(Request(Path(path), settings))
afterwards = lambda extraction: finish(extraction, settings)
"""
MARKITDOWN = """
from markitdown import MarkItDown
convert, afterwards = MarkItDown().convert, lambda result: None
"""
MEASURE = """
import json, re, sys, time
from pathlib import Path
{}
peak = lambda: int(re.search(r"VmHWM:\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) / 1000
afterwards(convert(sys.argv[1]))
Path("/proc/self/clear_refs").write_text("5")  # resets the peak
idle, times = peak(), []
while sum(times) < 0.5 and len(times) < 5:
    result, started = None, time.process_time()
    result = convert(sys.argv[2])
    times.append(time.process_time() - started)
megabytes, started = peak() - idle, time.process_time()
afterwards(result)
print(json.dumps(dict(seconds=min(times), afterwards=time.process_time() - started, megabytes=megabytes)))
"""


def page(number: int) -> tuple[str, list[str], list[list[str]]]:
    """Return about a printed page: a heading, five paragraphs and, on every fifth page, a table."""
    rows = [["Site", "May", "June"], *([f"Row {at}", f"{at * number:,}", f"{at / 7:.2f}"] for at in range(8))]
    return f"Section {number}", [prose(f"{number}-{at}", 9) for at in range(5)], rows * (number % 5 == 0)


def as_html(number: int) -> str:
    heading, paragraphs, rows = page(number)
    table = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in rows)
    body = "".join(f'<div class="text"><p><b>{text[:9]}</b>{text[9:]}</p></div>' for text in paragraphs)
    return f"<h2>{heading}</h2>{body}<table>{table}</table>"


def as_text(number: int, is_markdown: bool) -> str:
    heading, paragraphs, rows = page(number)
    lines = [f"| {' | '.join(row)} |" for row in rows]
    table = "\n".join([*lines[:1], *["|---|---|---|"] * (bool(rows) and is_markdown), *lines[1:]])
    return "\n\n".join(["## " * is_markdown + heading, *(textwrap.fill(each, 78) for each in paragraphs), table, ""])


def write_docx(path: Path, pages: int) -> None:
    document = docx.Document()
    end = document.add_paragraph()  # python-docx searches the whole body to append, and not to insert
    for heading, paragraphs, rows in map(page, range(pages)):
        end.insert_paragraph_before(heading, "Heading 2")
        for text in paragraphs:
            paragraph = end.insert_paragraph_before()
            for at, sentence in enumerate(re.findall(r"[^.]+\.", text)):
                paragraph.add_run(sentence).italic = at % 3 == 0
        if rows:
            table = document.add_table(len(rows), 3)
            for row, texts in zip(table.rows, rows, strict=True):
                for cell, text in zip(row.cells, texts, strict=True):
                    cell.text = text
            end._p.addprevious(table._tbl)
    document.save(str(path))


def write_pptx(path: Path, slides: int) -> None:
    deck = pptx.Presentation()
    for heading, paragraphs, _ in map(page, range(slides)):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text, slide.placeholders[1].text = heading, "\n".join(each[:80] for each in paragraphs)
        slide.notes_slide.notes_text_frame.text = paragraphs[0]
    path.write_bytes(saved(deck))


def write_xlsx(path: Path, rows: int) -> None:
    chance = random.Random(0)
    with xlsxwriter.Workbook(path) as workbook:
        sheet = workbook.add_worksheet()
        formats = [workbook.add_format({"num_format": code}) for code in ("General", "@", 14, "#,##0.00", "0.0%")]
        sheet.write_row(0, 0, ["Order", "Site", "Date", "Amount", "Share"])
        for row in range(1, rows + 1):
            day = date(2020, 1, 1) + timedelta(chance.randrange(2000))
            values = row, f"Site {chance.randrange(5000)}", day, chance.uniform(0, 1e5), chance.random()
            for column, (value, format) in enumerate(zip(values, formats, strict=True)):
                sheet.write(row, column, value, format)


def write_epub(path: Path, pages: int) -> None:
    chapters = ("".join(map(as_html, range(first, min(first + 20, pages)))) for first in range(0, pages, 20))
    path.write_bytes(book(*chapters))


WRITERS: dict[str, Callable[[Path, int], Any]] = {
    "docx": write_docx,
    "pptx": write_pptx,
    "xlsx": write_xlsx,
    "epub": write_epub,
    "html": lambda path, pages: path.write_text(f"<html><main>{''.join(map(as_html, range(pages)))}</main></html>"),
    "md": lambda path, pages: path.write_text("".join(as_text(number, True) for number in range(pages))),
    "txt": lambda path, pages: path.write_text("".join(as_text(number, False) for number in range(pages))),
}


def sample(format: str, size: int) -> Path:
    if not (path := FOLDER / f"{size}.{format}").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        WRITERS[format](path, size)
    return path


def measured(python: str, setup: str, format: str, size: int) -> dict[str, float]:
    command = [python, "-c", MEASURE.format(setup), str(sample(format, 2)), str(sample(format, size))]
    return json.loads(subprocess.check_output(command))


def speed(python: str, formats: list[str]) -> None:
    """MarkItDown's figures are kept, since the largest sheet takes it minutes. Delete them to measure anew."""
    rows = []
    for format, size in ((each, USUAL[each] * times) for each in formats or USUAL for times in (1, 10)):
        ours = measured(sys.executable, TIDEMILL, format, size)
        kept = FOLDER / f"markitdown-{size}.{format}.json"
        theirs = remembered(kept, partial(measured, python, MARKITDOWN, format, size))
        rows.append(
            {
                "file": f"{format}, {size:,} {UNITS.get(format, 'pages')}",
                "reader, s": f"{ours['seconds']:.3f}",
                "MarkItDown, s": f"{theirs['seconds']:.3f}",
                "times as fast": f"{theirs['seconds'] / ours['seconds']:.1f}",
                "reader, MB": round(ours["megabytes"]),
                "MarkItDown, MB": round(theirs["megabytes"]),
                "masking and sections, s": f"{ours['afterwards']:.2f}",
            }
        )
    print_table(rows)


def stored_text(path: Path, format: str) -> str:
    """Return all the text in a file by regular expressions, which share no code with the readers."""

    def without_tags(html: str) -> str:
        code = r"<(script|style|title|annotation(?:-xml)?)\b[^>]*(?<!/)>.*?</\1>"
        return unescape(re.sub(rf'(?is){code}|<!--.*?-->|<[a-z/!?](?:"[^"]*"|[^>])*>', " ", html))

    if format in ("md", "txt", "html"):
        text = path.read_bytes().decode("utf-16" if path.read_bytes()[:2] == b"\xff\xfe" else "utf-8", "replace")
        text = re.sub(r"\w*\ufffd[\w\ufffd]*", " ", text)  # words in a legacy charset cannot be compared
        return text if format == "txt" else without_tags(text)
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name).decode(errors="replace") for name in archive.namelist() if "ml" in name[-4:]}
    if format == "epub":
        return " ".join(without_tags(text) for name, text in parts.items() if "htm" in name[-5:] and "nav" not in name)
    templates = re.compile("Layout|Master|glossary|theme|diagrams/(?:layout|quick|colors)")
    texts = (text for name, text in parts.items() if not templates.search(name))
    return unescape(" ".join(each for text in texts for each in re.findall(r"<(?:\w+:)?t(?: [^>]*)?>([^<]*)", text)))


def letters_and_digits(text: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKD", text)).casefold()


def loss(folder: Path) -> None:
    """A word counts as accounted for if it is anywhere in the text or in what was removed, so order is not checked."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for path in sorted(folder.rglob("*")):
        if not (format := format_of(path.name)) or format.name not in USUAL:
            continue
        counts[format.name]["files"] += 1
        try:
            with patch.multiple(writer, _REMOVALS_SHOWN_ON_A_PAGE=sys.maxsize, _LONGEST_REMOVAL_SHOWN=None):
                extraction = format.read(Request(path, ReadingSettings()))
        except Rejected as rejected:
            counts[format.name]["rejected"] += 1
            print(f"{path.name}: {rejected.reason}: {rejected.detail}")
            continue
        accounted = letters_and_digits(" ".join([extraction.text, *(each.text for each in extraction.removals)]))
        words = set(re.findall(r"[^\W_]+", stored_text(path, format.name)))
        written = set(re.findall(r"[^\W_]+", extraction.text))
        if lost := sorted(word for word in words - written if letters_and_digits(word) not in accounted):
            print(f"{path.name}: lacks {', '.join(word[:20] for word in lost[:10])}")
        counts[format.name].update({"different words": len(words), "lost": len(lost)})
    columns = "files", "rejected", "different words", "lost"
    print_table([{"format": name} | {column: each[column] for column in columns} for name, each in counts.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=["speed", "loss"])
    parser.add_argument("path")
    parser.add_argument("formats", nargs="*")
    arguments = parser.parse_args()
    if arguments.part == "speed":
        speed(arguments.path, arguments.formats)
    else:
        loss(Path(arguments.path))
