import json
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.artifacts import KEY, make_artifact, request_for
from tidemill.core.errors import TidemillError
from tidemill.core.store import MANIFEST, Store
from tidemill.core.store.locks import is_held, locked
from tidemill.core.worker.perform import perform

names = st.from_regex(r"([a-c]/){0,2}[x-zé ]{1,3}\.bin", fullmatch=True)
trees = st.dictionaries(names, st.binary(max_size=20), min_size=1, max_size=4)


@settings(max_examples=20)
@given(trees, trees)
def test_artifacts_have_one_digest_exactly_when_they_have_one_content(first, second):
    with tempfile.TemporaryDirectory() as home:
        store = Store(Path(home))
        one, other = make_artifact(store, first), make_artifact(store, second)
        carded = make_artifact(store, dict(reversed(first.items())) | {"README.md": b"card"})

        assert {name: (one.path / name).read_bytes() for name in one.manifest.files} == first
        assert store.find(KEY, one.manifest.fingerprint) == one
        assert (one.manifest.digest == other.manifest.digest) == (first == second)
        assert carded.manifest.digest == one.manifest.digest


def test_a_build_that_fails_halfway_leaves_nothing_to_see(tmp_path):
    store = Store(tmp_path)
    request = request_for(store, {"a": b"written", "a/b": b"cannot be"})

    with pytest.raises(FileExistsError):
        perform(request)

    assert store.contents() == []
    assert list((tmp_path / "drafts").iterdir()) == []


@pytest.mark.parametrize(("change", "message"), [({"format": 99}, "newer tidemill"), ({"files": 3}, "is damaged")])
def test_a_manifest_that_cannot_be_understood_says_why(tmp_path, change, message):
    artifact = make_artifact(Store(tmp_path), {"a": b"1"})
    path = artifact.path / MANIFEST
    path.chmod(0o644)
    path.write_text(json.dumps(json.loads(path.read_text()) | change))

    with pytest.raises(TidemillError, match=message):
        Store(tmp_path).find(KEY, artifact.manifest.fingerprint)


def test_a_torn_cache_entry_is_a_miss(tmp_path):
    cache = Store(tmp_path).cache("texts")
    cache.put("ab12", ["key"], {"text": "kept " * 50})
    assert cache.get("ab12", ["key"]) == {"text": "kept " * 50}
    assert cache.get("ab12", ["other"]) is None

    entry = next(cache.folder.glob("*/ab12.*"))
    entry.write_bytes(entry.read_bytes()[:-3])

    assert cache.get("ab12", ["key"]) is None


def test_a_lock_is_held_only_inside_its_block(tmp_path):
    with locked(tmp_path / "lock"):
        assert is_held(tmp_path / "lock")
    assert not is_held(tmp_path / "lock")


def test_a_read_only_store_finds_artifacts_and_changes_nothing(tmp_path):
    artifact = make_artifact(Store(tmp_path), {"a": b"1"})
    before, store = sorted(tmp_path.rglob("*")), Store(tmp_path, read_only=True)
    assert store.find(*artifact.id) == artifact
    store.cache("texts").put("a" * 64, "key", "value")
    with pytest.raises(RuntimeError, match="read-only"):
        store.remove(*artifact.id)
    assert sorted(tmp_path.rglob("*")) == before
