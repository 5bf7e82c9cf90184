"""The folder of an asset by way of the settings and the store, or the reason that there is none."""

from importlib import import_module
from pathlib import Path

from tidemill.build import Build
from tidemill.errors import TidemillError, UsageError, nearest
from tidemill.project.loading import load_project
from tidemill.project.products import RELEASED
from tidemill.project.settings import Settings
from tidemill.settings import Section


def folder_of(key: str) -> Path:
    project = load_project()
    releases = {f"{released}_release": released for released in RELEASED.values()}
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
    """The key of each build that a package of the settings declares."""
    modules = {type(each).__module__ for _, each in settings if isinstance(each, Section)}
    packages = [import_module(module.rpartition(".")[0]) for module in modules]
    declared = (getattr(value, "build", value) for package in packages for value in vars(package).values())
    return {build.key for build in declared if isinstance(build, Build)}
