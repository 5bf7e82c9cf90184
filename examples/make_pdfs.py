"""Typeset `texts/*.md` as the documents in `pdfs/`: one Word file, one web page, and the others as PDFs."""

import re
from html import escape
from pathlib import Path

import docx
import pymupdf

HERE = Path(__file__).parent
STYLE = "* {font-family: serif} p {font-size: 12px; line-height: 1.4} h1 {font-size: 20px} h2 {font-size: 15px}"
WEB_PAGE = """\
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<title>Quillfen Fog Works</title>
<nav><a href="#">Home</a> <a href="#">Visit</a> <a href="#">Contact</a></nav>
<main>
{}
</main>
<footer>The Quillfen Fog Works does not exist.</footer>
</html>
"""


def blocks_of(markdown: str) -> list[tuple[int, str]]:
    """Return each heading with its level, and each paragraph with 0."""
    return [(len(block) - len(block.lstrip("#")), block.lstrip("# ")) for block in markdown.strip().split("\n\n")]


def as_html(markdown: str) -> str:
    tagged = ((f"h{level}" if level else "p", escape(text)) for level, text in blocks_of(markdown))
    return "\n".join(f"<{tag}>{text}</{tag}>" for tag, text in tagged)


def write_pdf(markdown: str, target: Path) -> None:
    """Each top-level heading starts a page."""
    with pymupdf.open() as pdf:
        for part in re.split(r"(?m)^(?=# )", markdown)[1:]:
            pdf.new_page().insert_htmlbox(pymupdf.Rect(72, 72, 523, 770), as_html(part), css=STYLE)
        pdf.subset_fonts()
        pdf.save(target, garbage=4, deflate=True, no_new_id=True)


def write_docx(markdown: str, target: Path) -> None:
    """Each top-level heading starts a page."""
    document = docx.Document()
    for at, (level, text) in enumerate(blocks_of(markdown)):
        if at and level == 1:
            document.add_page_break()
        document.add_paragraph(text, f"Heading {level}" if level else None)
    document.save(str(target))


def write_html(markdown: str, target: Path) -> None:
    target.write_text(WEB_PAGE.format(as_html(markdown)), encoding="utf-8")


WRITERS = {"pdf": write_pdf, "docx": write_docx, "html": write_html}
NOT_PDFS = {"loomwarden-handbook": "docx", "silverreed": "html"}

if __name__ == "__main__":
    for text in sorted((HERE / "texts").glob("*.md")):
        format = NOT_PDFS.get(text.stem, "pdf")
        WRITERS[format](text.read_text(encoding="utf-8"), HERE / "pdfs" / f"{text.stem}.{format}")
