"""Saying in words why a build cannot reuse its last artifact."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from tidemill.core.build import Build, Inputs
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.settings import identity
from tidemill.core.store import Manifest
from tidemill.core.views import counted
from tidemill.data.documents.listing import Entry
from tidemill.data.sources.listing import SourceFile
from tidemill.engine.project import Project
from tidemill.engine.running.requests import settings_for

_ABSENT: Any = object()
_DIGEST = re.compile(r"[0-9a-f]{24,}")
_LONGEST_VALUE, _MOST_NAMES = 40, 3
_DISPLAY_NAMES = {"unlocking": "the PDF passwords"}


def changes_since(
    last: Manifest, project: Project, build: Build[Any], resolved: Mapping[str, Any], inputs: Inputs
) -> Iterator[str]:
    """Yield a line for each setting, file, model or input that has changed since the last artifact was built."""
    if last.version != build.version:
        yield f"tidemill builds it differently now (version {last.version} → {build.version})"
    sections = {name: type(getattr(project.settings, name)).model_fields for name in build.sections}
    for name, value in _fingerprinted_fields(settings_for(project, build)).items():
        full_name = next((f"{section}.{name}" for section, fields in sections.items() if name in fields), name)
        yield from _differences(full_name, last.settings.get(name, _ABSENT), value)
    for name, value in resolved.items():
        yield from _differences(_DISPLAY_NAMES.get(name, name), last.resolved.get(name, _ABSENT), value)
    for name, artifact in inputs.items():
        if name not in last.inputs or last.inputs[name].digest != artifact.manifest.digest:
            shown_as = artifact.manifest.key if name == "candidate" else name
            yield f"its input {shown_as} {'has changed' if name in last.inputs else 'is new'}"


def _differences(name: str, old: Any, new: Any) -> Iterator[str]:
    """Yield a line for each difference between a value in a manifest and its value today.

    `old` is JSON. `new` still has its types, which say what a fingerprint leaves out.
    """
    if old is _ABSENT or new is _ABSENT:
        yield f"{name} is {'new' if old is _ABSENT else 'gone'}"
    elif isinstance(new, PinnedModel) and isinstance(old, dict):
        if old.get("name") != new.name:
            yield f"{name}: {old.get('name')} → {new.name}"
        elif old.get("revision") != new.revision:
            yield f"{name}: {new.name} has moved from {str(old.get('revision'))[:10]} to {new.revision[:10]}"
    elif isinstance(new, BaseModel) and isinstance(old, dict):
        for field, value in _fingerprinted_fields(new).items():
            yield from _differences(f"{name}.{field}", old.get(field, _ABSENT), value)
    elif isinstance(new, dict) and isinstance(old, dict):
        for key in old | new:
            yield from _differences(f"{name}.{key}", old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif isinstance(new, list) and isinstance(old, list) and new and isinstance(new[0], BaseModel):
        yield from _list_differences(name, old, new)
    elif old != to_jsonable_python(new):
        texts = [json.dumps(each, ensure_ascii=False) for each in (old, to_jsonable_python(new))]
        readable = all(len(text) <= _LONGEST_VALUE and not _DIGEST.search(text) for text in texts)
        yield f"{name}: {texts[0]} → {texts[1]}" if readable else f"{name} changed"


def _list_differences(name: str, old: list[Any], new: list[Any]) -> Iterator[str]:
    if isinstance(new[0], Entry):
        yield from _file_differences("document", "", "source", old, new)
    elif isinstance(new[0], SourceFile):
        yield from _file_differences("file", f"{name.removesuffix('.files')}: ", "name", old, new)
    elif len(old) != len(new):
        yield f"{name}: {len(old)} → {len(new)} entries"
    else:
        for at, (was, now) in enumerate(zip(old, new, strict=True)):
            yield from _differences(f"{name}[{at}]" if len(new) > 1 else name, was, now)


def _file_differences(noun: str, prefix: str, key: str, old: list[Any], new: list[Any]) -> Iterator[str]:
    """Yield a line each for the files that were added, changed and removed. `key` is the field with a file's name."""
    before, now = {each[key]: each for each in old}, {each[key]: each for each in identity(new)}
    kinds = {
        "added": now.keys() - before.keys(),
        "changed": {name for name in now.keys() & before.keys() if not now[name].items() <= before[name].items()},
        "removed": before.keys() - now.keys(),
    }
    for kind, names in kinds.items():
        if names:
            listed = ", ".join(sorted(names)[:_MOST_NAMES]) + (", …" if len(names) > _MOST_NAMES else "")
            yield f"{prefix}{counted(len(names), noun)} {kind} ({listed})"


def _fingerprinted_fields(record: BaseModel) -> dict[str, Any]:
    return {name: getattr(record, name) for name in identity(record)}
