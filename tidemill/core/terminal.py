"""Printing for people. File names and other text of the user's never act as markup or control codes."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence

from rich.console import Console
from rich.table import Table
from rich.text import Text

from tidemill.core.errors import Refused

_STYLES = {
    "green": ("built", "passed", "released", "current", "release", "ok"),
    "cyan": ("build", "maybe"),
    "yellow": ("warned", "warning", "waiting", "superseded", "held", "withdrawn", "behind", "wait", "blocked"),
    "bold red": ("failed", "refused", "overdue", "refuse"),
}


def console() -> Console:
    """Return a Rich console that prints text as it is, with no markup, highlighting or emoji."""
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def plain(text: str) -> str:
    """Return the text with its control characters escaped, so that it cannot affect the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], text)


def print_rows(out: Console, rows: Iterable[Sequence[str]]) -> None:
    """Print rows of a state, a name and a text in aligned columns, with the state in colour."""
    rows = list(rows)
    states, names = (max((len(row[column]) for row in rows), default=0) for column in (0, 1))
    for state, name, text in rows:
        style = next((style for style, words in _STYLES.items() if state.strip() in words), "dim")
        out.print(Text.assemble((state.ljust(states), style), f"  {name.ljust(names)}  {plain(text)}".rstrip()))


def print_table(out: Console, rows: Sequence[Mapping[str, str]]) -> None:
    """Print rows that have the same keys as a table, whose cells wrap."""
    table = Table(*rows[0], show_lines=True)
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row.values()))
    out.print(table, soft_wrap=False)


def require_yes(question: str, refusal: Refused) -> None:
    """Ask the user to confirm, and raise unless they do. Without a terminal, raise `refusal`."""
    if not sys.stdin.isatty():
        raise refusal
    print(f"{question} [y/N] ", end="", flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise Refused("Nothing was changed.")
