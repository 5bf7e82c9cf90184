"""Comparing what each destination holds with what the ledger says that it holds."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tidemill.core.errors import Refused, TidemillError
from tidemill.core.release.bundle import RECORD, Destination, ReleaseBundle, require_own_record
from tidemill.core.release.homes import other_writer
from tidemill.core.release.ledger import Ledger, ReleaseDirectory
from tidemill.core.release.packing import bundle
from tidemill.core.store import Garbled


class Diverged(Refused):
    """Raised when a destination is ahead of the ledger: another home writes to it, or this one is an old backup."""


@dataclass
class Audit:
    """The result of checking a product's destinations against its ledger."""

    faults: dict[str, str] = field(default_factory=dict)
    """By destination, what is missing or damaged there, which publishing again would repair."""
    errors: dict[str, TidemillError] = field(default_factory=dict)
    """By destination, why it could not be read. Nothing is written there, since it may be ahead of the ledger."""


def audit_all(destinations: Iterable[Destination], release_dir: ReleaseDirectory, ledger: Ledger) -> Audit:
    """Check each destination against the ledger, and raise `Diverged` at the first that must not be written to."""
    audit = Audit()
    for destination in destinations:
        try:
            if fault := audit_destination(destination, release_dir, ledger):
                audit.faults[destination.name] = fault
        except Diverged:
            raise
        except TidemillError as error:
            audit.errors[destination.name] = error
    return audit


def audit_destination(destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger) -> str | None:
    """Return a message if the current release is damaged there, and raise `Diverged` if it is ahead of the ledger."""
    if other_writer(release_dir.home, destination.name):
        # No path: a refusal is posted to the webhook.
        raise Diverged(
            f"{release_dir.key}: this project is a copy of one that releases to {_public_name(destination)}. Give the "
            "copy destinations of its own. If it is the original, moved or restored, run `tidemill adopt`."
        )
    version, expected = ledger.intent or ledger.current, None
    if version and ledger.published.get(destination.name) == version:
        expected = _bundle_if_complete(release_dir, ledger, version)
    fault = destination.problem_with(expected) if expected else None
    if expected and not fault:
        return None
    record = current_record(destination, release_dir, ledger)
    if news := unrecorded_change(destination, release_dir, ledger, record):
        raise Diverged(
            f"{release_dir.key}: {_public_name(destination)} {news}. "
            "Restore the latest ledger, or run `tidemill adopt`."
        )
    return fault


def current_record(destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger) -> dict[str, Any]:
    """Return the record of the release that is current at the destination, which is empty if none is."""
    return require_own_record(ledger.project, release_dir.key, destination.record(), destination.name)


def unrecorded_change(
    destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger, record: dict[str, Any]
) -> str | None:
    """Describe a release or a rollback at the destination that the ledger does not know of, if there was one."""
    if not record or record["digest"] == ledger.overruled.get(destination.name):
        return None
    known = ledger.release(record["version"])
    if not known or known.digest != record["digest"]:
        return f"holds a v{record['version']} that this ledger does not know"
    # A destination that was itself put back to an earlier state lacks the later version.
    settled = not ledger.intent and ledger.published.get(destination.name) == ledger.current
    if settled and known.version < (ledger.current or 0) and ledger.current in destination.versions(release_dir.key):
        return f"was rolled back to v{known.version}, which this ledger does not know"
    return None


def _bundle_if_complete(release_dir: ReleaseDirectory, ledger: Ledger, version: int) -> ReleaseBundle | None:
    """Return the release's bundle, or None if its local folder lacks files, so that nothing can be compared."""
    with suppress(Garbled, FileNotFoundError, ValueError):
        packed = bundle(release_dir, ledger, version)
        json.loads((packed.folder / RECORD).read_bytes())
        return packed if all((packed.folder / name).exists() for name in packed.files) else None
    return None


def _public_name(destination: Destination) -> str:
    """Return a name for the destination that is fit for a webhook, which a local path is not."""
    return destination.name if "://" in destination.name else "its destination folder"
