"""What reading adds to the `pdf_corpus` build: passwords, OCR, globs, masking and the check."""

import hashlib
import os
import zlib

import pyarrow.parquet as pq
import pymupdf
import pytest

from tests.documents.typesetting import body, put, scan_of, stack, wrapped
from tests.support.pdfs import prose, write_pdf
from tests.support.project import checks, failure
from tests.support.servers import program
from tidemill.core.errors import UsageError
from tidemill.core.files import read_jsonl
from tidemill.data.documents.corpus import read_documents
from tidemill.data.documents.globs import matches
from tidemill.data.documents.passwords import VARIABLE, passwords, passwords_version
from tidemill.data.documents.settings import ReadingSettings

SECRET = "heron knot 77"


@pytest.fixture
def pdfs(project):
    project.configure(documents={"processes": 1})
    write_pdf(project.folder / "pdfs" / "plain.pdf", prose(0))
    return project.folder / "pdfs"


def build(project, **documents):
    result = project.build("pdf_corpus", documents=documents)
    corpus = project.artifact("pdf_corpus")
    rejected = {row["source"]: row for row in read_jsonl(corpus.path / "rejected.jsonl")}
    return result, corpus, {each.source: each for each in read_documents(corpus.path)}, rejected


@pytest.mark.slow
def test_a_locked_file_is_read_once_its_password_is_given_and_the_password_is_kept_nowhere(project, pdfs, monkeypatch):
    locks = {"encryption": pymupdf.PDF_ENCRYPT_AES_256, "owner_pw": "owner", "permissions": 0}
    write_pdf(pdfs / "owner.pdf", prose(1), **locks)
    write_pdf(pdfs / "user.pdf", prose(2), **locks, user_pw=SECRET)
    monkeypatch.setenv(VARIABLE, "another")

    result, _, documents, rejected = build(project)
    assert documents["owner.pdf"].text == prose(1)
    assert rejected["user.pdf"]["reason"] == "encrypted"
    assert VARIABLE in rejected["user.pdf"]["detail"]
    assert checks(result) == {"little_is_lost": "failed"}

    monkeypatch.setenv(VARIABLE, f"another\r\n\r\n{SECRET}\r\n")
    result, corpus, documents, _ = build(project)
    assert documents["user.pdf"].text == prose(2)
    assert corpus.metrics["extracted"] == 1
    assert checks(result) == {"little_is_lost": "passed"}

    build(project)
    assert project.built == []
    for path in filter(os.path.isfile, project.load().home.rglob("*")):
        stored = zlib.decompress(path.read_bytes()) if "cache" in path.parts else path.read_bytes()
        assert SECRET.encode() not in stored
        assert hashlib.sha256(SECRET.encode()).hexdigest()[:16].encode() not in stored


def test_the_version_of_the_passwords_means_nothing_outside_its_store(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, f"\ufeff {SECRET}\r\n")

    assert passwords() == [f" {SECRET}", SECRET]
    assert passwords_version(tmp_path / "a") == passwords_version(tmp_path / "a") != passwords_version(tmp_path / "b")
    assert (tmp_path / "a" / "salt").stat().st_mode & 0o077 == 0


@pytest.mark.slow
def test_a_scan_is_read_once_ocr_is_turned_on_and_nothing_else_is_read_again(project, pdfs):
    program("tesseract")
    card = pymupdf.open()
    stack(card.new_page(width=330, height=170), 20, 45, wrapped(prose(1, 5), 58))
    scan_of(card).save(pdfs / "scan.pdf")
    card.insert_pdf(scan_of(card))
    card.save(pdfs / "mixed.pdf")

    _, corpus, _, rejected = build(project, ocr_languages=[])
    assert rejected["scan.pdf"]["reason"] == "no_text"
    assert "documents.ocr_languages" in rejected["scan.pdf"]["detail"]
    assert [(row["source"], row["pages"]) for row in read_jsonl(corpus.path / "left_out.jsonl")] == [("mixed.pdf", [2])]

    _, corpus, documents, _ = build(project, ocr_languages=["eng"])
    assert documents["scan.pdf"].text == prose(1, 5)
    assert corpus.metrics["extracted"] == 2
    assert corpus.metrics["pages_read_as"] == {"text": 2, "ocr": 2}


@pytest.mark.slow
def test_globs_choose_the_files_and_masking_reaches_the_corpus(project, pdfs):
    write_pdf(pdfs / "reports" / "a.PDF", "Write to warden@example.org about the pump.")
    write_pdf(pdfs / "reports" / "drafts" / "b.pdf", prose(2))
    project.configure(documents={"include": ["reports/**/*.pdf"], "exclude": "drafts", "mask": True})

    _, corpus, documents, _ = build(project)
    assert {name: each.text for name, each in documents.items()} == {
        "reports/a.PDF": "Write to [EMAIL] about the pump."
    }
    assert (corpus.metrics["excluded"], corpus.metrics["masked"]) == (2, {"emails": 1})

    write_pdf(pdfs / "reports" / "drafts" / "c.pdf", prose(3))
    build(project)
    assert project.built == []
    assert "leave none of the 4 documents" in failure(project.materialize("pdf_corpus", documents={"include": ["x"]}))


@pytest.mark.slow
def test_a_corpus_with_only_the_first_versions_columns_opens(project, pdfs):
    _, old, _, _ = build(project)
    (part,) = (old.path / "documents").iterdir()
    pq.write_table(pq.read_table(part, columns=["id", "source", "copies", "pages", "text", "page_starts"]), part)

    assert [(each.text, each.language) for each in read_documents(old.path)] == [(prose(0), "und")]


@pytest.mark.parametrize(
    ("glob", "matched"),
    [
        ("*.pdf", True),
        ("2024", True),
        ("reports/", True),
        ("./Reports/*", True),
        ("**/q1 [[]final].pdf", True),
        ("Q1 [final].pdf", True),
        ("reports\\2024\\*.pdf", True),
        ("reports/*.pdf", False),
        ("2024/*.pdf", False),
        ("report", False),
        ("[2024-01] notes", False),
    ],
)
def test_globs_are_read_as_in_gitignore(glob, matched):
    assert matches("reports/2024/Q1 [final].PDF", glob) == matched


def test_ocr_languages_are_read_as_people_write_them(project):
    assert ReadingSettings(ocr_languages="ENG+hin, eng").ocr_languages == ["eng", "hin"]
    with pytest.raises(UsageError, match='"english" is no Tesseract language'):
        project.configure(documents={"ocr_languages": ["english"]}).load()


def test_titles_tell_documents_apart_and_the_users_own_come_first_without_reading_again(project, pdfs):
    for name in ("upper", "lower", "side"):
        pdf = pymupdf.open()
        put(pdf.new_page(), 60, 100, "Log of the works", 20)
        put(pdf[0], 60, 140, f"The {name} tank")
        body(pdf[0], name, y=180)
        pdf.save(pdfs / f"{name}.pdf")
    assert build(project)[2]["upper.pdf"].title == "Log of the works: The upper tank"

    _, corpus, documents, _ = build(project, titles={"side.pdf": "Side log"})

    assert documents["side.pdf"].title == "Side log"
    assert corpus.manifest.metrics["extracted"] == 0
