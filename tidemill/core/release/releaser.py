"""Changing a product's current release: forward to a candidate that passes its gates, or back on request."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from tidemill.core.errors import Outage, Refused, TidemillError, UsageError
from tidemill.core.files import point_link
from tidemill.core.gates import Verdict
from tidemill.core.release.audit import Audit, audit_all
from tidemill.core.release.bundle import Destination
from tidemill.core.release.homes import become_writer
from tidemill.core.release.ledger import Ledger, Release, ReleaseDirectory
from tidemill.core.release.packing import DamagedArtifact, bundle, damage_in, pack
from tidemill.core.store import Artifact, Reading, Store
from tidemill.core.store.artifact import read_earlier

Outcome = Literal["released", "unchanged", "superseded", "waiting"]


@dataclass(frozen=True)
class Judgement:
    """The verdicts of an artifact's gates, with the metrics and the evaluations that they were based on."""

    verdicts: Sequence[Verdict]
    metrics: dict[str, Any]
    evaluations: Sequence[Artifact] = ()

    def require_pass(self, refusal: str) -> None:
        """Raise `Refused` if any gate has failed, with a message that starts with `refusal` and lists the failures."""
        if failed := [f"{each.gate}: {each.text}" for each in self.verdicts if each.status == "failed"]:
            raise Refused(f"{refusal} {'; '.join(failed).rstrip('.')}.")


@dataclass(frozen=True)
class Decision:
    """What became of a candidate that was offered for release, and which release is current afterwards."""

    outcome: Outcome
    current: Release | None
    repaired: Mapping[str, str]
    """By destination, what was found missing or damaged there, and was published again."""


