"""Removing old or erased releases, locally and at destinations. The ledger keeps their numbers."""

from collections.abc import Callable, Collection, Mapping
from typing import Self

from tidemill.core.files import digest_of, point_link, remove_folder
from tidemill.core.release.audit import audit_destination
from tidemill.core.release.bundle import Destination
from tidemill.core.release.ledger import Ledger, Release, ReleaseDirectory
from tidemill.core.store.versioned import Versioned


class Provenance(Versioned):
    """The documents that a pruned release was built from, kept because a repository's history may still have it."""

    documents: dict[str, str]
    """A digest of each document's name, by id. That is enough to look one up, and does not reveal an erased name."""

    @classmethod
    def of(cls, documents: Mapping[str, str]) -> Self:
        """Return the provenance of these documents, which are given as names by id."""
        return cls(documents={id: name_digest(source) for id, source in documents.items()})


def name_digest(source: str) -> str:
    """Return the short digest that stands for a document's name in a `Provenance`."""
    return digest_of(source)[:16]


def provenance(release_dir: ReleaseDirectory, version: int) -> Provenance:
    """Return the documents that a pruned release was built from, which are none if they were not recorded."""
    path = release_dir.folder / "pruned" / f"v{version}.json"
    return Provenance.read(path) if path.exists() else Provenance(documents={})


def prunable(ledger: Ledger, keep: int | None, erased: Collection[int] = ()) -> list[Release]:
    """Return the releases that are older than the last `keep`, abandoned or erased, but never the current or next."""
    standing = sorted(each.version for each in ledger.releases if each.state == "released")
    oldest = standing[-keep:][0] if keep and standing else 0
    return [
        each
        for each in ledger.releases
        if each.version not in (ledger.current, ledger.intent)
        and (each.version < oldest or each.state == "abandoned" or each.version in erased)
    ]


def prunable_locally(
    release_dir: ReleaseDirectory, ledger: Ledger, keep: int | None, erased: Collection[int]
) -> list[Release]:
    """Return the releases whose local folders should be deleted.

    The best release so far stays, since later candidates are compared with it, so that a tolerance cannot compound.
    """
    current = ledger.release(ledger.current)
    best = current.metrics.get("best_release") if current else None
    beyond = (each for each in prunable(ledger, keep, erased) if each.version != best or each.version in erased)
    left = {path.name for path in release_dir.folder.iterdir()} if ledger.releases else set()
    return [each for each in beyond if not each.pruned or left & {f"v{each.version}", f".v{each.version}.removed"}]


def prunable_at(name: str, ledger: Ledger, keep: int | None, erased: Collection[int]) -> list[Release]:
    """Return the releases to remove at the named destination, which are none until it holds the current one."""
    if ledger.published.get(name) != ledger.current or ledger.current is None or ledger.intent:
        return []
    beyond = (each for each in prunable(ledger, keep, erased) if keep or each.version in erased)
    return [each for each in beyond if name in (*each.destinations, *each.partly_at)]


def prune_locally(
    release_dir: ReleaseDirectory, ledger: Ledger, release: Release, seen: Callable[[], Mapping[str, str]]
) -> None:
    """Delete a release's local folder, after recording the documents that `seen` returns. Hold the ledger's lock."""
    if not release.pruned:
        Provenance.of(seen()).write(release_dir.folder / "pruned" / f"v{release.version}.json")
        release.pruned = True
        release_dir.save(ledger)
    if ledger.current:  # a release that was killed and then undone may have left the link on this one
        point_link(release_dir.folder / "current", release_dir.path(ledger.current).name)
    remove_folder(release_dir.path(release.version))


def prune_at(destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger, release: Release) -> None:
    """Remove a release from one destination, and record that in the ledger, whose lock the caller holds."""
    audit_destination(destination, release_dir, ledger)  # it raises if the destination is not this home's to prune
    name = destination.name
    release.destinations.pop(name, None)
    release.partly_at = sorted({*release.partly_at, name})
    release_dir.save(ledger)
    destination.remove(ledger.project, release_dir.key, release.version)
    release.partly_at.remove(name)
    if destination.keeps_history:
        release.in_history_at = sorted({*release.in_history_at, name})
    release_dir.save(ledger)
