"""Reading glyph by glyph, which is slow: for text that is drawn twice, and scripts written from the right.

The public functions take and give lines in the form of PyMuPDF's `rawdict`, with `text` added to each span.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from math import frexp

from tidemill.data.documents.readers.pdf.layout.characters import RIGHT_TO_LEFT
from tidemill.data.documents.readers.pdf.layout.content import Raw, glyphs_of
from tidemill.data.documents.readers.pdf.layout.erasing import Erasure, erased
from tidemill.data.documents.readers.pdf.layout.indices import Run, shift_of
from tidemill.data.documents.readers.pdf.layout.shapes import Removal

_COPY = Erasure("drawn_twice", leaves_gap=False)
_MIRRORED = str.maketrans("()[]{}«»", ")(][}{»«")
_BRACKET_FACING_IN = re.compile(r"[(\[«]\w|\w[)\]»]")
_BRACKET_FACING_OUT = re.compile(r"(?<!\S)[)\]»]\w|\w[(\[«](?!\w)")
# Over a line's bidirectional classes: what keeps its left-to-right order inside right-to-left text.
_LEFT_TO_RIGHT_RUN = re.compile(r"L(?:[^R]*L)?(?:[ S]?N+)*|T?N+(?:SN+)*T?(?:L(?:[^R]*L)?)?")
_RIGHT_TO_LEFT_RUN = re.compile(r"R(?:[^L]*R)?")
_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "CS": "S", "ES": "S", "ET": "T", "WS": " "}


def drawn_once(lines: list[Raw]) -> tuple[list[Raw], list[Removal]]:
    """Return the lines without the glyphs that lie on an earlier copy of themselves, and the removals."""
    drawn: defaultdict[tuple[str, int, int, int], list[tuple[float, float]]] = defaultdict(list)
    kept, removed = [], []

    def is_copy(glyph: Raw, size: float) -> bool:
        x0, y0, x1, y1 = glyph["bbox"]
        (x, y), character = glyph["origin"], glyph["c"]
        reach = min(0.45 * min(x1 - x0, y1 - y0), 0.2 * size)
        if reach <= 0:
            return False
        # The originals lie a reach apart, so that a cell of a few reaches holds only a few, however full the page.
        scale = frexp(reach)[1]
        cell = 2.0 ** (scale + 1)
        for column in {int((x - reach) // cell), int((x + reach) // cell)}:
            for row in {int((y - reach) // cell), int((y + reach) // cell)}:
                for x_before, y_before in drawn.get((character, scale, column, row), ()):
                    if abs(x - x_before) < reach and abs(y - y_before) < reach:
                        return True
        drawn[character, scale, int(x // cell), int(y // cell)].append((x, y))
        return False

    for line in lines:
        copies = [at for at, (span, glyph) in enumerate(glyphs_of(line)) if is_copy(glyph, span["size"])]
        pieces, gone = erased(line, dict.fromkeys(copies, _COPY))
        kept += pieces
        removed += gone
    return kept, removed


@dataclass(slots=True)
class _Cluster:
    """A glyph that takes room, with the marks on it and the other letters of its ligature."""

    text: str
    x0: float
    x1: float
    span: Raw
    order: int


def in_logical_order(lines: list[Raw]) -> tuple[list[Raw], bool]:
    """Rebuild each row from where its glyphs stand, since producers draw them in any order.

    Also says whether the page as a whole is written from the right.
    """
    letters = [
        glyph["c"] for line in lines for span in line["spans"] for glyph in span["chars"] if glyph["c"].isalpha()
    ]
    from_right = 2.5 * len(RIGHT_TO_LEFT.findall("".join(letters))) > len(letters)
    rows: list[list[tuple[int, Raw]]] = []
    upright = [(order, line) for order, line in enumerate(lines) if abs(line["dir"][1]) < 0.1]
    for order, line in sorted(upright, key=lambda each: _baseline(each[1])):
        if not rows or _baseline(line) - _baseline(rows[-1][0][1]) > 0.5 * line["spans"][0]["size"]:
            rows.append([])
        rows[-1].append((order, line))
    rebuilt = [(order, line) for order, line in enumerate(lines) if abs(line["dir"][1]) >= 0.1]
    for row in rows:
        if from_right or any(RIGHT_TO_LEFT.search(span["text"]) for _, line in row for span in line["spans"]):
            rebuilt += [_logical(piece, from_right) for piece in _pieces(_clusters(row))]
        else:
            rebuilt += row
    return [line for _, line in sorted(rebuilt, key=lambda each: each[0])], from_right


def _baseline(line: Raw) -> float:
    return float(max(line["spans"], key=lambda span: len(span["text"]))["origin"][1])


def _clusters(row: list[tuple[int, Raw]]) -> list[_Cluster]:
    """Return the row's glyphs from the left, each with its combining marks and the rest of its ligature."""
    clusters: list[_Cluster] = []
    riders: list[tuple[int, Raw]] = []
    for order, line in sorted(row, key=lambda each: each[0]):
        for span in line["spans"]:
            for glyph in span["chars"]:
                x0, _, x1, _ = glyph["bbox"]
                if x1 - x0 < 0.01 * span["size"] or unicodedata.category(glyph["c"]) == "Mn":
                    riders.append((len(clusters), glyph))
                elif not glyph.get("synthetic"):
                    clusters.append(_Cluster(glyph["c"], x0, x1, span, order))
    for at, glyph in riders if clusters else ():
        if not glyph["c"].isspace():
            _attach(glyph, clusters[at - 1] if at else None, clusters[at] if at < len(clusters) else None, clusters)
    return sorted(clusters, key=lambda cluster: cluster.x0 + cluster.x1)


