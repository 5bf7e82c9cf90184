"""`tidemill releases`, `approve`, `rollback` and `confirm`."""

import json
from functools import partial

from tidemill.cli.instance import dagster_environment, update_instance
from tidemill.core.errors import Refused
from tidemill.core.release.ledger import Release
from tidemill.core.release.releaser import Releaser
from tidemill.core.s3 import connect
from tidemill.core.terminal import console, plain, print_rows, require_yes
from tidemill.core.views import counted, first_few
from tidemill.engine.project import Project, load_project
from tidemill.engine.registry import released_key
from tidemill.engine.sources import losses
from tidemill.engine.sources.deletions import Source


def releases(key: str | None, as_json: bool) -> None:
    project = load_project()
    keys = [released_key(key)] if key else project.settings.released_keys()
    ledgers = {key: project.release_dir(key).read() for key in keys}
    if as_json:
        listed = {
            key: [
                each.model_dump(mode="json") | {"current": each.version == ledger.current} for each in ledger.releases
            ]
            for key, ledger in ledgers.items()
        }
        print(json.dumps(listed, indent=2))
        return
    rows = []
    for key, ledger in ledgers.items():
        rows += [] if ledger.releases else [("none", key, "no release yet")]
        for release in (each for each in reversed(ledger.releases) if each.digest):
            state = "current" if release.version == ledger.current else "pruned" if release.pruned else release.state
            rows.append((state, f"{key} v{release.version}", f"{release.created:%Y-%m-%d %H:%M} UTC"))
            measured = (each for each in release.verdicts if each.status != "not_applicable")
            rows += [(f"  {each.status}", f"  {each.gate}", each.text) for each in measured]
            rows += [("", "  at", place) for place in release.destinations.values()]
    print_rows(console(), rows)


def approve(key: str) -> int:
    from tidemill.cli.build import build

    project, key = load_project(), released_key(key)
    if _releaser(project, key).approve():
        return build([f"{key}_release"], upstream=False)
    update_instance(dagster_environment(project.file, project.home), [key])
    print(f"{key} is no longer held. The next build that passes is released.")
    return 0


class _Unconfirmed(Refused):
    def __init__(self, version: int, finding: str) -> None:
        super().__init__(f"{finding} To make it current all the same, add --yes.")
        self.version, self.finding = version, finding


def rollback(key: str, version: int | None, yes: bool) -> None:
    project, key = load_project(), released_key(key)
    releaser, source = _releaser(project, key), Source.of(project)

    def check(release: Release) -> None:
        if not yes and (deleted := source.deleted_from(key, release)):
            names = plain(first_few(list(deleted.values())))
            what = f"{counted(len(deleted), 'document')} that the source no longer has: {names}"
            raise _Unconfirmed(release.version, f"{key} v{release.version} saw {what}.")

    before = releaser.release_dir.read()
    try:
        release = releaser.roll_back(version, check)
    except _Unconfirmed as refusal:  # asked out here, so that no run waits for the ledger meanwhile
        require_yes(f"{refusal.finding} Make it current all the same?", refusal)
        release = releaser.roll_back(refusal.version)
    finally:
        if releaser.release_dir.read() != before:
            update_instance(dagster_environment(project.file, project.home), [key])
    print(f"{key} v{release.version} is current everywhere. Releases are held until `tidemill approve {key}`.")


def confirm() -> None:
    accepted = losses.confirm(load_project())
    for key, given_up in accepted.items():
        print(plain(f"{key} may now be built without {' and '.join(given_up)}."))
    print("The arrival sensor or `tidemill build` takes it from here." if accepted else "There is nothing to confirm.")


def _releaser(project: Project, key: str) -> Releaser:
    return project.releaser(key, partial(connect, project.settings.s3))
