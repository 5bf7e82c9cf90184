import pymupdf

from tests.documents.typesetting import body, put
from tidemill.data.documents.passwords import VARIABLE
from tidemill.data.documents.readers.pdf.extraction import extract, opened
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.settings import ReadingSettings


def test_a_long_pdf_reads_the_same_in_one_process_and_in_several_though_it_is_locked(tmp_path, monkeypatch):
    monkeypatch.setenv(VARIABLE, "a wrong one\nheron\nzebra")
    pdf, settings = pymupdf.open(), ReadingSettings()
    for number in range(1, 203):
        body(pdf.new_page(), number, sentences=4)
        put(pdf[-1], 60, 50, "Annual report of the works", 8)
    pdf.save(tmp_path / "long.pdf", encryption=pymupdf.PDF_ENCRYPT_AES_256, user_pw="heron", owner_pw="o")

    with opened(tmp_path / "long.pdf", settings) as (saved, _):
        alone, shared = (extract(saved, Ocr([], None), processes=count) for count in (1, 3))

    assert alone == shared
    assert (alone.removed, len(alone.page_starts)) == ({"running_header": 202}, 202)
