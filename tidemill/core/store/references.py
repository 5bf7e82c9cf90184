"""The small files that point to artifacts: the latest of each asset, and those that each run uses."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tidemill.core.store.artifact import ArtifactRef
from tidemill.core.store.versioned import Garbled


@dataclass(frozen=True)
class References:
    """Reads and writes the pointers to artifacts. They are always on the local disk, even with a store on S3."""

    root: Path

    def latest(self, key: str) -> ArtifactRef | None:
        """Return the pointer to the asset's latest artifact, or None if it is missing or cannot be read."""
        with suppress(Garbled):  # the next build writes it again
            return _read(self.latest_file(key))
        return None

    def set_latest(self, reference: ArtifactRef) -> None:
        """Record this artifact as the latest of its asset."""
        reference.write(self.latest_file(reference.key))

    def latest_file(self, key: str) -> Path:
        """Return the file that points to the asset's latest artifact."""
        return self.root / "latest" / f"{key}.json"

    def materialized_keys(self) -> list[str]:
        """Return the key of every asset that has ever been built."""
        return sorted(path.stem for path in self.root.glob("latest/*.json"))

    def run_folder(self, run_id: str) -> Path:
        """Return the folder that holds a run's pointers and logs."""
        return self.root / "runs" / run_id

    def pin(self, run_id: str, reference: ArtifactRef) -> None:
        """Record that the run uses this artifact, whatever other runs materialize meanwhile."""
        reference.write(self.run_folder(run_id) / f"{reference.key}.json")

    def pinned(self, run_id: str, key: str) -> ArtifactRef | None:
        """Return the pointer to the artifact that the run uses for this asset, if it has chosen one."""
        return _read(self.run_folder(run_id) / f"{key}.json")


def _read(path: Path) -> ArtifactRef | None:
    return ArtifactRef.read(path) if path.is_file() else None
