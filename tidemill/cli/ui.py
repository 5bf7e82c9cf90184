"""`tidemill ui`: starting Dagster's web UI and daemon."""

import os
import signal
import sys

from tidemill.cli.instance import dagster_environment, update_instance
from tidemill.engine.project import load_project


def ui(port: int) -> None:
    """Replace this process by `dagster dev` for the project."""
    project = load_project()
    environment = dagster_environment(project.file, project.home)
    update_instance(environment)
    command = [sys.executable, "-P", "-m", "dagster", "dev", "-m", "dagster_project", "--port", str(port)]
    # A script's background job inherits SIGINT ignored, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    os.execve(sys.executable, command, environment)
