import io

import pymupdf
import pytest
from PIL import ExifTags, Image, ImageOps

from tests.documents.typesetting import grid, stack, table, wrapped
from tests.support.pdfs import prose
from tests.support.servers import program
from tidemill.data.documents.tesseract import find_tesseract


@pytest.fixture(scope="module")
def read(files):
    program("tesseract")
    tesseract = find_tesseract()
    return lambda name, data: files.read(name, data, tesseract, ocr_languages=["eng"])


def card(text):
    page = pymupdf.open().new_page(width=330, height=110)
    stack(page, 20, 35, wrapped(text, 58))
    return Image.open(io.BytesIO(page.get_pixmap(dpi=200, colorspace="gray").tobytes("png")))


def encoded(picture, format, **options):
    picture.save(buffer := io.BytesIO(), format, **options)
    return buffer.getvalue()


def test_each_page_of_a_tiff_is_read(read):
    first, second = prose(1, 2), prose(2, 2)

    found = read("fax.tif", encoded(card(first), "TIFF", save_all=True, append_images=[card(second)], dpi=(200, 200)))

    assert found.text.split() == f"{first} {second}".split()
    assert (found.page_methods, found.locate(second)) == (["ocr", "ocr"], "page 2")


def test_a_photo_is_turned_as_its_camera_says_and_transparency_is_white(read):
    text, exif = prose(3, 2), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    ink = Image.new("LA", card(text).size)
    ink.putalpha(ImageOps.invert(card(text)))

    assert read("a.jpg", encoded(card(text).rotate(90, expand=True), "JPEG", exif=exif)).text == text
    assert read("a.png", encoded(ink, "PNG")).text == text


def test_text_in_a_shadow_is_read(read):
    text = prose(4, 2)
    photo = card(text)
    right = photo.width // 2, 0, *photo.size
    photo.paste(photo.crop(right).point(lambda value: value * 0.5), right)

    assert read("a.png", encoded(photo, "PNG")).text == text


STOCK = [
    ["Item", "Qty", "Bay", "Price"],
    ["Pump", "4", "1", "120.50"],
    ["Valve", "12", "7", "8.25"],
    ["Rope", "1", "-", "15.00"],
    ["Lantern", "9", "5", "42.75"],
]


def ruled_table(rows, *, uprights=True, blot=None):
    page = pymupdf.open().new_page(width=330, height=130)
    edges = 20, 110, 170, 230, 310
    grid(page, [x + 4 for x in edges[:-1]], 33, rows)
    for y in range(20, 21 + 18 * len(rows), 18):
        page.draw_line((edges[0], y), (edges[-1], y))
    for x in edges if uprights else ():
        page.draw_line((x, 20), (x, 20 + 18 * len(rows)))
    if blot:
        page.draw_polyline([(blot[0] + 3 * step % 11, blot[1] + 5 * step % 9) for step in range(14)])
    return Image.open(io.BytesIO(page.get_pixmap(dpi=200, colorspace="gray").tobytes("png")))


@pytest.mark.parametrize("uprights", [True, False])
def test_a_ruled_table_keeps_its_header_and_its_lone_digits(read, uprights):
    found = read("a.png", encoded(ruled_table(STOCK, uprights=uprights), "PNG", dpi=(200, 200)))

    assert (found.text, found.doubts) == (table(STOCK), {})


def test_in_a_table_that_lies_askew_each_cell_is_right_or_doubted(read):
    picture = ruled_table(STOCK).rotate(1, Image.Resampling.BICUBIC, fillcolor=255)

    found = read("a.png", encoded(picture, "PNG", dpi=(200, 200)))

    cells = zip(found.text.split("|"), table(STOCK).split("|"), strict=True)
    assert sum(ours != right for ours, right in cells) <= found.doubts.get("unread_cell", 0) <= 1


def test_a_cell_that_ocr_cannot_read_lowers_the_quality(read):
    rows = [*STOCK[:4], ["Lantern", "", "5", "42.75"]]

    found = read("a.png", encoded(ruled_table(rows, blot=(125, 96)), "PNG", dpi=(200, 200)))

    assert found.doubts == {"unread_cell": 1}
    assert found.quality < 0.8


def test_a_picture_that_gives_no_text_says_why(files, read):
    whole = encoded(card(prose(1, 2)), "PNG")
    photo = encoded(Image.linear_gradient("L"), "PNG")

    assert files.rejection("a.png", photo, tesseract=find_tesseract()).reason == "picture"
    assert "Tesseract is not installed" in files.rejection("a.png", whole).detail
    assert files.rejection("a.png", whole[:-2000]).reason == "damaged"
    assert files.rejection("a.png", encoded(card("x"), "GIF")).reason == "wrong_extension"
