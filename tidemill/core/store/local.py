"""The artifacts in a folder on this machine."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from tidemill.core.files import move_into_place, size_and_time
from tidemill.core.store.artifact import MANIFEST, Artifact, ArtifactId, Manifest


@dataclass(frozen=True)
class LocalArtifacts:
    """Finds, adds and removes artifacts on the local disk. Each appears and disappears in one atomic step."""

    root: Path
    workspace: Path
    """The folder that holds drafts, which must be on the same file system as `root`."""

    def folder(self, key: str, fingerprint: str) -> Path:
        """Return the path that the artifact has, or would have."""
        return self.root / "artifacts" / key / fingerprint

    def find(self, key: str, fingerprint: str) -> Artifact | None:
        """Return the artifact if it is on this machine, or else None."""
        folder = self.folder(key, fingerprint)
        return Artifact.open(folder) if (folder / MANIFEST).is_file() else None

    def manifest(self, key: str, fingerprint: str) -> Manifest | None:
        """Return the artifact's manifest if it is on this machine, or else None."""
        artifact = self.find(key, fingerprint)
        return artifact.manifest if artifact else None

    def contents(self) -> list[ArtifactId]:
        """Return the key and fingerprint of every artifact on this machine."""
        return [(path.parts[-3], path.parts[-2]) for path in self.root.glob(f"artifacts/*/*/{MANIFEST}")]

    def without_manifest(self) -> list[ArtifactId]:
        """Return the key and fingerprint of every artifact folder that has lost its manifest."""
        folders = self.root.glob("artifacts/*/*/")
        return [(folder.parent.name, folder.name) for folder in folders if not (folder / MANIFEST).exists()]

    def size(self, key: str, fingerprint: str) -> int:
        """Return the artifact's size in bytes."""
        return size_and_time(self.folder(key, fingerprint))[0]

    def lock_file(self, key: str, fingerprint: str) -> Path:
        """Return the file that a process locks while it builds or removes the artifact."""
        return self.root / "locks" / f"{key}-{fingerprint}"

    @contextmanager
    def draft(self, key: str, fingerprint: str) -> Iterator[Path]:
        """Yield an empty temporary folder in which the artifact can be assembled out of its readers' sight."""
        folder = self.workspace / "drafts" / f"{key}-{fingerprint}"
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def commit(self, files: Path, manifest: Manifest) -> Artifact:
        """Turn a folder inside a draft into an artifact that is no copy of one on S3, unless it exists already."""
        if existing := self.find(manifest.key, manifest.fingerprint):
            return existing
        self.origin_file(manifest.key, manifest.fingerprint).unlink(missing_ok=True)
        return self.install(files, manifest)

    def install(self, files: Path, manifest: Manifest) -> Artifact:
        """Write the manifest into the folder, make its files read-only, and move it to the artifact's path."""
        manifest.write(files / MANIFEST)
        for name in (*manifest.files, MANIFEST):
            (files / name).chmod(0o444)
        folder = self.folder(manifest.key, manifest.fingerprint)
        shutil.rmtree(folder, ignore_errors=True)  # what is left of one that was partly deleted by hand
        move_into_place(files, folder)
        return Artifact.open(folder)

    def remove(self, key: str, fingerprint: str) -> None:
        """Delete the artifact from this machine only."""
        with self.draft(key, f"{fingerprint}-{uuid.uuid4().hex[:8]}") as trash, suppress(FileNotFoundError):
            self.folder(key, fingerprint).rename(trash / "files")
        self.origin_file(key, fingerprint).unlink(missing_ok=True)

    def origin_file(self, key: str, fingerprint: str) -> Path:
        """Return the file that says which upload on S3 the artifact is a copy of, if it is one."""
        return self.root / "origins" / f"{key}-{fingerprint}"
