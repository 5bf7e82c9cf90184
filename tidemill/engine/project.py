"""Laying the settings file, the environment and a run's overrides over a preset."""

import json
import os
import tomllib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.files import read_text
from tidemill.core.redaction import redact
from tidemill.core.release.destinations import destination_of
from tidemill.core.release.ledger import ReleaseDirectory
from tidemill.core.release.releaser import Releaser
from tidemill.core.settings.toml import parse_toml, require_bounded, too_deep
from tidemill.core.store import S3Prefix, Store
from tidemill.engine.registry import PRODUCTS
from tidemill.engine.settings.migration import with_todays_names
from tidemill.engine.settings.tables import Settings
from tidemill.engine.settings.validation import explain

SETTINGS_FILE = "tidemill.toml"
_PREFIX = "TIDEMILL_"


@dataclass(frozen=True)
class Project:
    settings: Settings
    file: Path
    home: Path
    read_only: bool = False
    """If true, its store is opened read-only, as `plan` and `doctor` need it."""

    @property
    def store(self) -> Store:
        url = self.settings.store.url
        return Store(self.home, S3Prefix(url, self.settings.s3) if url else None, read_only=self.read_only)

    def release_dir(self, key: str) -> ReleaseDirectory:
        return ReleaseDirectory(self.home, key)

    def releaser(self, key: str, s3: Callable[[], Any]) -> Releaser:
        targets = self.settings.destinations.targets(key)
        return Releaser(
            self.store,
            self.release_dir(key),
            [destination_of(target, self.settings.gitea, s3) for target in targets],
            needs_approval=any(PRODUCTS[product].key == key for product in self.settings.automation.approval),
        )


def load_project(overrides: Mapping[str, Any] | None = None, file: Path | None = None) -> Project:
    """The project of `file`, else `$TIDEMILL_CONFIG`, else `./tidemill.toml`."""
    file = (file or Path(os.environ.get("TIDEMILL_CONFIG") or SETTINGS_FILE)).expanduser().absolute()
    table = _merged(*map(with_todays_names, (_read(file), *_environment(), overrides or {})))
    preset = next((str(value) for key, value in table.items() if key.lower() == "preset"), "")
    validate = partial(Settings.model_validate, context={"base": file.parent, "preset": preset.strip().lower()})
    try:
        settings = validate(table)
    except ValidationError as error:
        raise UsageError(redact("\n".join(explain(each, table, validate) for each in error.errors()))) from None
    home = Path(os.environ.get("TIDEMILL_HOME") or file.parent / ".tidemill")
    return Project(settings, file, home.expanduser().absolute())


def _read(file: Path) -> dict[str, Any]:
    if not file.exists():
        raise UsageError(f"There is no {file}. Run `tidemill init`, or set TIDEMILL_CONFIG.")
    try:
        return parse_toml(str(file), read_text(file))
    except TidemillError as error:
        raise UsageError(str(error)) from None


def _environment() -> Iterator[dict[str, Any]]:
    for name, text in sorted(os.environ.items()):
        path = name.removeprefix(_PREFIX).lower().split("__")
        if not name.startswith(_PREFIX) or (len(path) == 1 and path[0] not in Settings.model_fields):
            continue
        value: Any = text  # pydantic reads numbers and booleans from text
        if text.lstrip().startswith(("[", "{")):
            value = _structure(name, text)
        elif path == ["products"]:
            value = text.replace(",", " ").split()
        for key in reversed(path):
            value = {key: value}
        require_bounded(name, value)
        yield value


def _structure(name: str, text: str) -> Any:
    """A list or a table in JSON or TOML; else the text, since a path may start with a bracket."""
    for parse in (json.loads, lambda text: tomllib.loads(f"value = {text}")["value"]):
        try:
            return parse(text)
        except ValueError:
            continue
        except RecursionError:
            raise too_deep(name) from None
    return text


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, table by table, whatever the letter case of their keys."""
    merged: dict[str, Any] = {}
    for layer in layers:
        names = [key.lower() for key in layer]
        if twice := next((name for name, count in Counter(names).items() if count > 1), None):
            raise UsageError(f"{twice} is given twice, in different letter case. Remove one.")
        spelt = {known.lower(): known for known in merged}
        for key, value in layer.items():
            key = spelt.get(key.lower(), key)
            if isinstance(value, Mapping):
                value = _merged(merged[key] if isinstance(merged.get(key), Mapping) else {}, value)
            merged[key] = value
    return merged
