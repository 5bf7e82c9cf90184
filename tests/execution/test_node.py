import pytest

from tests.support.artifacts import KEY, make_artifact, request_for
from tidemill.core.execution.gpus import GB
from tidemill.core.s3 import S3Settings
from tidemill.core.store import S3Prefix, Store
from tidemill.core.worker.channel import WorkerConfig
from tidemill.core.worker.node import node_store, workspace

SIZE = 100_000  # half of it is the manifest, whose settings repeat the file


@pytest.fixture
def host(tmp_path, bucket, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "node"))
    return Store(tmp_path / "host", S3Prefix(bucket.url, S3Settings(endpoint_url=bucket.endpoint)))


def work_on(host, artifact, attempt, room):
    """A worker's stay on the node, and its store, with room for so many artifacts."""
    limits = {"silence_seconds": 60, "cache_gb": (room + 0.5) * SIZE / GB, "gpus": 0, "gpu_memory_gb": 0}
    rest = {"build": "", "code": "", "allow_other_code": False, "vendor": "any", "spread": False}
    config = WorkerConfig(store_url=host.bucket.url, s3=host.bucket.settings, attempt=attempt, **limits, **rest)
    request = request_for(host, {}).model_copy(update={"inputs": {KEY: artifact.as_input()}})
    return workspace(config, request), node_store(config)


def visit(host, artifact, room):
    stay, node = work_on(host, artifact, "visitor", room)
    with stay:
        node.find(*artifact.id)
    return set(node.local.contents())


def test_a_node_keeps_what_it_used_last_within_its_bound_and_nothing_removed(host):
    a, b, c = (make_artifact(host, {"weights": letter * (SIZE // 2)}) for letter in (b"a", b"b", b"c"))
    for artifact in (a, b, a):
        visit(host, artifact, room=2)

    assert visit(host, c, room=2) == {a.id, c.id}
    host.remove(*a.id)
    assert visit(host, c, room=2) == {c.id}


def test_a_node_evicts_nothing_that_a_living_worker_reads_and_clears_up_after_a_dead_one(host):
    read, other = (make_artifact(host, {"weights": letter * (SIZE // 2)}) for letter in (b"a", b"b"))
    stay, node = work_on(host, read, "living", room=0)
    (node.root / "workers/dead/checkpoints").mkdir(parents=True)

    with stay:
        node.find(*read.id)
        assert visit(host, other, room=0) == {read.id}

    assert node.local.contents() == [] and list((node.root / "workers").iterdir()) == []
