"""Choosing the earlier releases that a candidate must not be worse than."""

from collections.abc import Container
from dataclasses import dataclass, field

from tidemill.core.release.ledger import Ledger
from tidemill.core.step import Comparison
from tidemill.core.store import Artifact, Store
from tidemill.engine.running.requests import artifact_with_inputs


@dataclass(frozen=True)
class EarlierReleases:
    """The earlier releases to compare a candidate with, or the reason that there are none."""

    inputs: dict[str, Artifact] = field(default_factory=dict)
    """Each release as `vN`, and what it was built from as `vN.KEY`."""
    reason: str = ""


def earlier_releases(
    comparison: Comparison, candidate: Artifact, documents: Container[str], ledger: Ledger, store: Store
) -> EarlierReleases:
    """Return the releases to compare the candidate with: the current one, and the best one so far.

    A release is left out if it was built from a document whose id is not in `documents`.
    """
    current = ledger.release(ledger.current)
    if not current:
        return EarlierReleases(reason="there is no earlier release")
    if current.digest == candidate.manifest.digest:
        return EarlierReleases(reason=f"this is the current release, v{current.version}")
    inputs: dict[str, Artifact] = {}
    reasons = []
    for release in (current, ledger.release(current.metrics.get("best_release"))):
        if release is None or release.state != "released" or release.pruned:
            continue
        name = f"v{release.version}"
        lineage = artifact_with_inputs(store, name, candidate.manifest.key, release.fingerprint)
        if not lineage:
            reasons.append(f"{name} or its data has left the store")
        elif any(id not in documents for id in lineage[name].manifest.documents):
            reasons.append(f"{name} saw a document that has since been deleted or changed")
        elif obstacle := comparison.obstacle(candidate, lineage[name]):
            reasons.append(f"{name} {obstacle}")
        else:
            inputs |= lineage
    return EarlierReleases(inputs, "" if inputs else "; ".join(reasons) or "there is no earlier release")
