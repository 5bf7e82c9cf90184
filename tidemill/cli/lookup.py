"""The slow way of `tidemill path`, which loads the settings, can fetch from S3, and explains a missing asset."""

from pathlib import Path

from tidemill.core.errors import TidemillError, UsageError, nearest
from tidemill.engine.graph import Graph
from tidemill.engine.project import load_project
from tidemill.engine.registry import PRODUCTS, RELEASED_KEYS
from tidemill.engine.settings.tables import Settings


def folder_of(key: str) -> Path:
    """Return the folder of an asset's latest artifact or current release, or raise with the reason that it has none."""
    project = load_project()
    releases = {f"{released}_release": released for released in RELEASED_KEYS}
    if key in releases:
        release_dir = project.release_dir(releases[key])
        version = release_dir.read().current
        if version is None:
            raise TidemillError(f"{release_dir.key} has no release yet. Run `tidemill build {key}`.")
        return release_dir.path(version)
    built = project.store.refs.materialized_keys()
    artifact = project.store.find_latest(key) if key in built else None
    if artifact:
        return artifact.path
    known = {*built, *releases, *_declared_keys(project.settings)}
    if key in known:
        raise TidemillError(f"{key} has not been built yet. Run `tidemill build`.")
    raise UsageError(f"{key} is no asset. {nearest(key, known)}")


def _declared_keys(settings: Settings) -> set[str]:
    """Return the key of each build of any product, chosen or not."""
    everything = settings.model_copy(update={"products": list(PRODUCTS), "gates": {}})
    return {build.key for step in Graph.of(everything).steps.values() for build in step.builds}
