"""Choosing the earlier releases that a candidate must not be worse than."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Any

from tidemill.build import Build
from tidemill.release.ledger import Ledger
from tidemill.store import Artifact, Store


@dataclass(frozen=True)
class Comparison:
    """A build that sets the candidate beside earlier releases.

    Its inputs are the evaluation's, plus `evaluation`, each rival as `vN`, and what each rival was built
    from as `vN.KEY`. It reports as `best_release` the version that did better than the candidate and
    all other rivals, if one did. The next candidate meets that one too, so a tolerance cannot compound.
    """

    build: Build[Any]
    obstacle: Callable[[Artifact, Artifact], str | None]
    """Why the candidate cannot be compared with a release, if it cannot."""


def rivals(
    comparison: Comparison, candidate: Artifact, documents: Container[str], ledger: Ledger, store: Store
) -> dict[str, Artifact] | str:
    """The comparison's further inputs, or the reason that it does not apply."""
    if not (current := ledger.release(ledger.current)):
        return "there is no earlier release"
    if current.digest == candidate.manifest.digest:
        return f"this is the current release, v{current.version}"
    inputs: dict[str, Artifact] = {}
    reasons = []
    for release in (current, ledger.release(current.metrics.get("best_release"))):
        if release is None or release.state != "released" or release.pruned:
            continue
        name = f"v{release.version}"
        rival = store.find(candidate.manifest.key, release.fingerprint)
        wanted = rival.manifest.inputs.values() if rival else ()
        data = {f"{name}.{each.key}": found for each in wanted if (found := store.find(each.key, each.fingerprint))}
        if rival is None or len(data) < len(wanted):
            reasons.append(f"{name} or its data has left the store")
        elif any(id not in documents for id in rival.manifest.documents):
            reasons.append(f"{name} saw a document that has since been deleted or changed")
        elif obstacle := comparison.obstacle(candidate, rival):
            reasons.append(f"{name} {obstacle}")
        else:
            inputs |= {name: rival} | data
    return inputs or "; ".join(reasons) or "there is no earlier release"
