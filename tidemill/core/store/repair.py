"""Finding damaged artifacts and taking them out of the store, so that the next build makes them again."""

from collections.abc import Callable
from typing import TypeVar

from tidemill.core.store import MANIFEST, Artifact, Manifest, Store
from tidemill.core.store.locks import locked
from tidemill.core.store.versioned import Garbled

T = TypeVar("T")
Tell = Callable[[str, str, str], None]
"""Takes the key, the fingerprint, and what was wrong and was done about it."""


def readable_manifest(store: Store, key: str, fingerprint: str) -> Manifest | None:
    try:
        return store.manifest(key, fingerprint)
    except Garbled:
        return None


def verify_or_remove(store: Store, key: str, fingerprint: str, tell: Tell) -> Artifact | None:
    """The artifact, hashed just now. A damaged one is removed, and a damaged copy is fetched from S3 again."""
    artifact, damage = _examine(store, key, fingerprint)
    if damage:
        with locked(store.lock_file(key, fingerprint)):
            artifact, damage = _examine(store, key, fingerprint)  # another run may have rebuilt it meanwhile
            if damage and store.evict(key, fingerprint):
                copy_damage, (artifact, damage) = damage, _examine(store, key, fingerprint)
                if artifact:
                    tell(key, fingerprint, f"{copy_damage}; it was fetched from S3 again")
                else:
                    damage = copy_damage
            if damage:
                store.remove(key, fingerprint)
                tell(key, fingerprint, f"{damage}; it was removed, to be built again")
    return artifact


def retry_after_repair(store: Store, act: Callable[[], T], tell: Tell) -> T:
    """Act, and once more if that stumbled on a garbled manifest, which any lookup in the store may."""
    try:
        return act()
    except Garbled:
        if not (garbled := [name for name in store.contents() if not readable_manifest(store, *name)]):
            raise
    for name in garbled:
        verify_or_remove(store, *name, tell)
    return act()


def _examine(store: Store, key: str, fingerprint: str) -> tuple[Artifact | None, str]:
    try:
        artifact = store.find(key, fingerprint)
    except Garbled:
        return None, f"{MANIFEST} cannot be read"
    if artifact and (artifact.manifest.key, artifact.manifest.fingerprint) != (key, fingerprint):
        return None, f"{MANIFEST} is another artifact's"
    if artifact and (files := artifact.damaged_files()):
        return None, f"{files[0]} no longer matches its digest"
    return artifact, ""
