import os
import shutil

import pymupdf
import pytest

from tests.support.pdfs import pdf_bytes, prose, write_corpus, write_pdf
from tests.support.project import failure, metadata
from tidemill.core.files import read_jsonl
from tidemill.data.documents.corpus import read_documents


@pytest.fixture
def pdfs(project):
    project.configure(products=["adapter"], documents={"processes": 1})
    (project.folder / "pdfs").mkdir()
    return project.folder / "pdfs"


def build(project, **documents):
    project.build("pdf_corpus", documents=documents)
    corpus = project.artifact("pdf_corpus")
    rejected = {row["source"]: row["reason"] for row in read_jsonl(corpus.path / "rejected.jsonl")}
    return {each.source: each for each in read_documents(corpus.path)}, rejected, corpus.metrics


def test_equal_names_are_two_documents_and_equal_bytes_are_one(project, pdfs):
    write_pdf(pdfs / "a/report.pdf", prose(1), prose(2))
    write_pdf(pdfs / "b/report.PDF", prose(3))
    shutil.copy(pdfs / "a/report.pdf", pdfs / "copy.pdf")
    write_pdf(pdfs / os.fsdecode(b"caf\xe9.pdf"), prose(4))
    (pdfs / "loop").symlink_to(pdfs)

    documents, rejected, _ = build(project)

    assert sorted(documents) == ["a/report.pdf", "b/report.PDF", "caf\\xe9.pdf"]
    report = documents["a/report.pdf"]
    assert (report.copies, report.pages, rejected) == (["copy.pdf"], 2, {})
    assert report.page_at(report.text.index(prose(2, 1))) == 2


def test_each_bad_file_is_rejected_with_its_reason_and_the_rest_go_on(project, pdfs):
    write_pdf(pdfs / "good.pdf", prose(1))
    write_pdf(pdfs / "locked.pdf", prose(2), encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="open", owner_pw="own")
    write_pdf(pdfs / "blank.pdf", "")
    write_pdf(pdfs / "long.pdf", *map(prose, range(4)))
    (pdfs / "empty.pdf").touch()
    (pdfs / "page|<b>.pdf").write_text("<html>Sign in</html>")
    (pdfs / "cut.pdf").write_bytes(pdf_bytes(prose(3))[:60])
    (pdfs / "huge.pdf").write_bytes(pdf_bytes(prose(4)) + b" " * 200_000)
    (pdfs / "dangling.pdf").symlink_to("nowhere")
    os.mkfifo(pdfs / "pipe.pdf")

    documents, rejected, _ = build(project, max_pages=3, max_megabytes=0.1)

    assert list(documents) == ["good.pdf"]
    assert rejected == {
        "locked.pdf": "encrypted",
        "blank.pdf": "no_text",
        "long.pdf": "too_many_pages",
        "empty.pdf": "empty",
        "page|<b>.pdf": "not_a_pdf",
        "cut.pdf": "damaged",
        "huge.pdf": "too_large",
        "dangling.pdf": "unreadable",
        "pipe.pdf": "unreadable",
    }
    shown = metadata(project.materialize("pdf_corpus"), "pdf_corpus")["rejected_files"]
    assert r"| page\|\<b\>.pdf | not_a_pdf |" in shown
    assert "long.pdf" not in shown


def test_one_new_pdf_costs_one_extraction_and_a_renamed_one_none(project, pdfs):
    write_corpus(pdfs, documents=3)
    assert build(project)[2]["extracted"] == 3

    write_corpus(pdfs, documents=1, first=3)
    (pdfs / "doc-0.pdf").rename(pdfs / "renamed.pdf")

    documents, _, metrics = build(project)
    assert (len(documents), metrics["extracted"]) == (4, 1)


def test_an_overwrite_that_keeps_size_and_date_is_seen(project, pdfs):
    path = pdfs / "a.pdf"
    path.write_bytes(pdf_bytes(prose(1)).ljust(9000))
    build(project)
    before = path.stat()

    path.write_bytes(pdf_bytes(prose(2)).ljust(9000))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    assert prose(2, 1) in build(project)[0]["a.pdf"].text


def test_a_file_that_timed_out_is_tried_again_by_the_next_build(project, pdfs):
    write_pdf(pdfs / "quick.pdf", prose(1))
    build(project)
    with pymupdf.open(stream=pdf_bytes(prose(2))) as page, pymupdf.open() as slow:
        for _ in range(400):
            slow.insert_pdf(page)
        slow.save(pdfs / "slow.pdf")

    assert build(project, timeout_seconds=0.1)[1] == {"slow.pdf": "timeout"}

    assert "slow.pdf" not in build(project)[1]
    assert project.built == ["pdf_corpus"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "is empty"),
        ({"a.docx": b"1", "b.docx": b"2"}, "holds no document, only other files (2 .docx)"),
        ({"a.pdf": b"", "b.pdf": b"text"}, "holds 2 documents, none of them usable (1 empty, 1 not_a_pdf)"),
    ],
)
def test_no_usable_document_is_an_error_that_says_what_was_found(project, pdfs, files, message):
    for name, data in files.items():
        (pdfs / name).write_bytes(data)

    assert message in failure(project.materialize("pdf_corpus"))
