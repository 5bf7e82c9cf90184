"""`tidemill inspect`."""

import os
from pathlib import Path

from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.files import is_replaceable, require_replaceable
from tidemill.core.processes.parallel import Lost, parallel_map
from tidemill.data.documents.corpus import Rejected
from tidemill.data.documents.inspection import write_inspection
from tidemill.data.documents.settings import ReadingSettings
from tidemill.engine.project import SETTINGS_FILE, load_project

_MARK = '<meta name="generator" content="tidemill inspect">'


def inspect(file: Path, output: Path | None) -> None:
    """Write a web page that shows how one file is read, and print its summary."""
    settings = _settings()
    if not file.is_file() and (Path(settings.source) / file).is_file():
        file = Path(settings.source) / file
    if not file.is_file():
        raise UsageError(f"{file} is no file. Name a document, by its path or as the corpus names it.")
    # `report.html` is the report's.
    free = (Path(name) for name in (f"{file.stem}.html", f"{file.name}.html") if name.lower() != "report.html")
    output = output or next((path for path in free if is_replaceable(path, _MARK)), Path(f"{file.name}.html"))
    require_replaceable(output, _MARK, "inspect")
    task = file.absolute(), output.absolute(), settings
    (result,) = parallel_map(write_inspection, [task], processes=1, memory_mb=settings.max_memory_mb)
    if isinstance(result, Lost | Rejected):
        raise TidemillError(f"{file} is rejected ({result.reason}): {result.detail}.")
    print(f"{result}\nOpen {output.absolute()}")


def _settings() -> ReadingSettings:
    """Return the project's `[documents]` table, or the defaults where there is no project."""
    configured = os.environ.get("TIDEMILL_CONFIG") or Path(SETTINGS_FILE).exists()
    # An empty settings file leaves the defaults, under the environment's overrides.
    return load_project(file=None if configured else Path(os.devnull)).settings.documents
