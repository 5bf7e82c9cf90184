"""Finding and reading tables.

1. `grids` finds the tables that are ruled both ways, and `extent` and `adjoining` those that only white space shows.
2. `borders` and `tight` find a table's columns.
3. `header` and `headings` give each column its whole heading, and `body` and `spans` make the rows.
4. `cells` puts these together, and notes what is doubtful.
"""
