"""Getting local files that a build reads to a cluster's worker, or saying early that it cannot be done.

Model folders and single files travel through the store. Documents and text sources do not: they are identified by their
files' times, which no copy keeps, and are better read from S3 in the first place.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.files import digest_of, visible_files_below
from tidemill.core.iteration import nested_values
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.settings.types import MAY_BE_PATH
from tidemill.core.store import Artifact, Manifest, Store
from tidemill.core.store.artifact import Input
from tidemill.core.store.mirror import MirroredArtifacts
from tidemill.core.store.remote import RemoteArtifacts
from tidemill.core.store.store import SHIPPED
from tidemill.core.worker.request import FINGERPRINT_LENGTH, BuildRequest

_INHERITED = ("model", "base_model")  # what builds load again by way of an input's manifest


def ship(
    request: BuildRequest,
    store: Store,
    mirror: MirroredArtifacts,
    shared: Sequence[Path],
    full_name: Callable[[str], str],
    say: Callable[[str], None],
) -> BuildRequest:
    """Upload the local artifacts, models and files that the build reads, and return the request that names the copies.

    Nothing below the `shared` folders is uploaded. `full_name` gives a setting's name with its table, for errors.
    """

    def is_shared(path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in shared)

    settings, models = request.typed_settings(), _models_of(request, store)
    paths = {model.folder for model in models if model.folder and not model.stored}
    paths |= {value for _, value in settings if isinstance(value, Path)}
    for name, path in _data_paths(settings):
        if path not in paths and not is_shared(path):
            raise UsageError(
                f"{full_name(name)}: {path} is on this machine, and {request.key} runs on a cluster. Put it on S3, "
                f"list its folder in execution.shared_paths if the workers have it too, or set "
                f'execution.{request.group}.on to "local".'
            )
    for each in (*request.reads, *(model.stored for model in models if model.stored)):
        mirror.upload_if_local_only(*each.id)
    wanted = sorted(path for path in paths if not is_shared(path) and path.exists())
    shipped = {str(path): _upload(path, store, mirror.remote, say) for path in wanted}
    return request.model_copy(update={"shipped": shipped})


def local_paths(request: BuildRequest, store: Store) -> dict[str, str]:
    """Fetch the shipped files and the models that are artifacts, and return each one's path here by its old path."""
    places = {}
    for model in _models_of(request, store):
        # One that has been erased must stop only a build that loads it, and not one that reads what was made of it.
        if model.stored and (artifact := store.find(*model.stored.id)):
            places[str(model.folder)] = str(artifact.path)
    for path, each in request.shipped.items():
        copy = store.find(*each.id)
        if not copy:
            raise TidemillError(f"{request.key}: the copy of {path} has left the store. Build again.")
        places[path] = str(copy.path / Path(path).name)
    return places


def relocate(value: Any, places: Mapping[str, str]) -> Any:
    """Return a JSON value in which every path that is a key of `places` is replaced by its new path."""
    if not places:
        return value
    if isinstance(value, dict):
        return {key: relocate(item, places) for key, item in value.items()}
    if isinstance(value, list):
        return [relocate(item, places) for item in value]
    return places.get(value, value) if isinstance(value, str) else value


def with_relocated_models(artifact: Artifact, places: Mapping[str, str]) -> Artifact:
    """Return the artifact with a manifest that names each model by its path on this machine."""
    resolved = relocate(artifact.manifest.resolved, places)
    return replace(artifact, manifest=artifact.manifest.model_copy(update={"resolved": resolved}))


def _models_of(request: BuildRequest, store: Store) -> list[PinnedModel]:
    """Return the models that the build has pinned, and those that it may load again through an input's manifest."""
    manifests = filter(None, (store.manifest(*each.id) for each in request.reads))
    inherited = [manifest.resolved.get(name) for manifest in manifests for name in _INHERITED]
    return [PinnedModel(**each) for each in nested_values([request.resolved, inherited]) if _is_pinned_model(each)]


def _is_pinned_model(value: Any) -> bool:
    """Return whether a JSON value has the fields of a `PinnedModel`."""
    return isinstance(value, dict) and {"name", "revision"} <= value.keys() <= PinnedModel.model_fields.keys()


def _data_paths(value: Any, name: str = "") -> Iterator[tuple[str, Path]]:
    """Yield the name and the value of every setting that is declared as a `PathOrName` and holds a local path."""
    if isinstance(value, BaseModel):
        for key, item in value:
            setting = f"{name}.{key}" if name else key
            if MAY_BE_PATH not in type(value).model_fields[key].metadata:
                yield from _data_paths(item, setting)
            elif Path(item).is_absolute():
                yield setting, Path(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _data_paths(item, f"{name}.{key}")
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _data_paths(item, f"{name}[{index}]")


def _upload(path: Path, store: Store, remote: RemoteArtifacts, say: Callable[[str], None]) -> Input:
    """Put a file or a folder on S3 as an artifact, unless the same content is there already."""
    visible = list(visible_files_below(path).values()) or [path]
    files = {file.relative_to(path.parent).as_posix(): store.file_digest(file) for file in visible}
    digest = digest_of(files)
    copy = Input(key=SHIPPED, fingerprint=digest[:FINGERPRINT_LENGTH], digest=digest)
    if not remote.etag(*copy.id):
        say(f"Sending {path} to {remote.bucket.url} for the cluster's workers.")
        blank: dict[str, Any] = {
            name: {} for name in ("settings", "resolved", "inputs", "documents", "metrics", "views", "libraries")
        }
        manifest = Manifest(
            **copy.model_dump(), version=1, basis="", created=datetime.now(UTC), seconds=0, files=files, **blank
        )
        remote.publish(path.parent, manifest)
    return copy
