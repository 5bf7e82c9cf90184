"""The Dagster instance that the command line and the UI share."""

import os
from pathlib import Path

from tidemill.files import write_atomically

_DAGSTER_YAML = """\
run_monitoring:
  enabled: true
nux:
  enabled: false
retention:
  sensor:
    purge_after_days:
      skipped: 7
telemetry:
  enabled: false
"""


def dagster_home(home: Path) -> Path:
    folder = home / "dagster"
    if not (folder / "dagster.yaml").exists():
        write_atomically(folder / "dagster.yaml", _DAGSTER_YAML)
    return folder


def dagster_environment(file: Path, home: Path) -> dict[str, str]:
    """The environment for a Dagster process; the user's own `DAGSTER_HOME` stands."""
    return {
        **os.environ,
        "TIDEMILL_CONFIG": str(file),
        "TIDEMILL_HOME": str(home),
        "DAGSTER_HOME": os.environ.get("DAGSTER_HOME") or str(dagster_home(home)),
    }
