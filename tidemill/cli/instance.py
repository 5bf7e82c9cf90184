"""The Dagster instance that the command line and the UI share."""

import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from tidemill.core.files import write_atomically
from tidemill.core.processes.tether import tethered
from tidemill.core.redaction import redact
from tidemill.core.terminal import plain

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
    """Return the folder of the project's Dagster instance, writing its `dagster.yaml` if there is none."""
    folder = home / "dagster"
    if not (folder / "dagster.yaml").exists():
        write_atomically(folder / "dagster.yaml", _DAGSTER_YAML)
    return folder


def dagster_environment(file: Path, home: Path) -> dict[str, str]:
    """Return the environment for a Dagster process of this project. The user's own `DAGSTER_HOME` is kept."""
    return {
        **os.environ,
        "TIDEMILL_CONFIG": str(file),
        "TIDEMILL_HOME": str(home),
        "DAGSTER_HOME": os.environ.get("DAGSTER_HOME") or str(dagster_home(home)),
    }


def update_instance(environment: Mapping[str, str], keys: Sequence[str] = ()) -> None:
    """Create Dagster's databases unless they exist, and update the release pages of these keys from their ledgers."""
    with tethered("dagster_project.instance", keys, env=environment, stderr=subprocess.PIPE) as process:
        said = process.stderr.read().decode(errors="replace").strip() if process.stderr else ""
        if process.wait():
            cause = plain(redact(said.rpartition("\n")[2]))
            print(f"Dagster's instance in {environment['DAGSTER_HOME']} was not updated: {cause}", file=sys.stderr)
