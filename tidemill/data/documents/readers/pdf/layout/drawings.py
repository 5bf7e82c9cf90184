"""Sorting a page's shapes into rules, tints and curves."""

from tidemill.data.documents.readers.pdf.layout.content import Raw
from tidemill.data.documents.readers.pdf.layout.shapes import THICKEST_RULE, WHITE, Box, Page, holds, middle, thickness


def add_drawings(page: Page, shapes: list[Raw], checkboxes: list[Box]) -> None:
    """Give the page those of its shapes that are neither annotations nor parts of a check box."""
    boxes = [(x0 - 1, y0 - 1, x1 + 1, y1 + 1) for x0, y0, x1, y1 in checkboxes]
    bands = {_band(shape) for shape in shapes if not shape["stroked"] and thickness(shape["bbox"]) > THICKEST_RULE}
    for shape in shapes:
        x0, y0, x1, y1 = box = shape["bbox"]
        thin, long = sorted((x1 - x0, y1 - y0))
        if "annotation" in shape or not shape["alpha"] or (long < 60 and any(holds(b, middle(box)) for b in boxes)):
            continue
        if thin <= THICKEST_RULE:
            # A narrow cell of a shaded row is as high as its neighbours, and has their colour.
            spacer = y1 - y0 == long and (shape["color"] == WHITE or (shape["color"] and _band(shape) in bands))
            if long > 1.5 * THICKEST_RULE and not spacer:
                page.drawings.append(box)
        elif not shape["isrect"]:
            page.curves.append(box)
        elif shape["stroked"]:
            page.drawings += (x0, y0, x1, y0), (x0, y1, x1, y1), (x0, y0, x0, y1), (x1, y0, x1, y1)
        elif shape["color"] != WHITE:
            page.fills.append((box, shape["color"]))


def _band(shape: Raw) -> tuple[int, int, int]:
    return shape["color"], round(shape["bbox"][1]), round(shape["bbox"][3])
