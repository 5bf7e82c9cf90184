"""Typeset `texts/*.md` as the PDFs in `pdfs/`. Each top-level heading starts a page."""

import re
from html import escape
from pathlib import Path

import pymupdf

HERE = Path(__file__).parent
STYLE = "* {font-family: serif} p {font-size: 12px; line-height: 1.4} h1 {font-size: 20px} h2 {font-size: 15px}"


def as_html(markdown: str) -> str:
    blocks = []
    for block in markdown.strip().split("\n\n"):
        level = len(block) - len(block.lstrip("#"))
        tag = f"h{level}" if level else "p"
        blocks.append(f"<{tag}>{escape(block.lstrip('# '))}</{tag}>")
    return "".join(blocks)


def typeset(text: Path, target: Path) -> None:
    with pymupdf.open() as pdf:
        for part in re.split(r"(?m)^(?=# )", text.read_text(encoding="utf-8"))[1:]:
            page = pdf.new_page()
            page.insert_htmlbox(pymupdf.Rect(72, 72, 523, 770), as_html(part), css=STYLE)
        pdf.subset_fonts()
        pdf.save(target, garbage=4, deflate=True, no_new_id=True)


if __name__ == "__main__":
    for text in sorted((HERE / "texts").glob("*.md")):
        typeset(text, HERE / "pdfs" / f"{text.stem}.pdf")
