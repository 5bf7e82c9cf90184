"""Deciding which pages need OCR, and reading them in the language that their script calls for."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import pymupdf

from tidemill.data.documents.corpus import Unfinished
from tidemill.data.documents.readers.pdf import hocr
from tidemill.data.documents.readers.pdf.damage import Damage, damage_in
from tidemill.data.documents.readers.pdf.layout.characters import UNKNOWN
from tidemill.data.documents.readers.pdf.layout.picture import Picture
from tidemill.data.documents.readers.pdf.layout.shapes import Box, Line, Page
from tidemill.data.documents.tesseract import INSTALL, Tesseract
from tidemill.data.text.scripts import languages_for, letters_by_script, script_named, usual_language

_DPI = 300
_PIXELS_TO_THE_EM = 42  # as 10 points have at that resolution
_MOST_PIXELS = 36e6  # A2 at 300 dpi; a poster's type is large enough for fewer
_LONGEST_SIDE = 30_000  # Tesseract's limit is 32,767
_OUTLINED_GLYPHS = 300
_DOUBTFUL = 0.12
_LEGIBLE = 0.5
_NO_TABLE = "no table"  # a cache takes None for a miss
_SCAN = Damage("it is a picture")

Remember = Callable[[Any, Callable[[], Any]], Any]


def _compute(key: Any, compute: Callable[[], Any]) -> Any:
    return compute()


class _CannotRead(Exception):
    """Raised when OCR or a language that the page needs is missing. The message says what to install or set."""


@dataclass
class Ocr:
    """The OCR of one document. `needed` says afterwards whether any of its pages called for it."""

    languages: list[str]
    engine: Tesseract | None
    remember: Remember = _compute
    """Returns the value that is cached under a key, computing and caching it if there is none."""
    deadline: float = math.inf
    """The time on the monotonic clock after which no other page is begun."""
    needed: bool = field(default=False, init=False)
    _script: str = field(default="Latin", init=False)
    _progressed: bool = field(default=False, init=False)

    def forget_script(self) -> None:
        """Read the next page as if it were the first."""
        self._script = "Latin"

    def repair(self, page: Page, source: pymupdf.Page) -> None:
        """Replace the page's lines if they are missing or wrong; leave them out if that cannot be done."""
        texts = [line.text for line in page.lines]
        damage = damage_in(texts) or (_SCAN if _is_scan(page, source) else None)
        if damage:
            self.needed = True
            try:
                _apply(self._read(source, damage.script), page, damage)
            except _CannotRead as obstacle:
                _leave_out(page, damage, str(obstacle))
        elif texts:
            page.method, page.quality = "text", 1 - sum(text.count(UNKNOWN) for text in texts) / sum(map(len, texts))
        else:
            page.method, page.quality = "blank", 1

    def read_line(self, page: int, picture: Picture, box: Box, size: float) -> str:
        """Return what OCR reads in a box around one line of type of this size, or nothing if there is no OCR."""
        self.needed = True
        engine = self.engine
        if not engine or not (usable := [language for language in self.languages if language in engine.languages]):
            return ""
        languages = self._languages_of("Latin", usable)

        def compute() -> str:
            pixels = picture.patch(box, _PIXELS_TO_THE_EM / size).pixels
            image = pymupdf.Pixmap(pymupdf.csRGB, pixels.shape[1], pixels.shape[0], pixels.tobytes(), False)
            return engine.recognise(image.tobytes("ppm"), languages, _DPI, "line")

        readings = hocr.page_texts(self._cached([engine.version, page, box, languages], compute))
        return readings[0][0] if readings else ""

    def _read(self, source: pymupdf.Page, known_script: str) -> hocr.Recognised:
        """Return the best reading of the page, or raise `_CannotRead`."""
        if not self.languages:
            raise _CannotRead("documents.ocr_languages is empty")
        if not self.engine:
            raise _CannotRead(f"Tesseract is not installed: {INSTALL}")
        usable = [language for language in self.languages if language in self.engine.languages]
        if known_script and not languages_for(known_script, usable):
            raise _CannotRead(self._missing(known_script))
        if not usable:
            raise _CannotRead(f"Tesseract lacks {', '.join(self.languages)}: {INSTALL}")
        # Most pages are upright and in the script of the one before, and finding out costs as much as reading.
        script = known_script or self._script
        languages = self._languages_of(script, usable)
        best = self._recognise(source, languages, 0)
        if best.doubtful > _DOUBTFUL:
            turn, seen = self._orientation(source)
            script = known_script or script_named(seen) or script
            if not languages_for(script, usable) and best.confidence < 0.75:
                raise _CannotRead(self._missing(script))
            for again in dict.fromkeys(map(tuple, (self._languages_of(script, usable), usable))):
                if (turn or list(again) != languages) and best.doubtful > _DOUBTFUL:
                    other = self._recognise(source, list(again), turn)
                    best = max(best, other, key=lambda each: each.confidence - each.doubtful)
        if scripts := letters_by_script(" ".join(line.text for line in best.lines)).most_common(1):
            self._script = scripts[0][0]
        return best

    @staticmethod
    def _languages_of(script: str, usable: list[str]) -> list[str]:
        """Return the script's languages, and one for the Latin words that texts in every script have."""
        return list(dict.fromkeys(languages_for(script, usable) + languages_for("Latin", usable)[:1])) or usable

    def _missing(self, script: str) -> str:
        """Return a message that says what to install or set in order to read the script."""
        if wanted := languages_for(script, self.languages):
            return f"Tesseract lacks {', '.join(wanted)}: {INSTALL}"
        return f'its script is {script}: add a language such as "{usual_language(script)}" to documents.ocr_languages'

    def _recognise(self, source: pymupdf.Page, languages: list[str], turn: int) -> hocr.Recognised:
        """Return the lines of the turned page, which is read in another way if it has a ruled table."""
        # Imported here, since SciPy takes longer to load than most PDFs take to read.
        from tidemill.data.documents.readers.pdf.recognition import VERSION, recognise_with_tables

        engine, dpi = self.engine, _stated_dpi(source)
        assert engine
        key = [engine.version, source.number, _DPI, turn, tuple(languages)]
        image = cache(lambda: _image(source, turn))
        scan = self._cached(
            [*key, "tables", VERSION], lambda: recognise_with_tables(engine, image(), languages, dpi) or _NO_TABLE
        )
        if scan == _NO_TABLE:
            plain = self.remember(key, lambda: engine.recognise(image(), languages, dpi))
            scan = hocr.Scan(hocr=plain, tables=[], rules=[], cuttings=[])
        return hocr.parse(scan, 72 / _dpi(source))

    def _orientation(self, source: pymupdf.Page) -> tuple[int, str]:
        """Return the degrees to turn the page clockwise, and its script."""
        engine = self.engine
        assert engine
        key = [engine.version, source.number, _DPI, 0, ("orientation",)]
        turn, script = self._cached(key, lambda: engine.orientation(_image(source, 0), _stated_dpi(source)))
        return turn, script

    def _cached(self, key: list[Any], compute: Callable[[], Any]) -> Any:
        """Return a result of OCR from the cache, or compute it unless this turn's time is up."""

        def in_time() -> Any:
            if self._progressed and time.monotonic() > self.deadline:
                raise Unfinished
            self._progressed = True
            return compute()

        return self.remember(key, in_time)


