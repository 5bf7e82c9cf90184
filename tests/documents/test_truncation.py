import random
import re

import pymupdf
import pytest

from tests.support.pdfs import pdf_bytes, prose
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.finishing import finish
from tidemill.data.documents.readers.pdf.extraction import extract, opened
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.settings import ReadingSettings

WHOLE = pdf_bytes(*(prose(seed, 30) for seed in range(6)))


def read_bytes(folder, data):
    (path := folder / "read.pdf").write_bytes(data)
    with opened(path, ReadingSettings()) as (pdf, _):
        return finish(extract(pdf, Ocr([], None)), ReadingSettings())


def reason(folder, data):
    with pytest.raises(Rejected) as caught:
        read_bytes(folder, data)
    return caught.value.reason


def packed(_):
    return pymupdf.open(stream=WHOLE).tobytes(use_objstms=True, deflate=True), 20


def updated(folder):
    (path := folder / "updated.pdf").write_bytes(WHOLE)
    with pymupdf.open(path) as pdf:
        pdf[0].insert_text((60, 700), "Corrected in May.")
        pdf.saveIncr()
    data = path.read_bytes()
    return data, data.index(b" obj", len(WHOLE)) + 4


def linearized(_):
    """With the dictionary and the early trailer by which such a file is known."""
    header, rest = WHOLE.split(b"\n", 1)
    front = b"\n999 0 obj\n<</Linearized 1/L %d/N 6>>\nendobj\ntrailer\n<<>>\nstartxref\n0\n%%%%EOF\n" % len(WHOLE)
    return header + front + rest, 60


@pytest.mark.parametrize("zero_filled", [False, True])
@pytest.mark.parametrize("saved", [lambda _: (WHOLE, 20), packed, updated, linearized])
def test_a_file_that_is_cut_anywhere_is_rejected_as_damaged(tmp_path, saved, zero_filled):
    data, first = saved(tmp_path)
    last = data.rindex(b"endobj")
    assert prose(5, 1) in read_bytes(tmp_path, data)["text"]

    for cut in [*range(first, first + 50), *random.Random(0).sample(range(first, last), 40)]:
        assert reason(tmp_path, data[:cut] + bytes(len(data) - cut) * zero_filled) == "damaged", cut


def test_a_file_with_a_stretch_of_zeros_is_rejected_as_damaged(tmp_path):
    for start in range(1000, len(WHOLE) - 3000, 700):
        assert reason(tmp_path, WHOLE[:start] + bytes(2048) + WHOLE[start + 2048 :]) == "damaged"


@pytest.mark.parametrize(
    "sloppy",
    [
        WHOLE + b"<html>Served in 12 ms</html>",
        WHOLE + bytes(5000),
        WHOLE.replace(b"%%EOF", b""),
        WHOLE[: WHOLE.rindex(b"startxref")],
        re.sub(rb"startxref\s+\d+", b"startxref\n0", WHOLE),
        re.sub(rb"\d{10} 00000 n", b"0000000017 00000 n", WHOLE),
        b"HTTP/1.1 200 OK\r\n\r\n" + WHOLE,
    ],
    ids=["junk", "padding", "no EOF", "no startxref", "wrong startxref", "wrong offsets", "junk in front"],
)
def test_a_whole_file_is_read_however_sloppy_its_ending(tmp_path, sloppy):
    assert read_bytes(tmp_path, sloppy) == read_bytes(tmp_path, WHOLE)


def test_the_zeros_of_a_black_picture_are_no_hole(tmp_path):
    pdf = pymupdf.open(stream=WHOLE)
    pdf[0].insert_image((60, 600, 160, 700), pixmap=pymupdf.Pixmap(pymupdf.csGRAY, 99, 99, bytes(99 * 99), False))

    assert read_bytes(tmp_path, pdf.tobytes())["quality"] == 1


def test_a_page_whose_content_is_missing_is_left_out_and_not_blank(tmp_path):
    pdf = pymupdf.open(stream=WHOLE)
    pdf.xref_set_key(pdf[2].xref, "Contents", "900 0 R")

    document = read_bytes(tmp_path, pdf.tobytes())

    assert document["left_out"] == [{"pages": [3], "detail": "it is damaged"}]
    assert document["quality"] < 0.9
