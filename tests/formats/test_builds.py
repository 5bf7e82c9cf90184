from dataclasses import replace

import pytest

from tests.support.formats import in_each_format, saved, word
from tests.support.pdfs import pdf_bytes, prose
from tests.support.project import failure
from tidemill.cli import main
from tidemill.core.build import Lookup
from tidemill.core.files import read_jsonl
from tidemill.data.documents.corpus import read_documents
from tidemill.data.documents.extractor import Extractor
from tidemill.data.documents.gates import little_is_lost
from tidemill.data.documents.listing import resolve
from tidemill.data.documents.readers import FORMATS
from tidemill.data.documents.settings import DocumentSettings

FILES = {
    f"a.{extension}": data for extension, data in in_each_format("Fog", prose(1), "Password: Tr0ub4dor&3x").items()
}
FILES["a.pdf"] = pdf_bytes(prose(1))


@pytest.fixture
def source(project):
    project.configure(products=["adapter"], documents={"processes": 1, "ocr_languages": []})
    (folder := project.folder / "pdfs").mkdir()
    for name, data in FILES.items():
        (folder / name).write_bytes(data)
    return folder


def build(project, **documents):
    project.build("pdf_corpus", documents=documents)
    corpus = project.artifact("pdf_corpus")
    return corpus, {each.source: each for each in read_documents(corpus.path)}


def test_only_pdfs_are_read_until_the_setting_names_more(project, source):
    warnings = []
    loaded = project.load()

    resolved = resolve(loaded.settings.documents, Lookup(loaded.store, None, warnings.append))

    assert [entry.source for entry in resolved["pdfs"]] == ["a.pdf"]
    assert 'add "docx", "epub", "html", "md", "pptx", "txt", "xlsx" to documents.formats' in warnings[0]


def test_all_formats_are_masked_and_cached_and_a_bad_file_costs_only_itself(project, source):
    (source / "a_files").mkdir()
    for name in ("~$a.docx", "a_files/frame.html", "cut.docx"):
        (source / name).write_bytes(FILES["a.docx"][:500])

    corpus, documents = build(project, formats=list(FORMATS))

    assert {name: each.format for name, each in documents.items()} == {name: name[2:] for name in FILES}
    assert [(row["source"], row["reason"]) for row in read_jsonl(corpus.path / "rejected.jsonl")] == [
        ("cut.docx", "damaged")
    ]
    assert corpus.metrics["masked"] == {"credentials": 7}
    assert documents["a.xlsx"].locate(documents["a.xlsx"].text.index("Password")) == "sheet Q1, row 3"

    (source / "b.txt").write_text(prose(2))
    assert build(project, formats=list(FORMATS))[0].metrics["extracted"] == 1


def test_each_reader_has_its_own_cache_version(project, source):
    corpus, _ = build(project, formats=["txt", "md"])
    versions = {"txt": FORMATS["txt"].versions(), "md": replace(FORMATS["md"], version=99).versions()}
    texts, conditions = project.load().store.cache("extraction"), {"ocr": "", "passwords": ""}
    extractor = Extractor(DocumentSettings(), None, None, texts, None, None, versions, conditions)

    cached = {name: bool(extractor.cached(id, name[2:])) for id, name in corpus.manifest.documents.items()}

    assert cached == {"a.txt": True, "a.md": False}


def test_every_format_is_read_from_s3(project, bucket):
    for name, data in FILES.items():
        bucket.put(name, data)
    project.configure(products=["adapter"], s3={"endpoint_url": bucket.endpoint})

    assert build(project, source=bucket.url, formats=list(FORMATS), processes=1)[1].keys() == FILES.keys()


def test_pictures_without_text_are_no_loss():
    metrics = {"pdfs": 10, "pages": 2, "rejected": 8}

    assert little_is_lost.judge(metrics | {"rejected_as": {"picture": 8}}, DocumentSettings()).status == "passed"
    assert (
        little_is_lost.judge(metrics | {"rejected_as": {"picture": 7, "damaged": 1}}, DocumentSettings()).status
        == "failed"
    )


def test_the_same_report_as_word_and_pdf_is_trained_on_once(adapter_project):
    paragraphs, report = [prose(f"report-{page}", 8) for page in range(4)], word()
    for paragraph in paragraphs:
        report.add_paragraph(paragraph)
    (adapter_project.folder / "pdfs/report.docx").write_bytes(saved(report))
    (adapter_project.folder / "pdfs/report.pdf").write_bytes(pdf_bytes(*paragraphs))

    result = adapter_project.materialize("pdf_corpus,instruction_dataset", documents={"formats": ["pdf", "docx"]})

    assert result.success, failure(result)
    (row,) = read_jsonl(adapter_project.artifact("instruction_dataset").path / "left_out.jsonl")
    assert (row["source"].partition(".")[0], row["reason"]) == ("report", "duplicate")


def test_a_word_file_is_traced_and_erased(mill):
    mill.project.configure(documents={"formats": ["pdf", "docx"]})
    (mill.pdfs / "minutes.docx").write_bytes(in_each_format("Minutes", "The zqminutesqz are secret.")["docx"])
    mill.build()
    assert mill.holding("minutes")
    assert "tokenizer_json" in mill("trace", "minutes.docx")[1]

    (mill.pdfs / "minutes.docx").unlink()
    mill.build()
    mill("gc", "--erase", "minutes.docx")

    assert mill.holding("minutes") == []


def test_dropping_a_format_from_the_settings_is_a_loss_that_needs_confirming(mill):
    for name, data in in_each_format("Fog", prose(1)).items():
        (mill.pdfs / f"fog.{name}").write_bytes(data)
    mill.build(documents={"formats": list(FORMATS)})

    assert "7 of the 10 documents" in failure(mill.project.materialize())


def test_inspect_shows_any_format_with_what_was_removed_and_its_page_is_no_document(
    files, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.html").write_text(f"<p>{prose(1)}<p hidden>Draft &lt;b&gt;figures")

    assert main(["inspect", "notes.html"]) == 0

    page = (tmp_path / "notes.html.html").read_text()
    assert prose(1) in page
    assert "<del>Draft &lt;b&gt;figures</del>" in page
    assert "Removed: hidden text 1." in capsys.readouterr().out
    assert files.rejection("a.html", page).reason == "own_output"
