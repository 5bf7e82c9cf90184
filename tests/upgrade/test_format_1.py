"""A project as commit 53b87f6 left it: `tidemill build` on three PDFs and then on four, in /srv/mill.

Dagster's database and the logs were left out of the archive.
"""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.artifacts import spoil
from tests.support.pdfs import prose, write_pdf
from tidemill.core.files import files_below
from tidemill.data.documents.corpus import read_documents
from tidemill.data.instructions.passages import passages_of

KEY = "tokenizer_json"


@pytest.fixture
def stored(mill):
    folder = mill.project.folder
    for pdf in mill.pdfs.iterdir():
        pdf.unlink()
    with tarfile.open(Path(__file__).with_name("format-1.tar.xz")) as archive:
        archive.extractall(folder, filter="tar")
    for path in mill.home.rglob("*.json"):
        if "/srv/mill" in (text := path.read_text()):
            spoil(path, text.replace("/srv/mill", str(folder)).encode())
    return mill


def test_it_verifies_rolls_back_and_releases_again(stored):
    out, ledger = stored.project.folder / "out", stored.home / "releases" / KEY / "ledger.json"
    released = {name: path.read_bytes() for name, path in files_below(out).items() if name.startswith("v")}
    assert json.loads(ledger.read_text())["format"] == 1

    assert stored("verify") == (0, "Checked 8 artifacts and 2 releases: all are whole.\n")
    assert [stored(command)[0] for command in ("status", "releases", "report", "gc")] == [0] * 4
    assert "pdf_corpus" in stored("trace", "1.pdf")[1]
    assert "Ready to ship" in (stored.project.folder / "report.html").read_text()
    assert stored("rollback", KEY)[0] == 0
    assert (out / "current").readlink().name == "v1"
    stored("approve", KEY)
    write_pdf(stored.pdfs / "5.pdf", prose(5))
    stored.build()

    assert (out / "current").readlink().name == "v3"
    assert [each.state for each in stored.project.ledger(KEY).releases] == ["released", "withdrawn", "released"]
    assert {name: (out / name).read_bytes() for name in released} == released
    assert stored("verify")[0] == 0


def held_out(document):
    """The positions of the document's sentences that go to validation, with seed 0."""
    passages = passages_of(document, lambda texts: [1] * len(texts), 100, 0, validation_share=0.1, seed=0)
    splits = [passage.split for passage in passages for _ in passage.sentences]
    return [at for at, split in enumerate(splits) if split == "validation"]


def test_its_corpus_is_read_again_unasked_and_holds_out_the_same_sentences(stored):
    as_dealt_then = {"1.pdf": [8, 9], "2.pdf": [5, 6, 7], "3.pdf": [5, 6, 7], "4.pdf": [0, 1, 2]}

    stored.build("pdf_corpus")

    corpus = stored.project.artifact("pdf_corpus")
    assert corpus.metrics["extracted"] == 4
    assert {document.source: held_out(document) for document in read_documents(corpus.path)} == as_dealt_then