def _apply(result: hocr.Recognised, page: Page, damage: Damage) -> None:
    """Give the page the lines that OCR read, or mark it as left out and say why."""
    is_picture = damage is _SCAN
    if result.confidence >= _LEGIBLE and result.lines:
        if not is_picture or _characters(result.lines) > 1.5 * _characters(page.lines):
            page.lines, page.drawings, page.fills, page.curves, page.removed = result.lines, result.rules, [], [], []
            page.doubts += result.doubts
            page.method, page.quality, page.note = "ocr", result.confidence, damage.symptom
    elif is_picture and result.confidence * len(result.lines) < 4:  # a photograph
        page.method = "text" if page.lines else "blank"
    else:
        _leave_out(page, damage, "OCR cannot make it out")


def _leave_out(page: Page, damage: Damage, obstacle: str) -> None:
    if damage is not _SCAN:  # what is printed across a scan, such as a stamp, is still right
        page.remove(page.lines, "wrong_text_layer")
    page.method, page.quality, page.note = "left_out", 0, f"{damage.symptom}, and {obstacle}"


def _characters(lines: list[Line]) -> int:
    return sum(len(line.text) for line in lines)


def _image(source: pymupdf.Page, turn: int) -> bytes:
    """Return the picture of the turned page, in grey."""
    scale = _dpi(source) / 72
    matrix = pymupdf.Matrix(scale, scale).prerotate(turn)
    return bytes(source.get_pixmap(matrix=matrix, colorspace=pymupdf.csGRAY).tobytes("pgm"))


def _stated_dpi(source: pymupdf.Page) -> int:
    return max(round(_dpi(source)), 70)  # Tesseract takes no less


def _dpi(source: pymupdf.Page) -> float:
    width, height = max(source.rect.width, 1) / 72, max(source.rect.height, 1) / 72
    return float(min(_DPI, math.sqrt(_MOST_PIXELS / (width * height)), _LONGEST_SIDE / max(width, height)))


def _is_scan(page: Page, source: pymupdf.Page) -> bool:
    """Return whether the page is a picture, or letters drawn as outlines, with no text but what is stamped on it."""
    if len(page.lines) > 12:
        return False
    inside = [line for line in page.lines if 0.1 < line.base / line.frame.height < 0.9 and not line.slanted]
    if sum(len(line.text) for line in inside) > 40:
        return False
    if not page.lines and page.shapes >= _OUTLINED_GLYPHS:
        return True
    paper = source.rect * source.derotation_matrix
    covered = sum(abs(pymupdf.Rect(image["bbox"]) & paper) for image in source.get_image_info())
    if not page.lines:
        return bool(covered > 0.08 * abs(paper))
    return bool(covered > (0.85 if inside else 0.5) * abs(paper))
