"""Finding damaged artifacts and taking them out of the store, so that the next build makes them again."""

from collections.abc import Callable
from typing import TypeVar

from tidemill.core.store import MANIFEST, Artifact, Garbled, Store
from tidemill.core.store.locks import locked

T = TypeVar("T")
OnDamage = Callable[[str, str, str], None]
"""A callback that gets a damaged artifact's key, its fingerprint, and a line on what was wrong and what was done."""


def verify_or_remove(store: Store, key: str, fingerprint: str, on_damage: OnDamage) -> Artifact | None:
    """Hash the artifact's files and return it. Remove it if it is damaged, unless S3 still has an intact original."""
    artifact, damage = _examine(store, key, fingerprint)
    if not damage:
        return artifact
    with locked(store.local.lock_file(key, fingerprint)):
        artifact, damage = _examine(store, key, fingerprint)  # another run may have rebuilt it meanwhile
        if not damage:
            return artifact
        if store.mirror and store.mirror.evict(key, fingerprint):
            artifact, _ = _examine(store, key, fingerprint)
        if artifact:
            on_damage(key, fingerprint, f"{damage}; it was fetched from S3 again")
        else:
            store.remove(key, fingerprint)
            on_damage(key, fingerprint, f"{damage}; it was removed, to be built again")
    return artifact


def retry_after_repair(store: Store, action: Callable[[], T], on_damage: OnDamage) -> T:
    """Call `action`. If it meets a garbled manifest, remove every artifact that has one and call it once more."""
    try:
        return action()
    except Garbled:
        garbled = [id for id in store.contents() if not store.readable_manifest(*id)]
        if not garbled:
            raise
    for id in garbled:
        verify_or_remove(store, *id, on_damage)
    return action()


def _examine(store: Store, key: str, fingerprint: str) -> tuple[Artifact | None, str]:
    """Return the artifact if it is there and intact, and a description of the damage if it is damaged."""
    try:
        artifact = store.find(key, fingerprint)
    except Garbled:
        return None, f"{MANIFEST} cannot be read"
    if not artifact:
        return None, ""
    if artifact.id != (key, fingerprint):
        return None, f"{MANIFEST} is another artifact's"
    if files := artifact.damaged_files():
        return None, f"{files[0]} no longer matches its digest"
    return artifact, ""
