"""Getting what a build reads from Dagster's disk to a cluster's worker, or saying early that it cannot be done.

Model folders and single files travel through the store. PDFs and text count by their files' times, which no copy
keeps, and are better read from S3 in the first place.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.files import digest_of, files_below
from tidemill.core.store import Artifact, Manifest, S3Prefix, Store
from tidemill.core.store.artifact import Input
from tidemill.core.store.mirror import MirroredArtifacts
from tidemill.core.store.remote import RemoteArtifacts
from tidemill.core.store.store import SHIPPED
from tidemill.core.worker.request import FINGERPRINT_LENGTH, BuildRequest

_INHERITED = ("model", "base_model")  # what builds load again by way of an input's manifest


def ship(
    request: BuildRequest,
    store: Store,
    bucket: S3Prefix,
    shared: Sequence[Path],
    full_name: Callable[[str], str],
    say: Callable[[str], None],
) -> BuildRequest:
    """Puts on S3 all that the request needs, and returns the request that says where."""

    def only_here(path: Path) -> bool:
        return not any(path.is_relative_to(folder) for folder in shared)

    settings = request.typed_settings().model_dump()
    manifests = filter(None, (store.manifest(each.key, each.fingerprint) for each in request.reads))
    inherited = [each.resolved.get(name) for each in manifests for name in _INHERITED]
    paths = {
        Path(value) for name, value in _leaves([request.resolved, inherited]) if name.endswith(".folder") and value
    }
    stored = stored_models(request, store)
    paths -= set(map(Path, stored))
    paths |= {value for value in settings.values() if isinstance(value, Path)}
    for name, value in _leaves(settings):
        if _is_local_data(name, value) and Path(value) not in paths and only_here(Path(value)):
            raise UsageError(
                f"{full_name(name)}: {value} is on this machine, and {request.key} runs on a cluster. Put it on S3, "
                f"list its folder in execution.shared_paths if the workers have it too, or set "
                f'execution.{request.group}.on to "local".'
            )
    for each in (*request.reads, *stored.values()):
        MirroredArtifacts(store.local, RemoteArtifacts(bucket)).upload_if_local_only(*each.id)
    wanted = sorted(path for path in paths if only_here(path) and path.exists())
    return request.model_copy(update={"shipped": {str(path): _send(path, store, bucket, say) for path in wanted}})


def stored_models(request: BuildRequest, store: Store) -> dict[str, Input]:
    """Return the artifacts that the request or its inputs name as their models, by the folder recorded for each."""
    manifests = filter(None, (store.manifest(each.key, each.fingerprint) for each in request.reads))
    pins = (
        resolved.get(name) for resolved in (request.resolved, *(e.resolved for e in manifests)) for name in _INHERITED
    )
    return {pin["folder"]: Input(**pin["stored"]) for pin in pins if isinstance(pin, dict) and pin.get("stored")}


def arrived(request: BuildRequest, store: Store) -> dict[str, str]:
    """Return where each shipped path, and each model that is an artifact, lies on this machine."""
    places = {}
    for folder, each in stored_models(request, store).items():
        if not (model := store.find(each.key, each.fingerprint)):
            raise TidemillError(f"{request.key}: its model {each.key} has left the store. Build that again.")
        places[folder] = str(model.path)
    for path, each in request.shipped.items():
        if not (copy := store.find(each.key, each.fingerprint)):
            raise TidemillError(f"{request.key}: the copy of {path} has left the store. Build again.")
        places[path] = str(copy.path / Path(path).name)
    return places


def moved(value: Any, places: Mapping[str, str]) -> Any:
    """A JSON value with each path in its new place."""
    if not places:
        return value
    if isinstance(value, dict):
        return {key: moved(item, places) for key, item in value.items()}
    if isinstance(value, list):
        return [moved(item, places) for item in value]
    return places.get(value, value) if isinstance(value, str) else value


def with_moved_models(artifact: Artifact, places: Mapping[str, str]) -> Artifact:
    resolved = moved(artifact.manifest.resolved, places)
    return replace(artifact, manifest=artifact.manifest.model_copy(update={"resolved": resolved}))


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{name}.{key}" if name else key)
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from _leaves(item, f"{name}[{at}]")
    else:
        yield name, value


def _is_local_data(name: str, value: Any) -> bool:
    """A prompt or a glob may start with a slash too."""
    last = name.rpartition(".")[2]
    return isinstance(value, str) and value.startswith("/") and last.endswith(("source", "path", "folder"))


def _send(path: Path, store: Store, bucket: S3Prefix, say: Callable[[str], None]) -> Input:
    below = files_below(path) if path.is_dir() else {}
    visible = [file for name, file in below.items() if not any(part.startswith(".") for part in name.split("/"))]
    files = {file.relative_to(path.parent).as_posix(): store.file_digest(file) for file in visible or [path]}
    digest = digest_of(files)
    copy = Input(key=SHIPPED, fingerprint=digest[:FINGERPRINT_LENGTH], digest=digest)
    if not RemoteArtifacts(bucket).etag(copy.key, copy.fingerprint):
        say(f"Sending {path} to {bucket.url} for the cluster's workers.")
        blank: dict[str, Any] = {
            name: {} for name in ("settings", "resolved", "inputs", "documents", "metrics", "views", "libraries")
        }
        manifest = Manifest(
            **copy.model_dump(), version=1, basis="", created=datetime.now(UTC), seconds=0, files=files, **blank
        )
        RemoteArtifacts(bucket).publish(path.parent, manifest)
    return copy
