"""The folder tree under `TIDEMILL_HOME` that holds artifacts and the references to them."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tidemill.files import move_into_place
from tidemill.store.artifact import MANIFEST, Artifact, Manifest, Reference
from tidemill.store.cache import Cache


@dataclass(frozen=True)
class Store:
    root: Path

    def find(self, key: str, fingerprint: str) -> Artifact | None:
        folder = self._folder(key, fingerprint)
        return Artifact.open(folder) if (folder / MANIFEST).is_file() else None

    def contents(self) -> list[tuple[str, str]]:
        """The key and fingerprint of every artifact."""
        return [(path.parts[-3], path.parts[-2]) for path in (self.root / "artifacts").glob(f"*/*/{MANIFEST}")]

    def lock_file(self, key: str, fingerprint: str) -> Path:
        """Whoever builds or removes an artifact holds this lock."""
        return self.root / "locks" / f"{key}-{fingerprint}"

    @contextmanager
    def draft(self, key: str, fingerprint: str) -> Iterator[Path]:
        """An empty folder that no reader sees, rid of what a killed attempt left."""
        folder = self.root / "drafts" / f"{key}-{fingerprint}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def commit(self, files: Path, manifest: Manifest) -> Artifact:
        """Turn a folder inside a draft into an artifact, in one step."""
        if existing := self.find(manifest.key, manifest.fingerprint):
            return existing
        manifest.write(files / MANIFEST)
        for name in (*manifest.files, MANIFEST):
            (files / name).chmod(0o444)
        folder = self._folder(manifest.key, manifest.fingerprint)
        shutil.rmtree(folder, ignore_errors=True)  # what is left of one that was partly deleted by hand
        move_into_place(files, folder)
        return Artifact.open(folder)

    def discard(self, artifact: Artifact) -> None:
        """Take an artifact out of sight in one step, so that the next build makes it again."""
        with self.draft(artifact.manifest.key, f"{artifact.manifest.fingerprint}-discarded") as folder:
            artifact.path.rename(folder / "files")

    def checkpoints(self, key: str, fingerprint: str) -> Path:
        return self.root / "checkpoints" / f"{key}-{fingerprint}"

    def cache(self, name: str) -> Cache:
        return Cache(self.root / "cache" / name)

    def run_folder(self, run_id: str) -> Path:
        return self.root / "runs" / run_id

    def pin(self, run_id: str, reference: Reference) -> None:
        """Record that the run uses this artifact, whatever other runs materialize meanwhile."""
        reference.write(self.run_folder(run_id) / f"{reference.key}.json")

    def pinned(self, run_id: str, key: str) -> Reference | None:
        return _reference(self.run_folder(run_id) / f"{key}.json")

    def set_latest(self, reference: Reference) -> None:
        reference.write(self.root / "latest" / f"{reference.key}.json")

    def latest(self, key: str) -> Reference | None:
        return _reference(self.root / "latest" / f"{key}.json")

    def materialized_keys(self) -> list[str]:
        return sorted(path.stem for path in (self.root / "latest").glob("*.json"))

    def _folder(self, key: str, fingerprint: str) -> Path:
        return self.root / "artifacts" / key / fingerprint


def _reference(path: Path) -> Reference | None:
    return Reference.read(path) if path.is_file() else None
