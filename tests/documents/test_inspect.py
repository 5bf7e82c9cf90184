import pymupdf
import pytest

from tests.documents.typesetting import body, grid, put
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

    page = (tmp_path / "report.pdf.html").read_text()
    assert page.count("data:image/jpeg") == page.count("Removed: running header</b>") == 2
    assert text in page.partition("Page 2")[2]
    assert "<del>&lt;b&gt;Annual report" in page
    assert "<script>" not in page
    assert "Removed: running header 2." in capsys.readouterr().out


def test_inspect_shows_hidden_text_and_what_is_doubtful(tmp_path, capsys):
    pdf = pymupdf.open()
    rows = [
        ["Tank", "Drawn", "Lost", "Left"],
        ["Upper", "120", "", "14"],
        ["Lower", "95", "", "11"],
        ["Side", "7", "", "2"],
    ]
    grid(pdf.new_page(), (60, 220, 320, 420), 200, rows)
    put(pdf[0], 60, 400, "Draft figures", render_mode=3)
    pdf.save(tmp_path / "report.pdf")

    assert main(["inspect", "report.pdf"]) == 0

    page = (tmp_path / "report.pdf.html").read_text()
    assert "<del>Draft figures</del>" in page
    assert "Doubtful: heading over empty column</b>" in page
    assert "quality 0.800" in capsys.readouterr().out


def test_inspect_names_the_cause_when_there_is_nothing_to_show(tmp_path, capsys):
    (tmp_path / "notes.pdf").write_text("Just text.")

    assert main(["inspect", "missing.pdf"]) == 2
    assert main(["inspect", "notes.pdf", "--output", "notes.pdf"]) == 2
    assert main(["inspect", "notes.pdf"]) == 1
    assert "not_a_pdf" in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["notes.pdf"]


def test_inspect_replaces_its_own_page_and_no_other_file(tmp_path, capsys):
    pdf = pymupdf.open()
    body(pdf.new_page(), 1)
    pdf.save(tmp_path / "notes.pdf")
    (tmp_path / "notes.html").write_text("<!doctype html>My own notes.")

    assert [main(["inspect", "notes.pdf"]) for _ in range(2)] == [0, 0]
    assert main(["inspect", "notes.pdf", "--output", "notes.html"]) == 2

    assert "did not write" in capsys.readouterr().err
    assert (tmp_path / "notes.html").read_text() == "<!doctype html>My own notes."
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.html", "notes.pdf", "notes.pdf.html"]
