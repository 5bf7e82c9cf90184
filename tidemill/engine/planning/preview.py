"""A project for looking ahead, which fetches no artifact from a store on S3."""

from tidemill.core.store import Artifact, Store
from tidemill.core.store.repair import readable_manifest
from tidemill.engine.project import Project


class Manifests(Store):
    """Finds an artifact by its manifest alone. Its files need not be on this machine."""

    def find(self, key: str, fingerprint: str) -> Artifact | None:
        manifest = readable_manifest(self, key, fingerprint)  # a run rebuilds one that is garbled
        return Artifact(self._folder(key, fingerprint), manifest) if manifest else None


class Preview(Project):
    @property
    def store(self) -> Store:
        return Manifests(**vars(super().store))

    def with_files(self, artifact: Artifact) -> Artifact | None:
        return super().store.find(artifact.manifest.key, artifact.manifest.fingerprint)
