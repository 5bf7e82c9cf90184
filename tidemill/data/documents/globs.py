"""Matching paths against globs as `.gitignore` reads them, in any letter case, and correcting mistyped ones."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import lru_cache
from itertools import product
from urllib.parse import unquote

from pathspec.patterns.gitignore.basic import GitIgnoreBasicPattern

_WILDCARD = re.compile(r"[*?\[]")
_LEAST_LIKENESS = 0.88  # one wrong, missing or doubled letter in a name of nine


def matches(path: str, glob: str) -> bool:
    """Return whether the glob takes in the file at this path, or a folder above it.

    `*` stays within a name and `**` spans folders. A glob without a slash matches at any depth.
    """
    return any(pattern.match(_plain(path)) for pattern in _patterns(glob))


def matches_from_top(path: str, glob: str) -> bool:
    """Return whether the glob takes in the file when read from the top folder, as a shell would. "" takes in all."""
    return matches(path, f"/{glob}")


@lru_cache(maxsize=1024)
def _patterns(glob: str) -> list[re.Pattern[str]]:
    """Compile the glob. A name with brackets gives two patterns, since `Q1 [final].pdf` may be meant as it stands."""
    glob = _plain(glob).strip().replace("\\", "/")
    start = "/" if "/" in glob.rstrip("/") else "**/"
    names = [name for name in glob.split("/") if name not in ("", ".")] or ["**"]
    if names[-1] == "*":
        names[-1] = "?*"  # for a last `*`, pathspec does not take in what lies below a folder that it matches
    readings = [{name.replace("[[]", r"\["), name.replace("[", r"\[")} for name in names]
    patterns = []
    for reading in product(*readings):
        expression, _ = GitIgnoreBasicPattern.pattern_to_regex(start + "/".join(reading))
        with suppress(re.error):  # `[2024-01]` is no range of characters, and stands only for itself
            patterns += [re.compile(expression, re.DOTALL)] if expression else []
    return patterns


def respelt(glob: str, source: str, paths: Sequence[str]) -> str | None:
    """Return what a glob that matches nothing was probably meant to be, if a common slip explains it.

    `paths` are those below the folder or prefix `source`. Several globs are joined as in a TOML list of strings.
    """
    for guess in _guesses(glob, source, paths):
        if guess.strip("./") and any(matches(path, guess) for path in paths):
            return guess
    parts = [part.strip() for part in _alternatives(glob) if part.strip()]
    if len(parts) > 1 and any(matches(path, part) for part in parts for path in paths):
        return '", "'.join(parts)
    return None


def _guesses(glob: str, source: str, paths: Sequence[str]) -> Iterator[str]:
    glob = re.sub(r"\s*/\s*", "/", unquote(glob).strip().strip("\"'").replace("\\ ", " ").replace("\\", "/"))
    names = glob.split("/")
    folder = _plain(source.rstrip("/").rpartition("/")[2])
    below = ["/".join(names[at + 1 :]) for at, name in enumerate(names) if _plain(name) == folder]
    for start in (*below, glob):
        yield start
        yield start.replace("[", "[[]")
        yield f"**/{start.lstrip('/')}"
        yield f"{start}.pdf"
        yield start.replace("/*.", "/**/*.")
        yield _without_typos(start, paths)


def _without_typos(glob: str, paths: Sequence[str]) -> str:
    """Replace each name by the nearest that exists. Another number is no typo: 2025 may be excluded ahead of time."""
    known = {_plain(name): name for path in paths for name in path.split("/")}

    def nearest(name: str) -> str:
        if _WILDCARD.search(name) or _plain(name) in known:
            return name
        alike = [each for each in known if re.findall(r"\d+", each) == re.findall(r"\d+", name)]
        return next((known[each] for each in get_close_matches(_plain(name), alike, 1, _LEAST_LIKENESS)), name)

    return "/".join(map(nearest, glob.split("/")))


def _alternatives(glob: str) -> list[str]:
    """Split `a, b` and expand `x/{a,b}`, neither of which `.gitignore` knows."""
    if braces := re.fullmatch(r"(.*?)\{(.+?)\}(.*)", glob):
        return [braces[1] + each + braces[3] for each in braces[2].split(",")]
    return re.split("[,;|]", glob)


def _plain(text: str) -> str:
    return unicodedata.normalize("NFC", text).casefold()
