"""Following a field path, such as `messages.0.content`, into a row."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any

from tidemill.data.sources.formats import BadRow, Row


def texts_in(line: int, row: Row, field: str) -> list[str]:
    """Return the texts that the field path finds in a row, leaving out blank ones and nulls.

    Where the path gives no index for a list, every item counts.
    """
    value = row if isinstance(row, str) else row.get(field)
    if isinstance(value, str):
        return [value] if value and not value.isspace() else []
    return _follow(line, row, (field,) if field in row else _steps(field), field)


def column_of(field: str, columns: Collection[str]) -> str:
    """Return the name of the column that a field path starts in, or raise `BadRow` if there is none."""
    column = _key(field, columns) or _key(_steps(field)[0], columns)
    if not column:
        raise _missing(1, field, columns)
    return column


def _follow(line: int, value: Any, steps: tuple[str, ...], field: str) -> list[str]:
    if value is None:
        return []
    if isinstance(value, list):
        if steps and re.fullmatch(r"-?[0-9]{1,9}", steps[0]):
            index = int(steps[0])
            return _follow(line, value[index], steps[1:], field) if -len(value) <= index < len(value) else []
        rest = steps[1:] if steps[:1] == ("*",) else steps
        return [text for item in value for text in _follow(line, item, rest, field)]
    if not steps:
        if not isinstance(value, str):
            inner = f", such as {field}.{next(iter(value))}" if isinstance(value, dict) and value else ""
            raise BadRow(line, f"the field {field!r} is not text. Set `field` to one that is{inner}.")
        return [value] if value.strip() else []
    keys = value if isinstance(value, dict) else ()
    key = _key(steps[0], keys)
    if key is None:
        raise _missing(line, field, keys)
    return _follow(line, value[key], steps[1:], field)


@cache
def _steps(field: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^.\[\]]+", field)) or (field,)


def _key(wanted: str, keys: Collection[str]) -> str | None:
    return wanted if wanted in keys else next((key for key in keys if key.strip().lower() == wanted.lower()), None)


def _missing(line: int, field: str, keys: Collection[str]) -> BadRow:
    there = f" It has: {', '.join(key[:40] for key in list(keys)[:12])}." if keys else ""
    return BadRow(line, f"no field {field!r}.{there} Set `field` for this source.")
