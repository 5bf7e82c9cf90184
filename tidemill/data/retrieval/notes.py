"""A folder of YAML notes on persons, places and topics, as texts to calibrate on."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.files import files_below, read_text
from tidemill.data.documents.globs import matches, respelt
from tidemill.data.sources.formats import DEEPEST_NESTING, BadRow

_FIELDS = ("name", "topic", "short_description", "details", "suggestions", "words")
_MOST_VALUES, _MOST_CHARACTERS = 50_000, 2**23


class _BoundedLoader(yaml.SafeLoader):
    """A YAML loader that limits size and depth, and counts each alias as the whole value that it stands for."""

    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        self.values = self.characters = self.depth = self.deepest = 0
        self.sizes: dict[yaml.Node, tuple[int, int, int]] = {}

    def compose_node(self, parent: Any, index: Any) -> Any:
        event = self.peek_event()
        line, before, outer = event.start_mark.line + 1, (self.values, self.characters), self.deepest
        self.deepest = self.depth
        if isinstance(event, yaml.AliasEvent):
            node = super().compose_node(parent, index)
            if node not in self.sizes:
                raise BadRow(line, f"*{event.anchor} stands inside the value that it names")
            self._count(line, *self.sizes[node])
        else:
            self._count(line, 1, len(getattr(event, "value", "")), int(isinstance(event, yaml.CollectionStartEvent)))
            self.depth += 1
            node = super().compose_node(parent, index)
            self.depth -= 1
            self.sizes[node] = self.values - before[0], self.characters - before[1], self.deepest - self.depth
        self.deepest = max(outer, self.deepest)
        return node

    def _count(self, line: int, values: int, characters: int, levels: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = self.depth + levels
        if self.deepest > DEEPEST_NESTING:
            raise BadRow(line, f"nested deeper than the limit of {DEEPEST_NESTING} levels")
        if self.values > _MOST_VALUES:
            raise BadRow(line, f"it holds more than the limit of {_MOST_VALUES:,} values")
        _check_length(line, self.characters)


def list_notes(folder: Path, exclude: Sequence[str]) -> tuple[dict[str, Path], list[str]]:
    """Return the notes by their path below the folder, and a warning for each exclusion that matches none.

    An exclusion that would match but for a slip raises, or the note that it was meant for would be used.
    """
    notes = {
        name: path
        for name, path in files_below(folder).items()
        if name.lower().endswith((".yaml", ".yml")) and not any(part.startswith(".") for part in name.split("/"))
    }
    if not notes:
        raise TidemillError(f"calibration.notes.folder: {folder} is missing or holds no .yaml file. Check the path.")
    excluded = {pattern: {name for name in notes if _matches(name, pattern)} for pattern in exclude}
    gone = set[str]().union(*excluded.values())
    kept = {name: path for name, path in notes.items() if name not in gone}
    idle = [pattern for pattern, names in excluded.items() if not names]
    spellings = [*kept, *(name.rpartition(".")[0] for name in kept)]
    for pattern in idle:
        if meant := respelt(pattern, str(folder), spellings):
            raise UsageError(f'calibration.notes.exclude: "{pattern}" matches no note. Write "{meant}", or remove it.')
    return kept, [f"calibration.notes.exclude: {pattern} matches no note." for pattern in idle]


def texts_of(path: Path) -> list[str]:
    """Return the texts in a file of notes: each note as a whole, and then each of its parts.

    A file that cannot be read raises `BadRow`.
    """
    try:
        # Nodes, not values: `no`, `007` and `1:30` stay as they were written, and each knows its line.
        written = read_text(path).replace("\xa0", " ")  # as pasted from a web page
        notes = [note for note in yaml.compose_all(written, _BoundedLoader) if not _is_empty(note)]
        texts, length = [], 0
        for note in chain.from_iterable(map(_items, notes)):
            for text in _note(note, path.stem):  # each repeats the note's name
                length += len(text)
                _check_length(note.start_mark.line + 1, length)
                texts.append(text)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        raise BadRow(mark.line + 1 if mark else 1, f"not YAML: {error.problem}") from error
    except yaml.reader.ReaderError as error:
        line = read_text(path).count("\n", 0, error.position) + 1
        raise BadRow(line, "not YAML: it holds a control character") from error
    except TidemillError as error:
        found = re.fullmatch(r"(?s)(?:, line (\d+):)? (.*?)\.?", str(error).removeprefix(str(path)))
        raise BadRow(int(found[1] or 1) if found else 1, found[2] if found else str(error)) from error
    if not texts:
        raise BadRow(1, "the file is empty")
    return list(dict.fromkeys(texts))


def _matches(name: str, glob: str) -> bool:
    """Return whether the glob takes in the note, with its extension or without. `people/*` reaches into subfolders."""
    deep = glob.replace("/*", "/**/*")
    return any(matches(form, each) for form in (name, name.rpartition(".")[0]) for each in (glob, deep))


def _note(note: yaml.Node, stem: str) -> Iterator[str]:
    fields = _fields(note)
    if not fields.keys() & set(_FIELDS):
        raise BadRow(note.start_mark.line + 1, f"a note needs one of these keys: {', '.join(_FIELDS)}")
    name = _text(fields.get("name")) or _text(fields.get("topic")) or stem.replace("_", " ").replace("-", " ")
    parts = [_text(each) for key in _FIELDS[2:5] for each in _items(fields.get(key))]
    parts = [part for part in (*parts, *map(_word, _items(fields.get("words")))) if part]
    yield "\n".join([name, *parts])
    yield from (f"{name}: {part}" for part in parts)


def _word(node: yaml.Node) -> str:
    fields = _fields(node)
    if not fields.keys() & {"word", "translation", "notes"}:
        return _text(node)
    word, translation, notes = (_text(fields.get(key)) for key in ("word", "translation", "notes"))
    return " ".join(filter(None, [word, translation and f"({translation})", notes]))


def _fields(node: yaml.Node) -> dict[str, yaml.Node]:
    own: dict[str, yaml.Node] = {}
    merged: dict[str, yaml.Node] = {}
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        name = _text(key).lower().replace(" ", "_").replace("-", "_")
        if key.tag.endswith(":merge"):
            merged |= {name: each for item in _items(value) for name, each in _fields(item).items()}
        elif name in own:
            raise BadRow(key.start_mark.line + 1, f"the key {name} is there twice")
        else:
            own[name] = value
    return merged | own


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    """Return the items of a YAML list. A single value counts as a list of one."""
    if node is None:
        return []
    return list(node.value) if isinstance(node, yaml.SequenceNode) else [node]


def _text(node: Any) -> str:
    if node is None or _is_empty(node):
        return ""
    if isinstance(node, yaml.MappingNode):  # what an unquoted colon makes of a sentence
        return "; ".join(f"{_text(key)}: {_text(value)}".strip() for key, value in node.value)
    if isinstance(node, yaml.SequenceNode):
        return "; ".join(filter(None, map(_text, node.value)))
    return " ".join(node.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace").split())


def _is_empty(node: yaml.Node) -> bool:
    return bool(node.tag.endswith(":null"))


def _check_length(line: int, characters: int) -> None:
    if characters > _MOST_CHARACTERS:
        raise BadRow(line, f"it stands for more than the limit of {_MOST_CHARACTERS:,} characters")
