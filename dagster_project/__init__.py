"""The Dagster code location: `dagster dev -m dagster_project`."""

from dagster_project.shadowing import import_own_packages

import_own_packages("tidemill", "resources", "assets", "sensors")

import dagster as dg  # noqa: E402

from dagster_project.definitions import definitions_of  # noqa: E402
from tidemill.engine.project import load_project  # noqa: E402


@dg.definitions
def defs() -> dg.Definitions:
    """Return the definitions of the project that the settings file describes."""
    return definitions_of(load_project())
