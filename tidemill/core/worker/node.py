"""A cluster node's cache of artifacts, which is kept within its size limit and cleared of what dead workers left."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tidemill.core.errors import Outage
from tidemill.core.execution.gpus import GB
from tidemill.core.files import digest_of
from tidemill.core.store import ArtifactId, S3Prefix, Store
from tidemill.core.store.locks import is_held, locked
from tidemill.core.worker.channel import WorkerConfig
from tidemill.core.worker.request import BuildRequest


def node_store(config: WorkerConfig) -> Store:
    """Return the store of a worker on a cluster's node: the project's bucket, with copies in the node's cache."""
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = caches / "tidemill" / digest_of(config.store_url)[:12]
    return Store(root, S3Prefix(config.store_url, config.s3), root / "workers" / config.attempt)


@contextmanager
def workspace(config: WorkerConfig, request: BuildRequest) -> Iterator[Path]:
    """Yield the attempt's own folder. Meanwhile no other worker evicts the artifacts that the request uses."""
    store = node_store(config)
    folder = store.local.workspace
    uses = [each.id for each in (*request.reads, *request.shipped.values())]
    uses.append((request.key, request.fingerprint))
    try:
        with locked(folder.with_suffix(".alive")):
            with locked(store.root / "locks" / "tidying"):
                folder.mkdir(exist_ok=True)
                (folder / "uses.json").write_text(json.dumps(uses))
            trim_cache(store, config.cache_gb)
            yield folder
    finally:
        trim_cache(store, config.cache_gb)


def trim_cache(store: Store, cache_gb: float) -> None:
    """Delete dead workers' folders, copies whose originals are gone, and the least recently used beyond the limit."""
    local, mirror = Store(store.root).local, store.mirror
    assert mirror, "a node's store is on S3"
    with locked(store.root / "locks" / "tidying"):
        in_use: set[ArtifactId] = set()
        for folder in store.root.glob("workers/*/"):
            if is_held(folder.with_suffix(".alive")):
                in_use.update(map(tuple, json.loads((folder / "uses.json").read_bytes())))
            else:
                shutil.rmtree(folder, ignore_errors=True)
                folder.with_suffix(".alive").unlink(missing_ok=True)
        copies = sorted(local.contents(), key=lambda id: (id not in in_use, -mirror.last_used(*id)))
        on_s3 = set(copies)
        with suppress(Outage):
            on_s3 = set(mirror.remote.contents())
        room = cache_gb * GB
        for id in copies:
            size = local.size(*id)
            if id in in_use or (id in on_s3 and size <= room):
                room -= size
            else:
                local.remove(*id)
