"""A project as commit 53b87f6 left it: `tidemill build` on three PDFs and then on four, in /srv/mill.

Dagster's database and the logs were left out of the archive.
"""

import json
import tarfile
from pathlib import Path

import pytest

from tests.support.pdfs import prose, write_pdf
from tidemill.core.files import files_below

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
            mill.spoil(path, text.replace("/srv/mill", str(folder)).encode())
    return mill


def test_it_verifies_rolls_back_and_releases_again(stored):
    out, ledger = stored.project.folder / "out", stored.home / "releases" / KEY / "ledger.json"
    released = {name: path.read_bytes() for name, path in files_below(out).items() if name.startswith("v")}
    assert json.loads(ledger.read_text())["format"] == 1

    assert stored("verify") == (0, "Checked 8 artifacts and 2 releases: all are whole.\n")
    assert [stored(command)[0] for command in ("status", "releases", "report", "gc")] == [0] * 4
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
