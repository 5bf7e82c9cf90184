"""Finding the true places of stroked lines.

MuPDF's quick list of shapes pads each stroke by its width on all sides, so that a short, thick line looks like the
outline of a box, and it gives a path with corners as one box. PyMuPDF's slower list of drawings has the points.
"""

from collections.abc import Iterator
from typing import Any

import pymupdf

from tidemill.data.documents.readers.pdf.layout.shapes import THICKEST_RULE, thickness

_MOST_SHAPES = 1000  # a page with more is a plot or a plan
_SHORTEST_SIDE = 20  # points; of a path that also has curves or slants, such as a rounded frame
LAST = 1e9
"""The `number` of a shape that may have been drawn over anything."""


def with_exact_strokes(shapes: list[dict[str, Any]], source: pymupdf.Page) -> list[dict[str, Any]]:
    """Return the shapes with each straight stroke as the rectangle that it paints, if the quick list is unclear."""
    if len(shapes) > _MOST_SHAPES or not any(s["stroked"] and thickness(s["bbox"]) > THICKEST_RULE for s in shapes):
        return shapes
    paths = (path for path in source.get_cdrawings() if "s" in path["type"])
    exact = [part for path in paths for part in _parts(path)]
    numbers = {_place(shape): shape["number"] for shape in shapes if shape["stroked"]}
    for part in exact:
        part["number"] = numbers.get(_place(part), LAST)
    return [shape for shape in shapes if not shape["stroked"]] + exact


def _place(shape: dict[str, Any]) -> tuple[int, int]:
    x0, y0, x1, y1 = shape["bbox"]
    return round(x0 + x1), round(y0 + y1)


def _is_diagonal(path: dict[str, Any]) -> bool:
    """Return whether the path is one slanted line, or two that cross."""
    width = path["rect"][2] - path["rect"][0]
    lines = [points for kind, *points in path["items"] if kind == "l"]
    across = [(start, end) for start, end in lines if abs(end[0] - start[0]) > 0.8 * width]
    return len(across) == len(path["items"]) <= 2


def _parts(path: dict[str, Any]) -> Iterator[dict[str, Any]]:
    red, green, blue = (round(255 * channel) for channel in path.get("color") or (0, 0, 0))
    paint = {"color": red << 16 | green << 8 | blue, "alpha": round(255 * path["stroke_opacity"])}
    half, bars, bent = path["width"] / 2, [], False
    for kind, *points in path["items"]:
        if kind == "re" or (kind == "qu" and pymupdf.Quad(points[0]).is_rectangular):
            box = tuple(pymupdf.Rect(points[0]).normalize() if kind == "re" else pymupdf.Quad(points[0]).rect)
            yield paint | {"bbox": box, "stroked": True, "isrect": True}
            continue
        if kind == "l":
            (x0, x1), (y0, y1) = map(sorted, zip(*points, strict=True))
            if min(x1 - x0, y1 - y0) < 0.3:
                bars.append((x0, y0 - half, x1, y1 + half) if x1 - x0 > y1 - y0 else (x0 - half, y0, x1 + half, y1))
                continue
        bent = True
    if bent:
        yield paint | {"bbox": tuple(path["rect"]), "stroked": True, "isrect": False, "diagonal": _is_diagonal(path)}
    for bar in bars:
        if not bent or max(bar[2] - bar[0], bar[3] - bar[1]) > _SHORTEST_SIDE:
            yield paint | {"bbox": bar, "stroked": False, "isrect": True}
