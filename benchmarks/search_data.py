"""Public data sets as projects: a folder of documents with its index, and questions with their evidence."""

import shutil
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pymupdf

from benchmarks.articles import read_articles
from benchmarks.harness import RESULTS, build, remembered
from tidemill.core.files import read_jsonl, write_atomically
from tidemill.data.instructions.questions import Question, read_questions
from tidemill.data.retrieval.beir import read_beir
from tidemill.engine.project import Project, load_project

HERE = RESULTS / "search"
NAMES = ("filings", "biomedical", "xquad_en", "xquad_hi", "cranfield")


@dataclass(frozen=True)
class DataSet:
    """A project whose index has been built with the `laptop` preset's stock models."""

    name: str
    project: Project
    questions: list[Question]
    indexing_cpu_seconds: float
    """Of `tidemill build search_index` on a finished corpus, from its start."""
    labels: list[dict[str, int]] | None = None
    """For each question its relevant documents, in a data set that labels whole documents."""


def data_set(name: str, data: Path) -> DataSet:
    """Return one of `NAMES`, given a folder with `filings/`, `biomedical/`, `qa/` and `retrieval/cranfield/`."""
    folder, labels = HERE / name, None
    source = folder.absolute() / "documents"
    if name in ("filings", "biomedical"):
        source = data.absolute() / name / ("pdfs" if name == "filings" else "texts")
        questions = read_questions(name, data / name / "questions.jsonl", print)
    elif name == "cranfield":
        beir = read_beir(data / "retrieval" / name)
        for row in read_jsonl(data / "retrieval" / name / "corpus.jsonl"):
            _write_once(source / f"{row['_id']}.md", f"# {' '.join(row['title'].split())}\n\n{row['text']}".encode())
        questions = [Question(question=text) for text in beir.queries.values()]
        labels = [{f"{id}.md": label for id, label in beir.qrels[query].items()} for query in beir.queries]
    else:
        questions = list(_xquad(data / "qa" / f"{name}.jsonl", source))
    settings = {"documents": {"source": source, "formats": ["pdf", "txt", "md"]}, "mlflow": {"enabled": False}}
    seconds = remembered(folder / "indexing.json", lambda: _index(folder, settings))
    return DataSet(name, load_project(file=folder.absolute() / "tidemill.toml"), questions, seconds, labels)


def project_beside(data: DataSet, folder: Path, **settings: Any) -> dict[str, Any]:
    """Return the settings of a further project on the same documents, which starts with the first one's caches."""
    cache = folder / ".tidemill" / "cache"
    if not cache.exists():
        shutil.copytree(data.project.home / "cache", cache)
    given = tomllib.loads(data.project.file.read_text())
    return given | settings | {"documents": given["documents"] | settings.get("documents", {})}


def _index(folder: Path, settings: dict[str, Any]) -> float:
    build(folder, settings, "pdf_corpus")
    _, usage = build(folder, settings, "search_index")
    if usage.status:
        raise SystemExit(f"The index of {folder.name} could not be built.")
    return usage.cpu_seconds


def _xquad(file: Path, source: Path) -> Iterator[Question]:
    """Write each article as a PDF with a paragraph on each page; or in Hindi, each paragraph as a text file."""
    for article in read_articles(file):
        paragraphs = article.paragraphs
        if file.stem.endswith("_en"):
            with pymupdf.open() as pdf:
                for text in paragraphs:
                    pdf.new_page().insert_htmlbox(pymupdf.Rect(60, 80, 535, 770), f"<p>{escape(text)}</p>")
                pdf.subset_fonts()
                _write_once(source / f"{article.name}.pdf", pdf.tobytes(no_new_id=True, garbage=3, deflate=True))
            places = [{"source": f"{article.name}.pdf", "pages": [page + 1]} for page in range(len(paragraphs))]
        else:
            places = [{"source": f"{article.name}/{number}.txt", "pages": [1]} for number in range(len(paragraphs))]
            for place, text in zip(places, paragraphs, strict=True):
                _write_once(source / str(place["source"]), text.encode())
        for row in article.questions:
            yield Question(question=row["question"], answers=row["answers"], **places[paragraphs.index(row["context"])])


def _write_once(path: Path, content: bytes) -> None:
    if not path.exists():
        write_atomically(path, content)
