"""`tidemill verify`: hash every artifact and release again, repair what can be, and remove what must be rebuilt."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tidemill.core.files import point_link
from tidemill.core.release.packing import DamagedArtifact, damage_in
from tidemill.core.store import MANIFEST, Artifact, ArtifactId
from tidemill.core.store.locks import locked
from tidemill.core.store.repair import verify_or_remove
from tidemill.core.store.versioned import Garbled
from tidemill.engine.project import Project
from tidemill.engine.registry import RELEASED_KEYS
from tidemill.engine.running.pins import shared_gc_lock


@dataclass(frozen=True)
class Damage:
    """A damaged artifact, release or reference that was found, and what was done about it."""

    name: str
    text: str
    lost: bool = False
    """Whether it could not be repaired, so that only a backup can bring it back."""


@dataclass
class Verifier:
    """Checks and repairs all artifacts and releases as it is iterated over, and yields the damage that it finds."""

    project: Project
    s3: Callable[[], Any]
    artifacts: int = 0
    """The number of artifacts that have been checked so far."""
    releases: int = 0
    _told: list[Damage] = field(default_factory=list)

    def __iter__(self) -> Iterator[Damage]:
        store = self.project.store
        for name in store.contents():
            with shared_gc_lock(store):
                self._artifact(name)
            yield from self._told
            self._told.clear()
        yield from self._unlisted()
        for key in RELEASED_KEYS:
            try:
                yield from self._releases(key)
            except Garbled as error:
                yield Damage(key, str(error), lost=True)

    def _artifact(self, name: ArtifactId) -> None:
        store = self.project.store
        self.artifacts += 1
        local = verify_or_remove(store, *name, self._tell) if store.local.folder(*name).exists() else None
        if not store.mirror:
            return
        try:
            damage = next((f"{file} is damaged on S3" for file in store.mirror.damaged_on_s3(*name)), "")
        except Garbled:
            damage = "its manifest on S3 cannot be read"
        if damage:
            with locked(store.local.lock_file(*name)):
                if local:
                    self._send_again(local)
                else:
                    store.remove(*name)
            self._tell(*name, f"{damage}; it was {'sent again' if local else 'removed, to be built again'}")

    def _send_again(self, artifact: Artifact) -> None:
        store, manifest = self.project.store, artifact.manifest
        with store.local.draft(manifest.key, manifest.fingerprint) as draft:
            shutil.copytree(artifact.path, draft / "out", copy_function=shutil.copyfile)
            store.remove(manifest.key, manifest.fingerprint)
            store.commit(draft / "out", manifest)

    def _unlisted(self) -> Iterator[Damage]:
        """Remove and report what the store does not list: folders without a manifest, and garbled references."""
        store = self.project.store
        for id in store.local.without_manifest():
            folder = store.local.folder(*id)
            with shared_gc_lock(store), locked(store.local.lock_file(*id)):
                if not folder.exists() or (folder / MANIFEST).exists():
                    continue
                shutil.rmtree(folder)
            yield Damage(" ".join(id), f"{MANIFEST} is missing; it was removed, to be built again")
        for key in store.refs.materialized_keys():
            if not store.refs.latest(key):
                store.refs.latest_file(key).unlink()
                yield Damage(key, "the note of its last artifact cannot be read; the next build writes it again")

    def _releases(self, key: str) -> Iterator[Damage]:
        releaser = self.project.releaser(key, self.s3)
        release_dir = releaser.release_dir
        if not release_dir.folder.exists():
            return
        with release_dir.open() as ledger:
            for release in (each for each in ledger.releases if each.restorable):
                self.releases += 1
                if damage := damage_in(release_dir, release):
                    name = f"{key} v{release.version}"
                    try:
                        releaser.repair(ledger, release)
                        yield Damage(name, f"{damage}; it was mended from the store")
                    except DamagedArtifact as error:
                        yield Damage(name, str(error).removeprefix(f"{name}: "), lost=True)
            link, target = release_dir.folder / "current", f"v{ledger.current}"
            if ledger.current and not (link.is_symlink() and str(link.readlink()) == target):
                point_link(link, target)
                yield Damage(key, f"`current` was no link to {target}, and now is")

    def _tell(self, key: str, fingerprint: str, text: str) -> None:
        self._told.append(Damage(f"{key} {fingerprint}", text))
