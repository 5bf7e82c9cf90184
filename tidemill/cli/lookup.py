"""The folder of an asset by way of the settings and the store, or the reason that there is none."""

from pathlib import Path

from tidemill.core.errors import TidemillError, UsageError, nearest
from tidemill.engine.graph import Graph
from tidemill.engine.project import load_project
from tidemill.engine.registry import PRODUCTS, RELEASED_KEYS
from tidemill.engine.settings.tables import Settings


def folder_of(key: str) -> Path:
    project = load_project()
    releases = {f"{released}_release": released for released in RELEASED_KEYS}
    if key in releases:
        release_dir = project.release_dir(releases[key])
        if (version := release_dir.read().current) is None:
            raise TidemillError(f"{release_dir.key} has no release yet. Run `tidemill build {key}`.")
        return release_dir.path(version)
    built = project.store.refs.materialized_keys()
    reference = project.store.refs.latest(key) if key in built else None
    if reference and (artifact := project.store.find(key, reference.fingerprint)):
        return artifact.path
    if key in (known := {*built, *releases, *_declared_keys(project.settings)}):
        raise TidemillError(f"{key} has not been built yet. Run `tidemill build`.")
    raise UsageError(f"{key} is no asset. {nearest(key, known)}")


def _declared_keys(settings: Settings) -> set[str]:
    """Return the key of each build of any product, chosen or not."""
    everything = settings.model_copy(update={"products": list(PRODUCTS), "gates": {}})
    return {build.key for step in Graph.of(everything).steps.values() for build in step.builds}