@dataclass(frozen=True)
class Releaser:
    """Releases, approves and rolls back one product, and keeps its ledger and its destinations in agreement."""

    store: Store
    release_dir: ReleaseDirectory
    destinations: Sequence[Destination] = ()
    needs_approval: bool = False

    def offer(self, candidate: Artifact, sources: dict[str, Reading], judge: Callable[[], Judgement]) -> Decision:
        """Release the candidate if it passes its gates, is new, and is not built from older data than the current.

        Whatever becomes of it, the current release is then intact locally and at every destination, or this raises.
        """
        with self.release_dir.open() as ledger:
            before, audit = ledger.current, self._audit_for_writing(ledger)
            if ledger.intent:
                self._make_current(ledger, audit, candidate)
            try:
                outcome = self._decide(ledger, candidate, sources, judge)
            except TidemillError:
                self._keep_current(ledger, audit, candidate)
                raise
            if ledger.intent:
                self._make_current(ledger, audit)
            else:
                self._keep_current(ledger, audit, candidate)
            outcome = "released" if outcome == "unchanged" and ledger.current != before else outcome
            return Decision(outcome, ledger.release(ledger.current), audit.faults)

    def outcome_for(self, ledger: Ledger, digest: str | None, sources: dict[str, Reading]) -> Outcome:
        """Return what becomes of a candidate that passes its gates. A plan gives no digest for one yet to be built."""
        current = ledger.release(ledger.current)
        if current and current.digest == digest:
            return "unchanged"
        if current and read_earlier(sources, current.sources):
            return "superseded"
        approved = not self.needs_approval or (digest is not None and ledger.approved == digest)
        return "released" if approved and not ledger.held else "waiting"

    def approve(self) -> bool:
        """Lift a rollback's hold and approve the waiting candidate. Return whether one was waiting."""
        with self.release_dir.open() as ledger:
            if not (ledger.held or ledger.waiting):
                raise UsageError(f"{self.release_dir.key} has nothing that waits for approval.")
            ledger.held, ledger.approved = False, ledger.waiting
            self.release_dir.save(ledger)
            return ledger.waiting is not None

    def roll_back(self, version: int | None = None, check: Callable[[Release], None] = lambda _: None) -> Release:
        """Make an earlier version current everywhere, and hold releases until the next approval. `check` may refuse."""
        with self.release_dir.open() as ledger:
            target, audit = self._rollback_target(ledger, version), self._audit_for_writing(ledger)
            if target.version not in (ledger.current, ledger.intent):
                check(target)
            self.repair(ledger, target)
            ledger.hold_at(target.version)
            ledger.intent = target.version
            self.release_dir.save(ledger)
            self._make_current(ledger, audit)
            return target

    def repair(self, ledger: Ledger, release: Release, spare: Artifact | None = None) -> None:
        """Restore a damaged release folder from the store or from `spare`, or raise. Hold the ledger's lock."""
        damage = damage_in(self.release_dir, release)
        if not damage:
            return
        name = self.release_dir.key, release.fingerprint
        stored = self.store.find(*name) if self.store.readable_manifest(*name) else None
        attachments = self._attachments(release)
        for artifact in filter(None, (stored, spare)) if len(attachments) == len(release.attachments) else ():
            if artifact.manifest.digest == release.digest and artifact.path.exists():
                try:
                    pack(self.release_dir, ledger.project, release, artifact, attachments)
                    return
                except DamagedArtifact:
                    self.store.remove(*artifact.id)
                    if release.state == "intended":
                        raise
        remedy = "Build again" if release.state == "intended" else f"Restore {self.release_dir.path(release.version)}"
        raise DamagedArtifact(
            f"{self.release_dir.key} v{release.version}: {damage}, and the store has no whole copy. {remedy}."
        )

    def _attachments(self, release: Release) -> list[Artifact]:
        """Return those of the release's attachments that the store has whole. A damaged one is discarded."""
        whole = []
        for each in release.attachments:
            name = each.key, each.fingerprint
            evaluation = self.store.find(*name) if self.store.readable_manifest(*name) else None
            if evaluation and evaluation.damaged_files():
                self.store.remove(*evaluation.id)
            elif evaluation:
                whole.append(evaluation)
        return whole

    def _audit_for_writing(self, ledger: Ledger) -> Audit:
        """Read every destination, and note in the ledger each that has lost the current release."""
        found = audit_all(self.destinations, self.release_dir, ledger)
        become_writer(self.release_dir.home, (each.name for each in self.destinations))
        ledger.published |= dict.fromkeys(found.faults)
        return found

    def _decide(
        self, ledger: Ledger, candidate: Artifact, sources: dict[str, Reading], judge: Callable[[], Judgement]
    ) -> Outcome:
        """Judge the candidate, and write the outcome into the ledger. Nothing is published yet."""
        current, manifest = ledger.release(ledger.current), candidate.manifest
        outcome = self.outcome_for(ledger, manifest.digest, sources)
        if outcome == "superseded":
            return outcome
        judgement = self._judge(ledger, judge)
        ledger.waiting = manifest.digest if outcome == "waiting" else None
        # A slower run that read other documents in between must not displace it.
        if current and outcome == "unchanged" and not read_earlier(sources, current.sources):
            current.sources = sources
        elif outcome == "released":
            release = Release(
                version=self.next_version(ledger),
                fingerprint=manifest.fingerprint,
                digest=manifest.digest,
                created=datetime.now(UTC),
                sources=sources,
                verdicts=list(judgement.verdicts),
                metrics=judgement.metrics,
                attachments=[each.as_input() for each in judgement.evaluations if each.attached_files],
            )
            ledger.releases.append(release)
            ledger.intent, ledger.approved = release.version, None
        self.release_dir.save(ledger)
        return outcome

    def _keep_current(self, ledger: Ledger, audit: Audit, candidate: Artifact) -> None:
        try:
            self._make_current(ledger, audit, candidate)
        except DamagedArtifact:
            # A current release that cannot be mended must not stand in the way of a new one.
            if not self.store.find(self.release_dir.key, candidate.manifest.fingerprint):
                raise

    def next_version(self, ledger: Ledger) -> int:
        """Return the first number above all that the ledger or a destination has used."""
        taken = {each.version for each in ledger.releases}
        for destination in self.destinations:
            if destination.name in ledger.published:
                with suppress(TidemillError):  # publishing will meet the same fault, and name it
                    taken |= destination.versions(self.release_dir.key)
        return max(taken, default=0) + 1

    def _judge(self, ledger: Ledger, judge: Callable[[], Judgement]) -> Judgement:
        try:
            judgement = judge()
            judgement.require_pass(f"{self.release_dir.key} is not released.")
        except Refused as refusal:
            ledger.refusal, ledger.waiting = str(refusal), None
            self.release_dir.save(ledger)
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
            raise UsageError(f"{self.release_dir.key} has no earlier release to go back to.")
        if version not in kept:
            versions = ", ".join(map(str, kept)) or "none"
            gone = ledger.release(version)
            problem = (
                f"v{version} was removed by `tidemill gc`" if gone and gone.pruned else f"has no version {version}"
            )
            raise UsageError(f"{self.release_dir.key} {problem}. Its versions: {versions}.")
        return kept[version]

    def _make_current(self, ledger: Ledger, audit: Audit, spare: Artifact | None = None) -> None:
        """Repair, publish and link the intended release, or else the current one."""
        intended = ledger.release(ledger.intent)
        target = intended or ledger.release(ledger.current)
        if not target:
            return
        try:
            self.repair(ledger, target, spare)
        except DamagedArtifact:
            if intended:  # it can never be finished, and must not stand in the way of the next
                ledger.intent = None
                if intended.state == "intended":
                    intended.state = "abandoned"
                self.release_dir.save(ledger)
            raise
        self._publish(ledger, target, audit)
        point_link(self.release_dir.folder / "current", self.release_dir.path(target.version).name)
        if intended:  # the intent is cleared last, so that repeating a killed rollback does not go back further
            intended.state, ledger.current, ledger.intent = "released", intended.version, None
            ledger.accepted_losses, ledger.accepted_sizes = [], {}
            self.release_dir.save(ledger)

    def _publish(self, ledger: Ledger, release: Release, audit: Audit) -> None:
        failures = list(audit.errors.values())
        for destination in self.destinations:
            name = destination.name
            if name in audit.errors or ledger.published.get(name) == release.version:
                continue
            ledger.published[name] = None
            release.partly_at = sorted({*release.partly_at, name})
            self.release_dir.save(ledger)
            try:
                release.destinations[name] = destination.publish(bundle(self.release_dir, ledger, release.version))
            except TidemillError as error:
                failures.append(error)
                continue
            ledger.published[name] = release.version
            ledger.overruled.pop(name, None)
            release.partly_at.remove(name)
            self.release_dir.save(ledger)
        if failures:
            kind = Outage if any(isinstance(each, Outage) for each in failures) else TidemillError
            state = "is not at every destination yet" if ledger.intent else "may not be at every destination"
            raise kind(f"{self.release_dir.key} v{release.version} {state}. {' '.join(map(str, failures))}")
