"""The slow path, glyph by glyph: text drawn twice, and scripts written from the right.

Both functions take and give lines in the form of PyMuPDF's `rawdict`, with `text` added to each span.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tidemill.documents.layout.characters import RIGHT_TO_LEFT
from tidemill.documents.layout.shapes import Box, Removal

Raw = dict[str, Any]

_MIRRORED = str.maketrans("()[]{}«»", ")(][}{»«")
# Over a line's bidirectional classes: what keeps its left-to-right order inside right-to-left text.
_LEFT_TO_RIGHT_RUN = re.compile(r"L(?:[^R]*L)?(?:[ S]?N+)*|T?N+(?:SN+)*T?(?:L(?:[^R]*L)?)?")
_RIGHT_TO_LEFT_RUN = re.compile(r"R(?:[^L]*R)?")
_CLASSES = {"L": "L", "R": "R", "AL": "R", "EN": "N", "AN": "N", "CS": "S", "ES": "S", "ET": "T", "WS": " "}


def drawn_once(lines: list[Raw]) -> tuple[list[Raw], list[Removal]]:
    """The lines without the glyphs that lie on an earlier copy of themselves, and those glyphs."""
    drawn: defaultdict[tuple[str, int], list[tuple[float, float]]] = defaultdict(list)
    kept, removed = [], []

    def is_copy(glyph: Raw, size: float) -> bool:
        x0, y0, x1, y1 = glyph["bbox"]
        x, y = glyph["origin"]
        reach = min(0.45 * min(x1 - x0, y1 - y0), 0.2 * size)
        near = (place for band in (-1, 0, 1) for place in drawn.get((glyph["c"], int(y // 8) + band), ()))
        if any(abs(x - x_before) < reach and abs(y - y_before) < reach for x_before, y_before in near):
            return True
        drawn[glyph["c"], int(y // 8)].append((x, y))
        return False

    for line in lines:
        glyphs = [(is_copy(glyph, span["size"]), span, glyph) for span in line["spans"] for glyph in span["chars"]]
        for copy, run in groupby(glyphs, key=lambda each: each[0]):
            piece = _line(line, [(span, glyph) for _, span, glyph in run])
            if not copy:
                kept.append(piece)
            elif text := "".join(span["text"] for span in piece["spans"]).strip():
                removed.append(Removal("drawn_twice", text, piece["bbox"]))
    return kept, removed


def _line(like: Raw, glyphs: list[tuple[Raw, Raw]]) -> Raw:
    spans = []
    for _, run in groupby(glyphs, key=lambda each: id(each[0])):
        owners, chars = zip(*run, strict=True)
        spans.append(owners[0] | {"chars": chars, "text": "".join(glyph["c"] for glyph in chars)})
    return like | {"spans": spans, "bbox": _around([glyph["bbox"] for _, glyph in glyphs])}


def _around(boxes: list[Box]) -> Box:
    x0, y0, x1, y1 = zip(*boxes, strict=True)
    return min(x0), min(y0), max(x1), max(y1)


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
    """From the left."""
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
    texts = [cluster.text for cluster in piece]
    classes = "".join(_CLASSES.get(unicodedata.bidirectional(text[0]), "O") for text in texts)
    right, left = classes.count("R"), classes.count("L")
    if right and (page_from_right or right > left):
        texts = _reversed_runs(texts, classes, _LEFT_TO_RIGHT_RUN)[::-1]
    else:
        texts = _reversed_runs(texts, classes, _RIGHT_TO_LEFT_RUN)
    text = "".join(texts)
    # Producers disagree on whether a mirrored bracket is named for its shape or for its meaning.
    if right and len(re.findall(r"(?<!\S)[)\]»]\w|\w[(\[«](?!\w)", text)) > len(re.findall(r"[(\[«]\w|\w[)\]»]", text)):
        text = text.translate(_MIRRORED)
    span = piece[len(piece) // 2].span
    box = piece[0].x0, span["bbox"][1], piece[-1].x1, span["bbox"][3]
    line = {"spans": [span | {"text": text}], "bbox": box, "dir": (1, 0), "wmode": 0}
    return min(cluster.order for cluster in piece), line


def _reversed_runs(texts: list[str], classes: str, run: re.Pattern[str]) -> list[str]:
    texts = list(texts)
    for found in run.finditer(classes):
        texts[found.start() : found.end()] = texts[found.start() : found.end()][::-1]
    return texts
