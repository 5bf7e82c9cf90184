import io

import pymupdf
import pytest
from PIL import ExifTags, Image, ImageOps

from tests.documents.typesetting import stack, wrapped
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


def test_a_picture_that_gives_no_text_says_why(files, read):
    whole = encoded(card(prose(1, 2)), "PNG")
    photo = encoded(Image.linear_gradient("L"), "PNG")

    assert files.rejection("a.png", photo, tesseract=find_tesseract()).reason == "picture"
    assert "Tesseract is not installed" in files.rejection("a.png", whole).detail
    assert files.rejection("a.png", whole[:-2000]).reason == "damaged"
    assert files.rejection("a.png", encoded(card("x"), "GIF")).reason == "wrong_extension"
