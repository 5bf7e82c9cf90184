"""`tidemill inspect`."""

import os
from pathlib import Path

from tidemill.documents.corpus import Rejected
from tidemill.documents.inspection import write_inspection
from tidemill.documents.settings import ReadingSettings
from tidemill.errors import TidemillError, UsageError
from tidemill.parallel import Lost, parallel_map
from tidemill.project.loading import SETTINGS_FILE, load_project


def inspect(file: Path, output: Path | None) -> None:
    settings = _settings()
    if not file.is_file() and (Path(settings.source) / file).is_file():
        file = Path(settings.source) / file
    if not file.is_file():
        raise UsageError(f"{file} is no file. Name a PDF, by its path or as the corpus names it.")
    output = output or Path(f"{file.stem}.html")
    if output.is_dir() or output.resolve() == file.resolve():
        raise UsageError(f"--output: {output} is {'a folder' if output.is_dir() else 'the PDF'}. Name an HTML file.")
    task = file.absolute(), output.absolute(), settings
    (result,) = parallel_map(write_inspection, [task], processes=1, memory_mb=settings.max_memory_mb)
    if isinstance(result, Lost | Rejected):
        raise TidemillError(f"{file} is rejected ({result.reason}): {result.detail}.")
    print(f"{result}\nOpen {output.absolute()}")


def _settings() -> ReadingSettings:
    configured = os.environ.get("TIDEMILL_CONFIG") or Path(SETTINGS_FILE).exists()
    # An empty settings file leaves the defaults, under the environment's overrides.
    return load_project(file=None if configured else Path(os.devnull)).settings.documents
