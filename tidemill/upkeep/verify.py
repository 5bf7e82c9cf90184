"""`tidemill verify`: hash every artifact and release again, mend what can be, and remove what must be rebuilt."""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tidemill.damage import sound
from tidemill.files import point_link
from tidemill.project.loading import Project
from tidemill.project.pins import Name, undisturbed
from tidemill.project.registry import RELEASED_KEYS
from tidemill.release.packing import DamagedArtifact, damage_in
from tidemill.store import MANIFEST, Artifact
from tidemill.store.locks import locked
from tidemill.store.versioned import Garbled


@dataclass(frozen=True)
class Finding:
    name: str
    text: str
    lost: bool = False
    """Only a backup can bring it back."""


@dataclass
class Verifier:
    project: Project
    s3: Callable[[], Any]
    artifacts: int = 0
    releases: int = 0
    _told: list[Finding] = field(default_factory=list)

    def __iter__(self) -> Iterator[Finding]:
        store = self.project.store
        for name in store.contents():
            with undisturbed(store):
                self._artifact(name)
            yield from self._told
            self._told.clear()
        yield from self._remains()
        for key in RELEASED_KEYS:
            try:
                yield from self._releases(key)
            except Garbled as error:
                yield Finding(key, str(error), lost=True)

    def _artifact(self, name: Name) -> None:
        store = self.project.store
        self.artifacts += 1
        local = sound(store, *name, self._tell) if (store.root / "artifacts").joinpath(*name).exists() else None
        try:
            damage = next((f"{file} is damaged on S3" for file in store.damaged_on_s3(*name)), "")
        except Garbled:
            damage = "its manifest on S3 cannot be read"
        if damage:
            with locked(store.lock_file(*name)):
                if local:
                    self._send_again(local)
                else:
                    store.remove(*name)
            self._tell(*name, f"{damage}; it was {'sent again' if local else 'removed, to be built again'}")

    def _send_again(self, artifact: Artifact) -> None:
        store, manifest = self.project.store, artifact.manifest
        with store.draft(manifest.key, manifest.fingerprint) as draft:
            shutil.copytree(artifact.path, draft / "out", copy_function=shutil.copyfile)
            store.remove(manifest.key, manifest.fingerprint)
            store.commit(draft / "out", manifest)

    def _remains(self) -> Iterator[Finding]:
        """What the store does not list: a folder that has lost its manifest, and a garbled reference."""
        store = self.project.store
        for folder in store.root.glob("artifacts/*/*/"):
            with undisturbed(store), locked(store.lock_file(folder.parent.name, folder.name)):
                if not folder.exists() or (folder / MANIFEST).exists():
                    continue
                shutil.rmtree(folder)
            name = f"{folder.parent.name} {folder.name}"
            yield Finding(name, f"{MANIFEST} is missing; it was removed, to be built again")
        for key in store.materialized_keys():
            if not store.latest(key):
                (store.root / "latest" / f"{key}.json").unlink()
                yield Finding(key, "the note of its last artifact cannot be read; the next build writes it again")

    def _releases(self, key: str) -> Iterator[Finding]:
        releaser = self.project.releaser(key, self.s3)
        shelf = releaser.shelf
        if not shelf.folder.exists():
            return
        with shelf.open() as ledger:
            for release in (each for each in ledger.releases if each.restorable):
                self.releases += 1
                if damage := damage_in(shelf, release):
                    name = f"{key} v{release.version}"
                    try:
                        releaser.mend(ledger, release)
                        yield Finding(name, f"{damage}; it was mended from the store")
                    except DamagedArtifact as error:
                        yield Finding(name, str(error).removeprefix(f"{name}: "), lost=True)
            link, target = shelf.folder / "current", f"v{ledger.current}"
            if ledger.current and not (link.is_symlink() and str(link.readlink()) == target):
                point_link(link, target)
                yield Finding(key, f"`current` was no link to {target}, and now is")

    def _tell(self, key: str, fingerprint: str, text: str) -> None:
        self._told.append(Finding(f"{key} {fingerprint}", text))
