"""The Dagster process behind `tidemill build`: materializes the keys given, and what they depend on."""

import sys

import dagster as dg

from dagster_project.definitions import definitions_of
from dagster_project.instance import open_instance
from tidemill.answering import INDEX
from tidemill.documents import CORPUS
from tidemill.errors import TidemillError, UsageError, nearest
from tidemill.project import journal
from tidemill.project.loading import load_project
from tidemill.project.products import RELEASED
from tidemill.tether import die_with_parent


def selection(definitions: dg.Definitions, names: list[str], *, upstream: bool) -> list[dg.AssetKey]:
    """A product's name stands for its release and, as in its job, the index."""
    graph = definitions.resolve_asset_graph()
    keys = {key.to_user_string(): key for key in graph.get_all_asset_keys()}
    keys |= {product: keys[f"{key}_release"] for product, key in RELEASED.items() if key in keys}
    for name in names:
        if name.lower() not in keys:
            raise UsageError(f"{name} is no asset of this project's products. {nearest(name, keys)}")
    chosen = dg.AssetSelection.assets(*(keys[name.lower()] for name in names or keys))
    found = set((chosen.upstream() if upstream else chosen).resolve(graph))
    if any(name.lower() in RELEASED for name in names) and INDEX.key in keys and keys[CORPUS.key] in found:
        found.add(keys[INDEX.key])
    return list(found)


def main(arguments: list[str]) -> int:
    try:
        definitions = definitions_of(load_project())
        keys = selection(definitions, arguments[1:], upstream=arguments[0] == "upstream")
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
