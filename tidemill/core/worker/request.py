"""What a worker is asked to do, and the fingerprint that names the result."""

import pkgutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic_core import to_jsonable_python

from tidemill.core.build import Build, Inputs
from tidemill.core.files import digest_of
from tidemill.core.s3 import S3Settings
from tidemill.core.settings import Record, Section, identity
from tidemill.core.store import S3Prefix, Store
from tidemill.core.store.artifact import Input

FINGERPRINT_LENGTH = 24


class BuildRequest(Record):
    """All that a worker needs to run one build, as JSON, with the fingerprint that its artifact will have."""

    key: str
    version: int
    function: str
    settings_type: str
    settings: dict[str, Any]
    resolved: dict[str, Any]
    inputs: dict[str, Input]
    basis: str
    fingerprint: str
    store: Path
    store_url: str = ""
    s3: S3Settings
    group: str = ""
    """The asset group, whose placement says where it runs."""
    lineage: dict[str, Input] = {}
    """For a warm start, the `parent` artifact and its inputs as `parent.KEY`. The fingerprint leaves them out."""
    cold_because: str = ""
    """Why the build cannot continue from the current release, and starts from scratch."""
    sections: tuple[str, ...] = ()
    """The tables of the settings file that the build's settings come from."""
    shipped: dict[str, Input] = {}
    """For a cluster's worker, the copy on S3 of each local file or model folder, by its local path."""

    @property
    def reads(self) -> list[Input]:
        """Every artifact that the build reads: its inputs, and those for a warm start."""
        return [*self.inputs.values(), *self.lineage.values()]

    @classmethod
    def of(
        cls,
        build: Build[Any],
        settings: Section,
        resolved: Mapping[str, Any],
        inputs: Inputs,
        store: Store,
        s3: S3Settings,
    ) -> Self:
        """Return the request for a build, with the fingerprint of its settings, resolved versions and inputs."""
        basis = digest_of([build.key, build.version, identity(settings), identity(dict(resolved))])
        contents = {name: artifact.manifest.digest for name, artifact in inputs.items()}
        return cls(
            key=build.key,
            version=build.version,
            function=build.function,
            sections=build.sections,
            settings_type=f"{build.settings.__module__}:{build.settings.__qualname__}",
            settings=settings.model_dump(mode="json"),
            resolved=to_jsonable_python(dict(resolved)),
            inputs={name: artifact.as_input() for name, artifact in inputs.items()},
            basis=basis[:FINGERPRINT_LENGTH],
            fingerprint=digest_of([basis, contents])[:FINGERPRINT_LENGTH],
            store=store.root,
            store_url=store.bucket.url if store.bucket else "",
            s3=store.bucket.settings if store.bucket else s3,
        )

    def open_store(self) -> Store:
        """Return the store that the request names, as Dagster's machine sees it."""
        return Store(self.store, S3Prefix(self.store_url, self.s3) if self.store_url else None)

    def typed_settings(self) -> Section:
        """Return the settings as an instance of the class that the build declared."""
        settings: Section = pkgutil.resolve_name(self.settings_type).model_validate(self.settings)
        return settings
