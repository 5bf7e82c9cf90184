import pymupdf

from tests.documents.typesetting import body, put
from tidemill.data.documents.readers.pdf.extraction import extract, opened
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.settings import ReadingSettings


def test_a_long_pdf_reads_the_same_in_one_process_and_in_several(tmp_path):
    pdf, settings = pymupdf.open(), ReadingSettings()
    for number in range(1, 203):
        body(pdf.new_page(), number, sentences=4)
        put(pdf[-1], 60, 50, "Annual report of the works", 8)
    pdf.save(tmp_path / "long.pdf")

    with opened(tmp_path / "long.pdf", settings) as (saved, _):
        alone, shared = (extract(saved, settings, Ocr([], None), processes=count) for count in (1, 3))

    assert alone == shared
    assert (alone.removed, len(alone.page_starts)) == ({"running_header": 202}, 202)
