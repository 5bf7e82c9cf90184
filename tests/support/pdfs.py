"""PDFs made for a test."""

import random
from html import escape

import pymupdf

_NOUNS = "pump valve gutter ledger cistern thread lantern filter frame rope bell comb tank pipe flag marsh".split()  # noqa: SIM905
_VERBS = "feeds drains guards follows cleans lifts holds marks fills turns".split()  # noqa: SIM905
_ADJECTIVES = "grey amber copper upper lower old new dry wet tall".split()  # noqa: SIM905


def prose(seed, sentences=24):
    """Sentences of one pattern, which a tiny model can learn and which seldom repeat."""
    rng = random.Random(seed)

    def thing():
        return f"{rng.choice(_ADJECTIVES)} {rng.choice(_NOUNS)}"

    return " ".join(f"The {thing()} {rng.choice(_VERBS)} the {thing()} near the {thing()}." for _ in range(sentences))


def pdf_bytes(*pages, **save_options):
    """A PDF with one page for each text; the same texts give the same bytes."""
    with pymupdf.open() as pdf:
        for text in pages:
            page, box = pdf.new_page(), pymupdf.Rect(60, 80, 535, 770)
            if not text.isascii():
                page.insert_htmlbox(box, f"<p>{escape(text)}</p>")
                pdf.subset_fonts()
            elif text:
                assert page.insert_textbox(box, text, fontsize=10) >= 0, "the text does not fit the page"
        return pdf.tobytes(no_new_id=True, garbage=3, deflate=True, **save_options)


def write_pdf(path, *pages, **save_options):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(pdf_bytes(*pages, **save_options))
    return path


def write_corpus(folder, documents=4, pages=2, first=0):
    for number in range(first, first + documents):
        write_pdf(folder / f"doc-{number}.pdf", *(prose(f"{number}-{page}") for page in range(pages)))
