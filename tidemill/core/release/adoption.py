"""`tidemill adopt`: a home that was moved or restored takes over its destinations, and updates its ledger to match."""

import json
from collections.abc import Iterator
from contextlib import suppress

from tidemill.core.errors import TidemillError
from tidemill.core.release.audit import current_record, unrecorded_change
from tidemill.core.release.bundle import RECORD, Destination, versions_among
from tidemill.core.release.homes import become_writer, other_writer
from tidemill.core.release.ledger import Ledger, Release, ReleaseDirectory, project_id
from tidemill.core.release.releaser import Releaser
from tidemill.core.store.versioned import Garbled


def adopt(releaser: Releaser, *, dry_run: bool = False) -> list[str]:
    """Take over the product's destinations, and return a sentence for each change made to its ledger.

    Nothing is published or removed.
    """
    release_dir = releaser.release_dir
    with release_dir.locked():
        try:
            ledger = Ledger.read(release_dir.ledger_file)
        except (Garbled, FileNotFoundError):
            ledger = Ledger(project=project_id(release_dir.home))
        changes = list(_recover(release_dir, ledger))
        for destination in releaser.destinations:
            changes += _catch_up(destination, release_dir, ledger)
        if changes and not dry_run:
            release_dir.save(ledger)
            become_writer(release_dir.home, (each.name for each in releaser.destinations))
    return [f"{release_dir.key}: {change}" for change in changes]


def _recover(release_dir: ReleaseDirectory, ledger: Ledger) -> Iterator[str]:
    """Add the local releases that the ledger lacks. Nothing says why one is current, so new ones are put on hold."""
    pruned = versions_among(path.stem for path in release_dir.folder.glob("pruned/v*.json"))
    unknown = sorted((release_dir.versions() | pruned) - {each.version for each in ledger.releases})
    if not unknown:
        return
    ledger.releases += [_from_folder(release_dir, version) or Release.placeholder(version) for version in unknown]
    ledger.releases.sort(key=lambda each: each.version)
    link = release_dir.folder / "current"
    linked = versions_among([link.readlink().name] if link.is_symlink() else [])
    ledger.current = next(
        (each.version for each in ledger.releases if each.restorable and each.version in linked), None
    )
    ledger.intent, ledger.published = None, {}
    ledger.hold_at(ledger.current or 0)
    current = f"v{ledger.current}" if ledger.current else "None"
    entered = ", ".join(f"v{version}" for version in unknown)
    yield f"the ledger gets {entered} back. {current} is current, and releases are held until `tidemill approve`."


def _from_folder(release_dir: ReleaseDirectory, version: int) -> Release | None:
    with suppress(OSError, ValueError, KeyError, TidemillError):
        record = json.loads((release_dir.path(version) / RECORD).read_bytes())
        metrics = release_dir.artifact(version).metrics
        return Release(**record, state="released", sources={}, verdicts=record["gates"], metrics=metrics)
    return None


def _catch_up(destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger) -> Iterator[str]:
    """Enter in the ledger what has happened at the destination without it, and yield a sentence for each change."""
    name = destination.name
    if writer := other_writer(release_dir.home, name):
        yield f"this home takes {name} over from {writer.path} on {writer.host}."
    record = current_record(destination, release_dir, ledger)
    news = unrecorded_change(destination, release_dir, ledger, record)
    if not news:
        return
    ledger.published[name] = None
    known = ledger.release(record["version"])
    if known and known.restorable and known.digest == record["digest"]:
        ledger.hold_at(known.version)
        ledger.intent = known.version
        yield f"{name} {news}. The next build goes back to it too, and releases are held until `tidemill approve`."
        return
    taken = {record["version"], *destination.versions(release_dir.key)}
    ledger.releases += [Release.placeholder(version) for version in sorted(taken) if not ledger.release(version)]
    ledger.overruled[name] = record["digest"]
    then = f"or else v{ledger.current}" if ledger.current else "when there is one"
    yield f"{name} {news}. The next build makes its own new release current there, {then}."
