"""Holding what a destination has against what the ledger says that it has."""

import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from tidemill.core.errors import Refused, TidemillError
from tidemill.core.release.bundle import RECORD, Destination, ReleaseBundle, claim
from tidemill.core.release.homes import other_writer
from tidemill.core.release.ledger import Ledger, ReleaseDirectory
from tidemill.core.release.packing import bundle
from tidemill.core.store import Garbled


class Diverged(Refused):
    """Another home writes to the destination, or this one is an older state of the home that does."""


@dataclass
class Audit:
    """What was found at a product's destinations, by their names."""

    faults: dict[str, str] = field(default_factory=dict)
    errors: dict[str, TidemillError] = field(default_factory=dict)
    """Why one could not be read. Nothing is written there, since it may be ahead of the ledger."""


def audit_all(destinations: Iterable[Destination], release_dir: ReleaseDirectory, ledger: Ledger) -> Audit:
    """Read each destination, and raise `Diverged` at the first that is not this home's to write."""
    audit = Audit()
    for destination in destinations:
        try:
            if fault := fault_at(destination, release_dir, ledger):
                audit.faults[destination.name] = fault
        except Diverged:
            raise
        except TidemillError as error:
            audit.errors[destination.name] = error
    return audit


def fault_at(destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger) -> str | None:
    """Return what publishing the current release again would mend there. Raise `Diverged` if that would do harm."""
    if other_writer(release_dir.home, destination.name):
        # No path: a refusal is posted to the webhook.
        raise Diverged(
            f"{release_dir.key}: this project is a copy of one that releases to {_public_name(destination)}. Give the "
            "copy destinations of its own. If it is the original, moved or restored, run `tidemill adopt`."
        )
    version, fault = ledger.intent or ledger.current, None
    expected = (
        _bundle(release_dir, ledger, version) if version and ledger.published.get(destination.name) == version else None
    )
    if expected and not (fault := destination.fault_in(expected)):
        return None
    if news := news_at(destination, release_dir, ledger, record_at(destination, release_dir, ledger)):
        raise Diverged(
            f"{release_dir.key}: {_public_name(destination)} {news}. "
            "Restore the latest ledger, or run `tidemill adopt`."
        )
    return fault


def record_at(destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger) -> dict[str, Any]:
    """Return the record of the release that is current there, which is empty if none is."""
    return claim(ledger.project, release_dir.key, destination.record(), destination.name)


def news_at(
    destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger, record: dict[str, Any]
) -> str | None:
    """Say what was done at the destination that the ledger has no record of, if anything was."""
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


def _bundle(release_dir: ReleaseDirectory, ledger: Ledger, version: int) -> ReleaseBundle | None:
    """None if the release lacks files at home, so that there is nothing to compare with."""
    with suppress(Garbled, FileNotFoundError, ValueError):
        packed = bundle(release_dir, ledger, version)
        json.loads((packed.folder / RECORD).read_bytes())
        return packed if all((packed.folder / name).exists() for name in packed.files) else None
    return None


def _public_name(destination: Destination) -> str:
    """Its name, unless that is a local path."""
    return destination.name if "://" in destination.name else "its destination folder"
