"""Tables.

grids or extent (where one is) -> borders, tight (its columns) -> header, headings -> body, spans (its rows) -> cells.
"""
