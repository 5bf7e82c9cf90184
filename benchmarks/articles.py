"""A file of questions on articles, in XQuAD's layout, and those articles as PDFs."""

from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pymupdf
from more_itertools import map_reduce

from tidemill.core.files import read_jsonl, write_atomically


@dataclass(frozen=True)
class Article:
    name: str
    questions: list[dict[str, Any]]
    """Each with its `context`, `question` and `answers`."""

    @property
    def paragraphs(self) -> list[str]:
        return list(dict.fromkeys(row["context"] for row in self.questions))


def read_articles(file: Path) -> list[Article]:
    rows = map_reduce(read_jsonl(file), keyfunc=lambda row: row["title"].replace("/", "-"))
    return [Article(*each) for each in rows.items()]


def write_pdf(article: Article, folder: Path) -> None:
    """Under its title, three paragraphs to a page. The same article gives the same bytes."""
    blocks = [f"<p>{escape(text)}</p>" for text in article.paragraphs]
    blocks[0] = f"<h1>{escape(article.name.replace('_', ' '))}</h1>{blocks[0]}"
    with pymupdf.open() as pdf:
        for start in range(0, len(blocks), 3):
            pdf.new_page().insert_htmlbox(pymupdf.Rect(60, 80, 535, 770), "".join(blocks[start : start + 3]))
        pdf.subset_fonts()
        write_atomically(folder / f"{article.name}.pdf", pdf.tobytes(no_new_id=True, garbage=3, deflate=True))
