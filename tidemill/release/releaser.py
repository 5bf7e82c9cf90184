"""Moving a product's `current`: forward to a candidate that passes, or back on request."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from tidemill.damage import readable
from tidemill.errors import Outage, Refused, TidemillError, UsageError
from tidemill.files import point_link
from tidemill.gates import Verdict
from tidemill.release.ledger import Ledger, Release, Shelf
from tidemill.release.packing import DamagedArtifact, damage_in, pack, parcel
from tidemill.release.parcel import Destination
from tidemill.store import Artifact, Reading, Store


@dataclass(frozen=True)
class Judgement:
    """An artifact's gates, and the evaluations that they read."""

    verdicts: Sequence[Verdict]
    metrics: dict[str, Any]
    evaluations: Sequence[Artifact] = ()

    def require_pass(self, refusal: str) -> None:
        if failed := [f"{each.gate}: {each.text}" for each in self.verdicts if each.status == "failed"]:
            raise Refused(f"{refusal} {'; '.join(failed).rstrip('.')}.")


@dataclass(frozen=True)
class Decision:
    outcome: Literal["released", "unchanged", "superseded", "waiting"]
    current: Release | None


@dataclass(frozen=True)
class Releaser:
    store: Store
    shelf: Shelf
    destinations: Sequence[Destination] = ()
    needs_approval: bool = False

    def offer(self, candidate: Artifact, sources: dict[str, Reading], judge: Callable[[], Judgement]) -> Decision:
        """Release the candidate if it passes, is new, and is not older than what is current."""
        with self.shelf.open() as ledger:
            before, unfinished = ledger.current, ledger.intent
            try:
                self._settle(ledger, candidate)
            except DamagedArtifact:
                # A current release that cannot be mended must not stand in the way of a new one.
                if unfinished or not self.store.find(self.shelf.key, candidate.manifest.fingerprint):
                    raise
            current = ledger.release(ledger.current)
            same = current is not None and current.digest == candidate.manifest.digest
            if current and not same and _read_earlier(sources, current.sources):
                return Decision("superseded", current)
            judgement = self._judge(ledger, judge)
            if current and same:
                # A slower run that read other documents in between must not displace it.
                if not _read_earlier(sources, current.sources):
                    current.sources = sources
                ledger.waiting = None
                self.shelf.save(ledger)
                return Decision("unchanged" if ledger.current == before else "released", current)
            if ledger.held or (self.needs_approval and ledger.approved != candidate.manifest.digest):
                ledger.waiting = candidate.manifest.digest
                self.shelf.save(ledger)
                return Decision("waiting", current)
            release = Release(
                version=self._next_version(ledger),
                fingerprint=candidate.manifest.fingerprint,
                digest=candidate.manifest.digest,
                created=datetime.now(UTC),
                sources=sources,
                verdicts=list(judgement.verdicts),
                metrics=judgement.metrics,
            )
            ledger.releases.append(release)
            ledger.intent, ledger.waiting, ledger.approved = release.version, None, None
            self.shelf.save(ledger)
            self._settle(ledger)
            return Decision("released", release)

    def approve(self) -> bool:
        """Lift a rollback's hold, and approve the waiting candidate. Says whether one was waiting."""
        with self.shelf.open() as ledger:
            if not (ledger.held or ledger.waiting):
                raise UsageError(f"{self.shelf.key} has nothing that waits for approval.")
            ledger.held, ledger.approved = False, ledger.waiting
            self.shelf.save(ledger)
            return ledger.waiting is not None

    def roll_back(self, version: int | None = None, check: Callable[[Release], None] = lambda _: None) -> Release:
        """Make an earlier version current everywhere, and hold releases until the next approval. `check` may refuse."""
        with self.shelf.open() as ledger:
            target = self._rollback_target(ledger, version)
            if target.version not in (ledger.current, ledger.intent):
                check(target)
            self.mend(ledger, target)
            for each in ledger.releases:
                if each.state == "intended":
                    each.state = "abandoned"
                elif each.state == "released" and each.version > target.version:
                    each.state = "withdrawn"
            ledger.intent, ledger.held, ledger.waiting, ledger.approved = target.version, True, None, None
            self.shelf.save(ledger)
            self._settle(ledger)
            return target

    def mend(self, ledger: Ledger, release: Release, spare: Artifact | None = None) -> None:
        """Make the release's folder whole, from the store, or raise. The caller holds the ledger's lock."""
        if not (damage := damage_in(self.shelf, release)):
            return
        name = self.shelf.key, release.fingerprint
        stored = self.store.find(*name) if readable(self.store, *name) else None
        for artifact in filter(None, (stored, spare)):
            if artifact.manifest.digest == release.digest and artifact.path.exists():
                try:
                    pack(self.shelf, ledger.project, release, artifact)
                    return
                except DamagedArtifact:
                    self.store.discard(artifact)
                    if release.state == "intended":
                        raise
        remedy = "Build again" if release.state == "intended" else f"Restore {self.shelf.path(release.version)}"
        raise DamagedArtifact(
            f"{self.shelf.key} v{release.version}: {damage}, and the store has no whole copy. {remedy}."
        )

    def _next_version(self, ledger: Ledger) -> int:
        """A ledger from a backup may lack the last releases, which the destinations still have."""
        taken = {each.version for each in ledger.releases} | self.shelf.versions()
        for destination in self.destinations:
            if destination.name in ledger.published:
                with suppress(TidemillError):  # publishing will meet the same fault, and name it
                    taken |= destination.versions(self.shelf.key)
        return max(taken, default=0) + 1

    def _judge(self, ledger: Ledger, judge: Callable[[], Judgement]) -> Judgement:
        try:
            judgement = judge()
            judgement.require_pass(f"{self.shelf.key} is not released.")
        except Refused as refusal:
            ledger.refusal, ledger.waiting = str(refusal), None
            self.shelf.save(ledger)
            raise
        ledger.refusal = None
        return judgement

    def _rollback_target(self, ledger: Ledger, version: int | None) -> Release:
        kept = {each.version: each for each in ledger.releases if each.restorable}
        if version is None and ledger.intent is not None:
            # Finish a rollback that was cut short, or undo a release that was.
            version = ledger.intent if ledger.intent in kept else ledger.current
        elif version is None:
            earlier = (v for v, each in kept.items() if each.state == "released" and v < (ledger.current or 0))
            version = max(earlier, default=None)
        if version is None:
            raise UsageError(f"{self.shelf.key} has no earlier release to go back to.")
        if version not in kept:
            versions = ", ".join(map(str, kept)) or "none"
            gone = ledger.release(version)
            problem = (
                f"v{version} was removed by `tidemill gc`" if gone and gone.pruned else f"has no version {version}"
            )
            raise UsageError(f"{self.shelf.key} {problem}. Its versions: {versions}.")
        return kept[version]

    def _settle(self, ledger: Ledger, spare: Artifact | None = None) -> None:
        intended = ledger.release(ledger.intent)
        if not (target := intended or ledger.release(ledger.current)):
            return
        try:
            self.mend(ledger, target, spare)
        except DamagedArtifact:
            if intended:  # it can never be finished, and must not stand in the way of the next
                ledger.intent = None
                if intended.state == "intended":
                    intended.state = "abandoned"
                self.shelf.save(ledger)
            raise
        self._publish(ledger, target)
        point_link(self.shelf.folder / "current", self.shelf.path(target.version).name)
        if intended:  # closed last, so that repeating a rollback that was killed finishes it and goes no further
            intended.state, ledger.current, ledger.intent = "released", intended.version, None
            ledger.accepted_losses = []
            self.shelf.save(ledger)

    def _publish(self, ledger: Ledger, release: Release) -> None:
        behind = [each for each in self.destinations if ledger.published.get(each.name) != release.version]
        if not behind:
            return
        packed = parcel(self.shelf, ledger, release.version)
        failures = []
        for destination in behind:
            ledger.published[destination.name] = None
            release.partly_at = sorted({*release.partly_at, destination.name})
            self.shelf.save(ledger)
            try:
                release.destinations[destination.name] = destination.publish(packed)
            except TidemillError as error:
                failures.append(error)
                continue
            ledger.published[destination.name] = release.version
            release.partly_at.remove(destination.name)
            self.shelf.save(ledger)
        if failures:
            kind = Outage if any(isinstance(each, Outage) for each in failures) else TidemillError
            causes = " ".join(map(str, failures))
            raise kind(f"{self.shelf.key} v{release.version} is not at every destination yet. {causes}")


def _read_earlier(sources: dict[str, Reading], others: dict[str, Reading]) -> bool:
    return any(key in others and reading.at < others[key].at for key, reading in sources.items())
