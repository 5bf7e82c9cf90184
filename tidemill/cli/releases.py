"""`tidemill releases`, `approve`, `rollback` and `confirm`."""

import json
from functools import partial
from typing import Any

from tidemill.cli.instance import dagster_environment, update_instance
from tidemill.core.errors import Refused
from tidemill.core.release.ledger import Ledger, Release
from tidemill.core.release.releaser import Releaser
from tidemill.core.s3 import connect
from tidemill.core.terminal import console, plain, print_rows, require_yes
from tidemill.core.views import counted, first_few
from tidemill.engine.project import Project, load_project
from tidemill.engine.registry import released_key
from tidemill.engine.sources import losses
from tidemill.engine.sources.deletions import Source


def releases(key: str | None, as_json: bool) -> None:
    """Print every version of one product, or of all, with its gates' figures and where it is published."""
    project = load_project()
    keys = [released_key(key)] if key else project.settings.released_keys()
    ledgers = {key: project.release_dir(key).read() for key in keys}
    if as_json:
        print(json.dumps({key: _as_json(ledger) for key, ledger in ledgers.items()}, indent=2))
        return
    rows = []
    for key, ledger in ledgers.items():
        if not ledger.releases:
            rows.append(("none", key, "no release yet"))
        for release in (each for each in reversed(ledger.releases) if each.digest):
            state = "current" if release.version == ledger.current else "pruned" if release.pruned else release.state
            rows.append((state, f"{key} v{release.version}", f"{release.created:%Y-%m-%d %H:%M} UTC"))
            measured = (each for each in release.verdicts if each.status != "not_applicable")
            rows += [(f"  {each.status}", f"  {each.gate}", each.text) for each in measured]
            rows += [("", "  at", place) for place in release.destinations.values()]
    print_rows(console(), rows)


def _as_json(ledger: Ledger) -> list[dict[str, Any]]:
    return [each.model_dump(mode="json") | {"current": each.version == ledger.current} for each in ledger.releases]


def approve(key: str) -> int:
    """Lift a rollback's hold on the product, and release the candidate that waits for approval, if there is one."""
    from tidemill.cli.build import build

    project, key = load_project(), released_key(key)
    if _releaser(project, key).approve():
        return build([f"{key}_release"], upstream=False)
    update_instance(dagster_environment(project.file, project.home), [key])
    print(f"{key} is no longer held. The next build that passes is released.")
    return 0


class _Unconfirmed(Refused):
    """Raised when a rollback needs the user's consent, because that version saw a document since deleted."""

    def __init__(self, version: int, finding: str) -> None:
        super().__init__(f"{finding} To make it current all the same, add --yes.")
        self.version, self.finding = version, finding


def rollback(key: str, version: int | None, yes: bool) -> None:
    """Make an earlier version current at every destination, and hold further releases until they are approved."""
    project, key = load_project(), released_key(key)
    releaser, source = _releaser(project, key), Source.of(project)

    def check(release: Release) -> None:
        deleted = {} if yes else source.deleted_from(key, release)
        if deleted:
            names = plain(first_few(list(deleted.values())))
            what = f"{counted(len(deleted), 'document')} that the source no longer has: {names}"
            raise _Unconfirmed(release.version, f"{key} v{release.version} saw {what}.")

    before = releaser.release_dir.read()
    try:
        release = releaser.roll_back(version, check)
    except _Unconfirmed as refusal:  # the user is asked outside the ledger's lock, so that no run waits for the answer
        require_yes(f"{refusal.finding} Make it current all the same?", refusal)
        release = releaser.roll_back(refusal.version)
    finally:
        if releaser.release_dir.read() != before:
            update_instance(dagster_environment(project.file, project.home), [key])
    print(f"{key} v{release.version} is current everywhere. Releases are held until `tidemill approve {key}`.")


def confirm() -> None:
    """Accept that the corpus or a text source has shrunk, so that products may be built from it again."""
    accepted = losses.confirm(load_project())
    for key, given_up in accepted.items():
        print(plain(f"{key} may now be built without {' and '.join(given_up)}."))
    print("The arrival sensor or `tidemill build` takes it from here." if accepted else "There is nothing to confirm.")


def _releaser(project: Project, key: str) -> Releaser:
    return project.releaser(key, partial(connect, project.settings.s3))
