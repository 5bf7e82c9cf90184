"""Loading a project: the settings file, the environment and a run's overrides are laid over a preset, in that order."""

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
from tidemill.core.settings.toml import parse_toml, require_bounded, too_deep_error
from tidemill.core.store import S3Prefix, Store
from tidemill.engine.registry import PRODUCTS
from tidemill.engine.settings.migration import with_current_names
from tidemill.engine.settings.tables import Settings
from tidemill.engine.settings.validation import explain

SETTINGS_FILE = "tidemill.toml"
_PREFIX = "TIDEMILL_"


@dataclass(frozen=True)
class Project:
    """A loaded project: its settings, the file that they came from, and the home folder that holds its state."""

    settings: Settings
    file: Path
    home: Path
    read_only: bool = False
    """If true, its store is opened read-only, as `plan` and `doctor` need it."""

    @property
    def store(self) -> Store:
        """The project's artifact store, in its home folder and, if `store.url` is set, on S3."""
        url = self.settings.store.url
        return Store(self.home, S3Prefix(url, self.settings.s3) if url else None, read_only=self.read_only)

    def release_dir(self, key: str) -> ReleaseDirectory:
        """Return the local folder of the releases of this asset."""
        return ReleaseDirectory(self.home, key)

    def releaser(self, key: str, s3: Callable[[], Any]) -> Releaser:
        """Return the releaser for this asset, with the destinations that the settings name."""
        targets = self.settings.destinations.targets(key)
        return Releaser(
            self.store,
            self.release_dir(key),
            [destination_of(target, self.settings.gitea, s3) for target in targets],
            needs_approval=any(PRODUCTS[product].key == key for product in self.settings.automation.approval),
        )


def load_project(overrides: Mapping[str, Any] | None = None, file: Path | None = None) -> Project:
    """Load the project whose settings are in `file`, or else `$TIDEMILL_CONFIG`, or else `./tidemill.toml`."""
    file = (file or Path(os.environ.get("TIDEMILL_CONFIG") or SETTINGS_FILE)).expanduser().absolute()
    table = _merged(*map(with_current_names, (_read(file), *_environment(), overrides or {})))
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
    """Yield a nested table for each variable that gives a setting, such as TIDEMILL_ADAPTER__SEED.

    pydantic-settings would silently ignore a misspelt table, and reads neither TOML nor a bare value for a list.
    """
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
    """Parse a list or a table in JSON or TOML, or else return the text, since a path may start with a bracket."""
    for parse in (json.loads, lambda text: tomllib.loads(f"value = {text}")["value"]):
        try:
            return parse(text)
        except ValueError:
            continue
        except RecursionError:
            raise too_deep_error(name) from None
    return text


def _merged(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Merge nested tables so that later ones win, matching their keys in any letter case."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for name, count in Counter(key.lower() for key in layer).items():
            if count > 1:
                raise UsageError(f"{name} is given twice, in different letter case. Remove one.")
        spelt = {known.lower(): known for known in merged}
        for key, value in layer.items():
            key = spelt.get(key.lower(), key)
            if isinstance(value, Mapping):
                value = _merged(merged[key] if isinstance(merged.get(key), Mapping) else {}, value)
            merged[key] = value
    return merged
