"""The Dagster process behind `tidemill build`: materializes the keys given, and what they depend on."""

import sys

import dagster as dg

from dagster_project.definitions import definitions_of
from dagster_project.instance import open_instance
from tidemill.core.errors import TidemillError
from tidemill.core.processes.tether import die_with_parent
from tidemill.engine.graph import Graph
from tidemill.engine.project import load_project
from tidemill.engine.running import journal


def main(arguments: list[str]) -> int:
    """Run the selected assets, and return the exit status. The arguments are `upstream` or `alone`, then the keys."""
    try:
        project = load_project()
        selected = Graph.of(project.settings).select(arguments[1:], upstream=arguments[0] == "upstream")
        definitions, keys = definitions_of(project), list(map(dg.AssetKey, selected))
    except TidemillError as error:
        journal.record("failed", "settings", str(error), status=error.exit_status)
        return error.exit_status
    with open_instance() as instance:
        job = definitions.resolve_implicit_global_asset_job_def()
        result = job.execute_in_process(instance=instance, asset_selection=keys, raise_on_error=False)
    return 0 if result.success else 1


if __name__ == "__main__":
    die_with_parent()
    sys.exit(main(sys.argv[1:]))
