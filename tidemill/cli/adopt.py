"""`tidemill adopt`: carrying on in a home that was moved or restored."""

from functools import partial

from tidemill.cli.instance import dagster_environment, update_instance
from tidemill.core.errors import Refused
from tidemill.core.release.adoption import adopt as adopt_releases
from tidemill.core.release.homes import original_of
from tidemill.core.s3 import connect
from tidemill.core.terminal import plain, require_yes
from tidemill.engine.project import load_project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.running.ownership import owns_store, take_over_store


def adopt(yes: bool) -> None:
    """Make this home the one that publishes, and bring its ledgers up to what the destinations hold."""
    project = load_project()
    releasers = [project.releaser(key, partial(connect, project.settings.s3)) for key in RELEASED_KEYS]
    changes = [change for each in releasers for change in adopt_releases(each, dry_run=True)]
    if not owns_store(project):
        changes.append(f"This home becomes the one whose gc deletes in {project.settings.store.url}.")
    if not changes:
        print("There is nothing to adopt: the destinations are this home's, and its ledgers know all that they hold.")
        return
    print(plain("\n".join(changes)))
    original = original_of(project.home)
    if original and not yes:
        finding = f"This home is a copy of {plain(original)}, which still exists. Only one of them may be used."
        require_yes(f"{finding} Go on with this one?", Refused(f"{finding} To go on with this one, add --yes."))
    for each in releasers:
        adopt_releases(each)
    take_over_store(project)
    update_instance(dagster_environment(project.file, project.home), project.settings.released_keys())
    print("Done. Nothing is published until the next `tidemill build`.")
