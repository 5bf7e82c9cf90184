"""`tidemill releases`, `approve`, `rollback` and `confirm`."""

import json
from functools import partial

from tidemill.cli.terminal import console, print_rows
from tidemill.project import losses
from tidemill.project.loading import Project, load_project
from tidemill.project.products import released_key
from tidemill.release.releaser import Releaser
from tidemill.s3 import connect


def releases(key: str | None, as_json: bool) -> None:
    project = load_project()
    keys = [released_key(key)] if key else project.settings.released_keys()
    ledgers = {key: project.shelf(key).read() for key in keys}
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
        for release in reversed(ledger.releases):
            state = "current" if release.version == ledger.current else release.state
            rows.append((state, f"{key} v{release.version}", f"{release.created:%Y-%m-%d %H:%M} UTC"))
            measured = (each for each in release.verdicts if each.status != "not_applicable")
            rows += [(f"  {each.status}", f"  {each.gate}", each.text) for each in measured]
            rows += [("", "  at", place) for place in release.destinations.values()]
    print_rows(console(), rows)


def approve(key: str) -> int:
    from tidemill.cli.build import build

    key = released_key(key)
    if _releaser(load_project(), key).approve():
        return build([f"{key}_release"], upstream=False)
    print(f"{key} is no longer held. The next build that passes is released.")
    return 0


def rollback(key: str, version: int | None) -> None:
    key = released_key(key)
    release = _releaser(load_project(), key).roll_back(version)
    print(f"{key} v{release.version} is current everywhere. Releases are held until `tidemill approve {key}`.")


def confirm() -> None:
    accepted = losses.confirm(load_project())
    for key, count in accepted.items():
        print(f"{key} may now be built without {count:,} of its documents.")
    print("The arrival sensor or `tidemill build` takes it from here." if accepted else "There is nothing to confirm.")


def _releaser(project: Project, key: str) -> Releaser:
    return project.releaser(key, partial(connect, project.settings.s3))
