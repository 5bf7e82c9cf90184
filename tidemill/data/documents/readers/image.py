"""The reader of PNG, JPEG and TIFF files. Each picture becomes a page of a scanned PDF, which OCR then reads."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pymupdf
from PIL import Image, ImageOps, ImageSequence, UnidentifiedImageError
from scipy import ndimage

from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.readers.interface import Extraction, Request
from tidemill.data.documents.readers.pdf.extraction import extract, require_text
from tidemill.data.documents.readers.pdf.reader import ocr_for
from tidemill.data.documents.readers.signatures import require_signature

_DECODERS = ("PNG", "JPEG", "TIFF")  # Pillow has others that start programs
_LOWEST_DPI = 150  # a camera or a screen states 72 or 96, whatever it shows
_PAGE_INCHES = 11.7
_DARKEST_PAPER = 110  # of 255; on a darker ground the text is light


def read_image(request: Request) -> Extraction:
    """Read a picture, or each page of a TIFF, by OCR."""
    request.depends_on.add("ocr")
    with as_pdf(request) as pdf:
        extraction = extract(pdf, ocr_for(request))
        if set(extraction.page_methods) == {"blank"}:
            raise Rejected("picture", "OCR finds no text in it")
        require_text(pdf, extraction)
        return extraction


@contextmanager
def as_pdf(request: Request) -> Iterator[pymupdf.Document]:
    """Open the file as a PDF in memory, with a page for each of its pictures."""
    with pymupdf.open() as pdf:
        for picture, (across, down) in _pictures(request):
            if pdf.page_count == request.settings.max_pages:
                raise Rejected("too_many_pages", f"more than documents.max_pages, {pdf.page_count:,} pages")
            page = pdf.new_page(width=72 * picture.width / across, height=72 * picture.height / down)
            picture.save(compressed := io.BytesIO(), "JPEG", quality=95)  # the one form that MuPDF keeps compressed
            page.insert_image(page.rect, stream=compressed.getvalue(), keep_proportion=False)
        yield pdf


def _pictures(request: Request) -> Iterator[tuple[Image.Image, tuple[float, float]]]:
    """Yield each picture upright and in grey, with its dots per inch across and down."""
    has_signature = require_signature(request.path, "image")
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(request.path, formats=_DECODERS) as file:
            for frame in ImageSequence.Iterator(file) if file.format == "TIFF" else [file]:
                picture = _on_white_paper(_in_grey(ImageOps.exif_transpose(frame)))
                yield picture, _resolution(picture, frame.info.get("dpi", (0, 0)))
    except Image.DecompressionBombError as error:
        raise Rejected("too_large", f"it has more than {2 * (Image.MAX_IMAGE_PIXELS or 0):,} pixels") from error
    except (OSError, EOFError, SyntaxError, TypeError, ValueError, struct.error) as error:
        if isinstance(error, UnidentifiedImageError) and not has_signature:
            raise Rejected("wrong_extension", "it is no PNG, JPEG or TIFF file") from error
        raise Rejected("damaged", "it is cut short, or its picture cannot be decoded") from error


def _in_grey(picture: Image.Image) -> Image.Image:
    """What is transparent shows white paper."""
    if picture.mode.startswith("I;16"):
        return picture.convert("I").point(lambda value: value / 256).convert("L")
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("L")


def _on_white_paper(picture: Image.Image) -> Image.Image:
    """Lift shaded cells and shadows to white. Tesseract takes them for photographs, and drops the text around them."""
    pixels = np.asarray(picture)
    paper = ndimage.grey_closing(pixels, size=max(15, max(picture.size) // 80))  # wider than any stroke
    paper[paper < _DARKEST_PAPER] = 255
    return Image.fromarray((pixels.astype(np.uint16) * 255 // paper).astype(np.uint8))


def _resolution(picture: Image.Image, stated: tuple[float, float]) -> tuple[float, float]:
    """Return a scanner's or a fax machine's own resolution; any other picture is taken to show at most a page."""
    across, down = map(float, stated)
    if _LOWEST_DPI <= across <= 1200 and across / 3 <= down <= 3 * across:
        return across, down
    guess = max(_LOWEST_DPI, max(picture.size) / _PAGE_INCHES)
    return guess, guess
