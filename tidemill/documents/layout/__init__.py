"""From glyphs on a page to Markdown in reading order.

spans -> marks, furniture -> columns -> tables, paragraphs -> flow -> headings, hyphens -> markdown.
Distances are in ems of the text concerned, so that no rule depends on the size of type or paper.
"""
