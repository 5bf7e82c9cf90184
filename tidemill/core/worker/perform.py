"""Running a build request: call the build, write the manifest of what it made, and commit the artifact."""

import pkgutil
import platform
import shutil
import sys
import time
from collections.abc import Callable
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache
from importlib import metadata
from pathlib import Path

from tidemill.core.build import PREVIOUS, Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import digest_of, files_below, sha256_of
from tidemill.core.processes.parallel import Map, parallel_map
from tidemill.core.store import CARD, MANIFEST, Artifact, Manifest, Store
from tidemill.core.store.snapshots import checkpointing
from tidemill.core.views import Chart, chart_file
from tidemill.core.worker.charts import draw
from tidemill.core.worker.request import FINGERPRINT_LENGTH, BuildRequest
from tidemill.core.worker.shipping import local_paths, relocate, with_relocated_models

_LIBRARIES = (
    "accelerate bitsandbytes compressed_tensors coremltools datasets gliner2 llmcompressor numpy onnx "
    "onnxruntime peft pyarrow pymupdf sentence_transformers tidemill tokenizers torch transformers trl"
)


def perform(
    request: BuildRequest,
    progress: Callable[[str, int, int], None] = lambda *_: None,
    store: Store | None = None,
    map: Map = parallel_map,
) -> Artifact:
    """Run the requested build in this process, and return the artifact that it committed.

    The caller holds the artifact's lock. A cluster's worker passes its node's store.
    """
    store = store or request.open_store()
    places = local_paths(request, store)
    inputs = {}
    for name, each in (request.inputs | request.lineage).items():
        artifact = store.find(*each.id)
        if not artifact or artifact.manifest.digest != each.digest:
            raise TidemillError(f"{request.key}: its input {each.key} has left the store. Build that again.")
        inputs[name] = with_relocated_models(artifact, places)
    started, cpu_before = time.monotonic(), time.process_time()
    with (
        store.local.draft(request.key, request.fingerprint) as draft,
        checkpointing(store, request.key, request.fingerprint, draft / "snapshot") as checkpoints,
    ):
        out, scratch = draft / "out", draft / "scratch"
        for folder in (out, scratch):
            folder.mkdir()
        resolved = relocate(request.resolved, places)
        work = Work(
            inputs, resolved, out, scratch, checkpoints, store.cache, progress, request.s3, request.cold_because, map
        )
        settings = request.typed_settings()
        files = {name: Path(relocate(str(value), places)) for name, value in settings if isinstance(value, Path)}
        outcome = pkgutil.resolve_name(request.function)(settings.model_copy(update=files), work)
        for name, view in outcome.views.items():
            if isinstance(view, Chart):
                draw(view, out / chart_file(name))
        manifest = _manifest(request, work, outcome, time.monotonic() - started)
        return store.commit(
            out, manifest.model_copy(update={"cpu_seconds": round(time.process_time() - cpu_before, 2)})
        )


def _manifest(request: BuildRequest, work: Work, outcome: Outcome, seconds: float) -> Manifest:
    previous = work.inputs.get(PREVIOUS)
    files = {name: _digest(name, path, previous) for name, path in files_below(work.out).items() if name != MANIFEST}
    incidental = (CARD, chart_file("*"), *outcome.incidental)
    content = {name: sha for name, sha in files.items() if not any(fnmatchcase(name, glob) for glob in incidental)}
    digest = digest_of(content)
    documents = outcome.documents
    if documents is None:
        documents = {
            id: source for name in request.inputs for id, source in work.inputs[name].manifest.documents.items()
        }
    # A provisional result gets a fingerprint of its own, so that the next build does not find and reuse it.
    provisional_fingerprint = digest_of([request.fingerprint, digest])[:FINGERPRINT_LENGTH]
    return Manifest(
        key=request.key,
        fingerprint=provisional_fingerprint if outcome.provisional else request.fingerprint,
        version=request.version,
        digest=digest,
        basis=request.basis,
        created=datetime.now(UTC),
        seconds=round(seconds, 2),
        settings=request.settings,
        resolved=request.resolved,
        inputs=request.inputs,
        parent=request.lineage["parent"] if outcome.warm else None,
        documents=dict(documents),
        files=files,
        metrics=dict(outcome.metrics),
        views=dict(outcome.views),
        libraries=_libraries(),
    )


def _digest(name: str, path: Path, previous: Artifact | None) -> str:
    """Return a file's SHA-256. One that is shared with the previous artifact stays so, since neither ever changes."""
    if previous and name in previous.manifest.files and not path.is_symlink() and path.samefile(previous.path / name):
        return previous.manifest.files[name]
    return sha256_of(_without_links(path))


def _without_links(path: Path) -> Path:
    """Replace a symbolic or hard link with a copy of the file, since its other name could change or go."""
    if path.is_symlink() or path.stat().st_nlink > 1:
        copy = path.with_name(f".{path.name}.copy")
        shutil.copyfile(path, copy)
        copy.replace(path)
    return path


def _libraries() -> dict[str, str]:
    used = [name for name in _LIBRARIES.split() if name in sys.modules]
    return {"python": platform.python_version()} | {name: _version(name) for name in used}


_version = cache(metadata.version)
