"""Parsing TOML within limits. An error names the character at fault, but quotes no line, which may hold a secret."""

import re
import tomllib
import unicodedata
from typing import Any

from tidemill.core.errors import UsageError

DEEPEST_NESTING, MOST_VALUES = 64, 50_000
_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
# tomllib takes memory by the square of a dotted key's length.
_LONG_KEY = re.compile(rf"(?:\.{_PART}){{{DEEPEST_NESTING}}}")
_PLACE = re.compile(r"\(at line (\d+), column (\d+)\)")


def parse_toml(name: str, text: str) -> dict[str, Any]:
    """Parse TOML text, and raise a `UsageError` that starts with `name` if it is invalid, too large or too deep."""
    if _LONG_KEY.search(text):
        raise too_deep_error(name)
    try:
        table = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{name} is not valid TOML: {error}. {_hint(text, str(error))}".rstrip()) from None
    except ValueError:
        raise UsageError(f"{name} holds a number that is too long.") from None
    except RecursionError:
        raise too_deep_error(name) from None
    require_bounded(name, table)
    return table


def require_bounded(name: str, value: Any) -> None:
    """Raise a `UsageError` if nested lists and tables are deeper, or hold more values, than the limits allow."""
    level, count = [value], 0
    for _ in range(DEEPEST_NESTING + 1):
        containers = [each for each in level if isinstance(each, dict | list)]
        if not containers:
            return
        level = [inner for each in containers for inner in (each.values() if isinstance(each, dict) else each)]
        count += len(level)
        if count > MOST_VALUES:
            raise UsageError(f"{name} holds more than the limit of {MOST_VALUES:,} values.")
    raise too_deep_error(name)


def too_deep_error(name: str) -> UsageError:
    """Return the error for a value that is nested deeper than the limit."""
    return UsageError(f"{name} is nested deeper than the limit of {DEEPEST_NESTING} levels.")


def _hint(text: str, error: str) -> str:
    place = _PLACE.search(error)
    if not place:
        return ""
    rest = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :]
    if "Unescaped '\\'" in error or "hex value" in error:
        return "Put a value with backslashes in single quotes."
    if rest and not rest[0].isascii():
        return f"The character there is a {unicodedata.name(rest[0], 'strange one').lower()}; type it plainly."
    if rest.startswith("```"):
        return "Remove the Markdown fence."
    return "Text goes in quotes, and true and false in lower case." if error.startswith("Invalid value") else ""
