import pymupdf
import pytest

from tests.documents.typesetting import body, put
from tidemill.cli import main


@pytest.fixture(autouse=True)
def without_a_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_inspect_shows_each_page_beside_its_text_and_what_was_removed(tmp_path, capsys):
    pdf = pymupdf.open()
    for number in (1, 2):
        text = body(pdf.new_page(), number)
        put(pdf[-1], 60, 50, "<b>Annual report</b>", 8)
    put(pdf[1], 60, 400, "<script>alert(1)</script>")
    pdf.save(tmp_path / "report.pdf")

    assert main(["inspect", "report.pdf"]) == 0

    page = (tmp_path / "report.html").read_text()
    assert page.count("data:image/jpeg") == page.count("Removed: running header</b>") == 2
    assert text in page.partition("Page 2")[2]
    assert "<del>&lt;b&gt;Annual report" in page
    assert "<script>" not in page
    assert "Removed: running header 2." in capsys.readouterr().out


def test_inspect_names_the_cause_when_there_is_nothing_to_show(tmp_path, capsys):
    (tmp_path / "notes.pdf").write_text("Just text.")

    assert main(["inspect", "missing.pdf"]) == 2
    assert main(["inspect", "notes.pdf", "--output", "notes.pdf"]) == 2
    assert main(["inspect", "notes.pdf"]) == 1
    assert "not_a_pdf" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.pdf"]