def _attach(glyph: Raw, before: _Cluster | None, after: _Cluster | None, clusters: list[_Cluster]) -> None:
    """Add a glyph that takes no room to the cluster that it belongs to."""
    x = (glyph["bbox"][0] + glyph["bbox"][2]) / 2
    if glyph["c"].isalpha():
        # MuPDF puts the later letters of a ligature at its right edge, and reverses them with the line.
        host = min(filter(None, (before, after)), key=lambda cluster: abs(cluster.x1 - x))
        host.text = host.text[0] + glyph["c"] + host.text[1:] if host is after else host.text + glyph["c"]
        return
    x += 0.05 * clusters[0].span["size"]  # a mark without width starts at the left edge of its letter
    letters = [cluster for cluster in clusters if not cluster.text.isspace()] or clusters
    min(letters, key=lambda cluster: max(cluster.x0 - x, x - cluster.x1)).text += glyph["c"]


def _pieces(clusters: list[_Cluster]) -> list[list[_Cluster]]:
    """Split at wide gaps, with one space in each narrow gap."""
    pieces: list[list[_Cluster]] = []
    spaced = False
    for cluster in clusters:
        if cluster.text.isspace():
            spaced = True
            continue
        last = pieces[-1][-1] if pieces else None
        gap = (cluster.x0 - last.x1) / max(cluster.span["size"], 0.1) if last else 0
        if not last or gap > (1.3 if spaced else 0.8):
            pieces.append([])
        elif gap > (0.03 if spaced else 0.17):
            pieces[-1].append(_Cluster(" ", last.x1, cluster.x0, cluster.span, cluster.order))
        pieces[-1].append(cluster)
        spaced = False
    return pieces


def _logical(piece: list[_Cluster], page_from_right: bool) -> tuple[int, Raw]:
    """Return a piece of a row as a line in reading order, after its place in the order of drawing."""
    texts = [cluster.text for cluster in piece]
    classes = "".join(_CLASSES.get(unicodedata.bidirectional(text[0]), "O") for text in texts)
    span = max(piece[len(piece) // 2].span, piece[len(piece) // 4].span, key=lambda span: span["size"])
    _mark_raised_numbers(texts, piece, span)
    right = classes.count("R")
    if right and _is_from_right(classes, texts, page_from_right):
        texts = _reversed_runs(texts, classes, _LEFT_TO_RIGHT_RUN)[::-1]
    else:
        texts = _reversed_runs(texts, classes, _RIGHT_TO_LEFT_RUN)
    text = "".join(texts)
    # Producers disagree on whether a mirrored bracket is named for its shape or for its meaning.
    if right and len(_BRACKET_FACING_OUT.findall(text)) > len(_BRACKET_FACING_IN.findall(text)):
        text = text.translate(_MIRRORED)
    box = piece[0].x0, span["bbox"][1], piece[-1].x1, span["bbox"][3]
    line = {"spans": [span | {"text": text}], "bbox": box, "dir": (1, 0), "wmode": 0}
    return min(cluster.order for cluster in piece), line


def _is_from_right(classes: str, texts: list[str], page_from_right: bool) -> bool:
    """Return whether a line in two scripts reads from the right, judged by its full stop, its ends or its page."""
    right, left = classes.count("R"), classes.count("L")
    letters = re.sub("[^LR]", "", classes)
    if left > right and letters[0] == "L" and texts[0] not in ".,:;!?":
        return letters[-1] == "R" and texts[-1] not in ".,:;!?" and page_from_right
    return page_from_right or right > left


def _mark_raised_numbers(texts: list[str], piece: list[_Cluster], main: Raw) -> None:
    """Put `^` before each raised number, whose digits run from the left in any script."""
    host, before = Run("x", main["origin"][1], main["size"]), ""
    for at, cluster in enumerate(piece):
        run = Run(cluster.text, cluster.span["origin"][1], cluster.span["size"])
        shift = shift_of(run, host) if cluster.text.isdigit() and run.size < 0.9 * host.size else ""
        if shift != before:
            texts[at] = shift + texts[at]
        before = shift


def _reversed_runs(texts: list[str], classes: str, run: re.Pattern[str]) -> list[str]:
    texts = list(texts)
    for found in run.finditer(classes):
        texts[found.start() : found.end()] = texts[found.start() : found.end()][::-1]
    return texts
