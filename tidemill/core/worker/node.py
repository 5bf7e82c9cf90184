"""A cluster node's copy of the store: bounded, and rid of what was removed and of what dead workers left."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tidemill.core.errors import Outage
from tidemill.core.execution.gpus import GB
from tidemill.core.files import digest_of
from tidemill.core.store import S3Prefix, Store
from tidemill.core.store.locks import is_held, locked
from tidemill.core.store.published import Published
from tidemill.core.worker.channel import Ticket
from tidemill.core.worker.request import BuildRequest


def node_store(ticket: Ticket) -> Store:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = caches / "tidemill" / digest_of(ticket.store_url)[:12]
    return Store(root, S3Prefix(ticket.store_url, ticket.s3), root / "workers" / ticket.attempt)


@contextmanager
def workspace(ticket: Ticket, request: BuildRequest) -> Iterator[Path]:
    """The attempt's own folder. While it lasts, no other worker evicts what the request reads or writes."""
    store = node_store(ticket)
    folder = store.root / "workers" / ticket.attempt
    uses = [(each.key, each.fingerprint) for each in (*request.reads, *request.shipped.values())]
    uses.append((request.key, request.fingerprint))
    try:
        with locked(folder.with_suffix(".alive")):
            with locked(store.root / "locks" / "tidying"):
                folder.mkdir(exist_ok=True)
                (folder / "uses.json").write_text(json.dumps(uses))
            tidy(store, ticket.cache_gb)
            yield folder
    finally:
        tidy(store, ticket.cache_gb)


def tidy(store: Store, cache_gb: float) -> None:
    with locked(store.root / "locks" / "tidying"):
        in_use: set[tuple[str, str]] = set()
        for folder in (store.root / "workers").glob("*/"):
            if is_held(folder.with_suffix(".alive")):
                in_use |= {(key, fingerprint) for key, fingerprint in json.loads((folder / "uses.json").read_bytes())}
            else:
                shutil.rmtree(folder, ignore_errors=True)
                folder.with_suffix(".alive").unlink(missing_ok=True)
        copies = sorted(store.local_contents(), key=lambda each: (each not in in_use, -store.last_used(*each)))
        published = set(copies)
        with suppress(Outage):
            published = set(Published(store.bucket).contents()) if store.bucket else published
        room = cache_gb * GB
        for each in copies:
            size = store.size(*each)
            if each in in_use or (each in published and size <= room):
                room -= size
            else:
                Store(store.root).remove(*each)
