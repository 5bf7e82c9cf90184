"""Layout analysis: turning the glyphs on a page into Markdown in reading order.

1. `spans` makes a page's lines. It has `content` corrected on the way: `symbols` and `signs` name glyphs, `hidden` and
   `struck` take text out, and `checkboxes`, `spacing`, `fractions` and `indices` write what shapes and places mean.
2. `marks` and `furniture` remove what is no part of the text.
3. `blocks` divides the page, by way of `columns`, into `tables`, `paragraphs` and `code`.
4. `flow` joins the pages, `headings` and `hyphens` judge by the whole document, and `markdown` writes it.

A `Line` is a stretch of text with no wide gap in it, a `Row` is the lines on one baseline, and a rule is a drawn line.
Distances are in ems of the text concerned, so that no rule depends on the size of type or paper.
"""
