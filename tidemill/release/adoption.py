"""Carrying on in a home that was moved or restored: it takes its destinations over, and catches up with them."""

import json
from collections.abc import Iterator
from contextlib import suppress

from tidemill.errors import TidemillError
from tidemill.release.audit import news_at, record_at
from tidemill.release.homes import become_writer, other_writer
from tidemill.release.ledger import Ledger, Release, Shelf, project_id
from tidemill.release.parcel import RECORD, Destination, versions_among
from tidemill.release.releaser import Releaser
from tidemill.store.versioned import Garbled


def adopt(releaser: Releaser, *, dry_run: bool = False) -> list[str]:
    """Return what changes in the product's ledger, a sentence each. Nothing is published or removed."""
    shelf = releaser.shelf
    with shelf.locked():
        try:
            ledger = Ledger.read(shelf.ledger_file)
        except (Garbled, FileNotFoundError):
            ledger = Ledger(project=project_id(shelf.home))
        changes = list(_recover(shelf, ledger))
        for destination in releaser.destinations:
            changes += _catch_up(destination, shelf, ledger)
        if changes and not dry_run:
            shelf.save(ledger)
            become_writer(shelf.home, (each.name for each in releaser.destinations))
    return [f"{shelf.key}: {change}" for change in changes]


def _recover(shelf: Shelf, ledger: Ledger) -> Iterator[str]:
    """Enter the releases that lie at home and not in the ledger. Why one is current is lost, so releases are held."""
    pruned = versions_among(path.stem for path in shelf.folder.glob("pruned/v*.json"))
    if not (unknown := sorted((shelf.versions() | pruned) - {each.version for each in ledger.releases})):
        return
    ledger.releases += [_from_folder(shelf, version) or Release.lost(version) for version in unknown]
    ledger.releases.sort(key=lambda each: each.version)
    link = shelf.folder / "current"
    linked = versions_among([link.readlink().name] if link.is_symlink() else [])
    ledger.current = next(
        (each.version for each in ledger.releases if each.restorable and each.version in linked), None
    )
    ledger.intent, ledger.published = None, {}
    ledger.hold_at(ledger.current or 0)
    current = f"v{ledger.current}" if ledger.current else "None"
    entered = ", ".join(f"v{version}" for version in unknown)
    yield f"the ledger gets {entered} back. {current} is current, and releases are held until `tidemill approve`."


def _from_folder(shelf: Shelf, version: int) -> Release | None:
    with suppress(OSError, ValueError, KeyError, TidemillError):
        record = json.loads((shelf.path(version) / RECORD).read_bytes())
        metrics = shelf.artifact(version).metrics
        return Release(**record, state="released", sources={}, verdicts=record["gates"], metrics=metrics)
    return None


def _catch_up(destination: Destination, shelf: Shelf, ledger: Ledger) -> Iterator[str]:
    name = destination.name
    if writer := other_writer(shelf.home, name):
        yield f"this home takes {name} over from {writer.path} on {writer.host}."
    record = record_at(destination, shelf, ledger)
    if not (news := news_at(destination, shelf, ledger, record)):
        return
    ledger.published[name] = None
    known = ledger.release(record["version"])
    if known and known.restorable and known.digest == record["digest"]:
        ledger.hold_at(known.version)
        ledger.intent = known.version
        yield f"{name} {news}. The next build goes back to it too, and releases are held until `tidemill approve`."
        return
    taken = {record["version"], *destination.versions(shelf.key)}
    ledger.releases += [Release.lost(version) for version in sorted(taken) if not ledger.release(version)]
    ledger.overruled[name] = record["digest"]
    then = f"or else v{ledger.current}" if ledger.current else "when there is one"
    yield f"{name} {news}. The next build makes its own new release current there, {then}."
