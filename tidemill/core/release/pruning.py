"""Removing releases, at home and at destinations. The ledger keeps their numbers."""

from collections.abc import Callable, Collection, Mapping
from typing import Self

from tidemill.core.files import digest_of, point_link, remove_folder
from tidemill.core.release.audit import fault_at
from tidemill.core.release.bundle import Destination
from tidemill.core.release.ledger import Ledger, Release, ReleaseDirectory
from tidemill.core.store.versioned import Versioned


class Provenance(Versioned):
    """What a pruned release was built from, since copies of it may live on in a repository's history."""

    documents: dict[str, str]
    """By id, a digest of the name: enough to find a document by, and no trace of one that was erased."""

    @classmethod
    def of(cls, documents: Mapping[str, str]) -> Self:
        return cls(documents={id: name_digest(source) for id, source in documents.items()})


def name_digest(source: str) -> str:
    return digest_of(source)[:16]


def provenance(release_dir: ReleaseDirectory, version: int) -> Provenance:
    path = release_dir.folder / "pruned" / f"v{version}.json"
    return Provenance.read(path) if path.exists() else Provenance(documents={})


def surplus(ledger: Ledger, keep: int | None, erased: Collection[int] = ()) -> list[Release]:
    """The releases beyond the last `keep` that stand, and the erased ones. Never the current one, or the next."""
    standing = sorted(each.version for each in ledger.releases if each.state == "released")
    oldest = standing[-keep:][0] if keep and standing else 0
    return [
        each
        for each in ledger.releases
        if each.version not in (ledger.current, ledger.intent)
        and (each.version < oldest or each.state == "abandoned" or each.version in erased)
    ]


def surplus_at_home(
    release_dir: ReleaseDirectory, ledger: Ledger, keep: int | None, erased: Collection[int]
) -> list[Release]:
    """The best release so far stays too, or a gate's tolerance would compound."""
    current = ledger.release(ledger.current)
    best = current.metrics.get("best_release") if current else None
    beyond = (each for each in surplus(ledger, keep, erased) if each.version != best or each.version in erased)
    left = {path.name for path in release_dir.folder.iterdir()} if ledger.releases else set()
    return [each for each in beyond if not each.pruned or left & {f"v{each.version}", f".v{each.version}.removed"}]


def surplus_at(name: str, ledger: Ledger, keep: int | None, erased: Collection[int]) -> list[Release]:
    """Nothing while the destination is not known to hold the current release: it may still point to another."""
    if ledger.published.get(name) != ledger.current or ledger.current is None or ledger.intent:
        return []
    beyond = (each for each in surplus(ledger, keep, erased) if keep or each.version in erased)
    return [each for each in beyond if name in (*each.destinations, *each.partly_at)]


def prune_at_home(
    release_dir: ReleaseDirectory, ledger: Ledger, release: Release, seen: Callable[[], Mapping[str, str]]
) -> None:
    """The caller holds the ledger's lock."""
    if not release.pruned:
        Provenance.of(seen()).write(release_dir.folder / "pruned" / f"v{release.version}.json")
        release.pruned = True
        release_dir.save(ledger)
    if ledger.current:  # a release that was killed and then undone may have left the link on this one
        point_link(release_dir.folder / "current", release_dir.path(ledger.current).name)
    remove_folder(release_dir.path(release.version))


def prune_at(destination: Destination, release_dir: ReleaseDirectory, ledger: Ledger, release: Release) -> None:
    """The caller holds the ledger's lock."""
    fault_at(destination, release_dir, ledger)  # it raises if the destination is not this home's to prune
    name = destination.name
    release.destinations.pop(name, None)
    release.partly_at = sorted({*release.partly_at, name})
    release_dir.save(ledger)
    destination.remove(ledger.project, release_dir.key, release.version)
    release.partly_at.remove(name)
    if destination.keeps_history:
        release.in_history_at = sorted({*release.in_history_at, name})
    release_dir.save(ledger)
