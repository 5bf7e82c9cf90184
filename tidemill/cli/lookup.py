"""The folder of an asset by way of the settings and the store, or the reason that there is none."""

from pathlib import Path

from tidemill.errors import TidemillError, UsageError, nearest
from tidemill.project.graph import Graph
from tidemill.project.loading import load_project
from tidemill.project.registry import PRODUCTS, RELEASED_KEYS
from tidemill.project.settings import Settings


def folder_of(key: str) -> Path:
    project = load_project()
    releases = {f"{released}_release": released for released in RELEASED_KEYS}
    if key in releases:
        shelf = project.shelf(releases[key])
        if (version := shelf.read().current) is None:
            raise TidemillError(f"{shelf.key} has no release yet. Run `tidemill build {key}`.")
        return shelf.path(version)
    built = project.store.materialized_keys()
    reference = project.store.latest(key) if key in built else None
    if reference and (artifact := project.store.find(key, reference.fingerprint)):
        return artifact.path
    if key in (known := {*built, *releases, *_declared_keys(project.settings)}):
        raise TidemillError(f"{key} has not been built yet. Run `tidemill build`.")
    raise UsageError(f"{key} is no asset. {nearest(key, known)}")


def _declared_keys(settings: Settings) -> set[str]:
    """Return the key of each build of any product, chosen or not."""
    everything = settings.model_copy(update={"products": list(PRODUCTS), "gates": {}})
    return {build.key for step in Graph.of(everything).steps.values() for build in step.builds}
