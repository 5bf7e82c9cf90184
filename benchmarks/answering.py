"""How often the compressed stack puts the right passage first, beside the same stack at full precision.

    python -m benchmarks.answering XQUAD_JSONL

The file has rows with `title`, `context`, `question` and `answers`. Each title becomes a PDF, with a
paragraph on each page. The embedder and the reranker are built from those PDFs with the default settings.
"""

import os
import sys
from collections import defaultdict
from html import escape
from pathlib import Path
from typing import Any

import pymupdf

from benchmarks.harness import RESULTS, build, print_table, remembered
from tidemill.answering import MEASURE
from tidemill.core.files import read_jsonl, write_atomically, write_jsonl

_HERE = RESULTS / "answering"


def write_inputs(xquad: Path) -> None:
    articles: dict[str, list[str]] = defaultdict(list)
    questions = []
    for row in read_jsonl(xquad):
        pages = articles[source := f"{row['title'].replace('/', '-')}.pdf"]
        if row["context"] not in pages:
            pages.append(row["context"])
        place = {"source": source, "page": pages.index(row["context"]) + 1}
        questions.append({"question": row["question"], "answers": row["answers"], **place})
    for source, pages in articles.items():
        with pymupdf.open() as pdf:
            for text in pages:
                pdf.new_page().insert_htmlbox(pymupdf.Rect(60, 80, 535, 770), f"<p>{escape(text)}</p>")
            pdf.subset_fonts()
            write_atomically(_HERE / "pdfs" / source, pdf.tobytes(no_new_id=True, garbage=3, deflate=True))
    write_jsonl(_HERE / "questions.jsonl", questions)


def measure() -> dict[str, Any]:
    answering = {"questions": "questions.jsonl", "measured_questions": 10_000}
    settings = {"products": ["embedder", "reranker"], "answering": answering, "mlflow": {"enabled": False}}
    before = sum(os.times()[2:4])
    project, usage = build(_HERE, settings, MEASURE.key)
    if usage.status or not (reference := project.store.refs.latest(MEASURE.key)):
        sys.exit("The build failed, or a gate refused a product.")
    metrics = project.store.manifest(MEASURE.key, reference.fingerprint).metrics
    return metrics | {"seconds": usage.seconds, "cpu_seconds": sum(os.times()[2:4]) - before}


def main(xquad: str) -> None:
    if not (_HERE / "questions.jsonl").exists():
        write_inputs(Path(xquad))
    metrics = remembered(_HERE / "metrics.json", measure)
    print(
        "Released less full precision: {mean:+.2%}, 95% interval {low:+.2%} to {high:+.2%}.".format_map(
            metrics["right_first_change"]
        ),
        "{questions} questions ({questions_not_in_corpus} left out) over {passages} passages; the same first passage "
        "for {same_first:.1%}. {seconds:.0f} s, {cpu_seconds:.0f} s of CPU.".format_map(metrics),
    )
    print_table([{"stack": stack, **metrics[stack]} for stack in ("released", "full_precision", "bm25")])


if __name__ == "__main__":
    main(*sys.argv[1:])
