"""The store on a real MinIO, from two machines that share nothing else."""

import pickle
import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.artifacts import KEY, make_artifact, request_for
from tests.support.project import ROOT, failure
from tests.support.servers import wait_until
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.files import files_below
from tidemill.core.s3 import S3Settings
from tidemill.core.store import S3Prefix, Store
from tidemill.core.store.leftovers import find_leftovers
from tidemill.core.store.remote import RemoteArtifacts
from tidemill.core.store.snapshots import Snapshots, checkpointing
from tidemill.core.worker.perform import perform

FILES = {"a": b"first", "deep/é +%?#.bin": b"second", "empty": b""}


@pytest.fixture
def remote(bucket):
    return S3Prefix(f"{bucket.url}/team/store", S3Settings(endpoint_url=bucket.endpoint, attempts=1))


@pytest.fixture
def here(tmp_path, remote):
    return Store(tmp_path / "here", remote)


@pytest.fixture
def there(tmp_path, remote):
    return Store(tmp_path / "there", remote)


def read(folder):
    return {name: path.read_bytes() for name, path in files_below(folder).items() if name != "manifest.json"}


def test_an_artifact_reaches_another_machine_only_when_its_files_are_asked_for(here, there):
    made = make_artifact(here, FILES)
    name = KEY, made.manifest.fingerprint

    assert (there.contents(), there.manifest(*name), there.mirror.size(*name)) == ([name], made.manifest, 11)
    assert there.local.contents() == []
    assert read(there.find(*name).path) == FILES
    assert there.mirror.evict(*name) and there.local.contents() == []
    assert there.find(*name).manifest == made.manifest


def test_an_upload_cut_short_is_no_artifact_but_a_leftover(here, there, bucket, monkeypatch):
    def cut(*_):
        raise Outage("cut")

    with monkeypatch.context() as patch, pytest.raises(Outage):
        patch.setattr(S3Prefix, "create", cut)
        make_artifact(here, FILES)
    assert there.contents() == here.contents() == []
    made = make_artifact(here, FILES)

    (leftover,) = find_leftovers(there)
    assert (leftover.kind, leftover.key, leftover.bytes) == ("attempt", KEY, 11)
    assert datetime.now(UTC) - leftover.modified < timedelta(hours=1)
    leftover.remove(there)
    assert find_leftovers(there) == [] and len(bucket.keys()) == len(FILES) + 1
    assert read(there.find(KEY, made.manifest.fingerprint).path) == FILES


def test_of_two_attempts_the_first_stands_unmixed(tmp_path, here, there, remote):
    first = make_artifact(here, FILES)
    late = make_artifact(Store(tmp_path / "late"), dict.fromkeys(FILES, b"other"))

    manifest = late.manifest.model_copy(update={"fingerprint": first.manifest.fingerprint})
    assert not RemoteArtifacts(remote).publish(late.path, manifest)

    assert read(there.find(KEY, manifest.fingerprint).path) == FILES
    assert find_leftovers(there) == []


def test_no_machine_serves_what_was_removed_or_built_anew(here, there, bucket):
    made = make_artifact(here, FILES)
    name = KEY, made.manifest.fingerprint
    there.find(*name)

    here.remove(*made.id)
    assert bucket.keys() == []
    again = make_artifact(here, FILES)
    assert there.find(*name).manifest.created == again.manifest.created != made.manifest.created

    here.remove(*name)
    assert there.find(*name) is None and there.local.contents() == []


def test_an_artifact_damaged_on_s3_is_not_served_and_the_next_build_mends_it(here, there, bucket):
    name = KEY, make_artifact(here, FILES).manifest.fingerprint
    bucket.put(next(key for key in bucket.keys() if key.endswith("/a")), b"rotten")  # noqa: SIM118

    assert here.mirror.damaged_on_s3(*name) == ["a"]
    assert there.find(*name) is None
    make_artifact(there, FILES)
    assert here.mirror.damaged_on_s3(*name) == []


def test_what_was_built_before_the_bucket_stays_and_can_be_shared(here, there):
    name = KEY, make_artifact(Store(here.root), FILES).manifest.fingerprint

    assert not here.mirror.evict(*name) and here.find(*name) and not there.find(*name)
    here.mirror.upload_if_local_only(*name)
    assert read(there.find(*name).path) == FILES


def test_a_copy_stands_while_s3_is_down_but_a_miss_is_an_outage(here, minio):
    made = make_artifact(here, FILES)
    minio.kill()

    assert here.find(KEY, made.manifest.fingerprint) == made
    with pytest.raises(Outage, match="cannot be reached"):
        here.find(KEY, "unknown")


def test_cache_entries_are_shared_and_forgotten_by_document(tmp_path, here, remote):
    node = Store(tmp_path / "node", remote, workspace=tmp_path / "node/attempt")
    cache = pickle.loads(pickle.dumps(node.cache("texts")))
    for document in ("ab12", "ab34"):
        cache.put(document, ["key"], {"of": document})

    assert here.cache_names() == ["texts"]
    assert here.cache("texts").get("ab12", ["key"]) == {"of": "ab12"}
    assert here.cache("texts").documents().keys() == {"ab12", "ab34"}
    here.cache("texts").forget(["ab12"])
    assert here.cache("texts").get("ab12", ["key"]) is cache.get("ab12", ["key"]) is None
    assert cache.get("ab34", ["key"]) and not node.root.exists()


def snapshots(remote, folder):
    (folder / "checkpoints").mkdir(parents=True)
    made = Snapshots(remote.below("checkpoints/key-1"), folder / "checkpoints", folder / "staging")
    made.restore()
    return made


def checkpoint(snapshots, step):
    for old in snapshots.folder.iterdir():
        shutil.rmtree(old)
    (snapshots.folder / f"checkpoint-{step}").mkdir()
    for name in ("weights", "state"):
        (snapshots.folder / f"checkpoint-{step}" / name).write_text(str(step))
    return read(snapshots.folder)


def test_a_lingering_attempt_cannot_write_over_its_retrys_checkpoints(tmp_path, remote):
    first = snapshots(remote, tmp_path / "1")
    saved = checkpoint(first, 5)
    first.save()
    retry = snapshots(remote, tmp_path / "2")
    assert read(retry.folder) == saved

    saved = checkpoint(retry, 10)
    retry.save()
    assert len(list(remote.objects())) == 3
    checkpoint(first, 6)
    first.save()

    assert read(snapshots(remote, tmp_path / "3").folder) == saved


@pytest.mark.parametrize("meanwhile", ["rewritten", "deleted"])
def test_a_snapshot_is_whole_whatever_the_build_does_during_its_upload(tmp_path, remote, monkeypatch, meanwhile):
    own, upload = snapshots(remote, tmp_path / "1"), S3Prefix.upload
    earlier = checkpoint(own, 5)
    own.save()
    later = checkpoint(own, 10)

    def disturbed(self, name, path):
        file = own.folder / "checkpoint-10" / path.name
        file.write_text("half") if meanwhile == "rewritten" else file.unlink()
        upload(self, name, path)

    monkeypatch.setattr(S3Prefix, "upload", disturbed)
    own.save()

    assert read(snapshots(remote, tmp_path / "2").folder) == (earlier if meanwhile == "rewritten" else later)


def test_checkpoints_follow_a_running_build_and_go_with_its_success(tmp_path, here, there):
    request = request_for(there, FILES)
    with (
        pytest.raises(KeyboardInterrupt),
        checkpointing(here, KEY, request.fingerprint, tmp_path / "staging") as folder,
    ):
        (folder / "state").write_text("5")
        wait_until(lambda: any(each.name.endswith("index.json") for each in here.bucket.objects()), "a snapshot")
        raise KeyboardInterrupt

    assert [each.kind for each in find_leftovers(here)] == ["checkpoint", "checkpoint"]
    perform(request)
    assert find_leftovers(there) == []


def test_a_wrong_bucket_is_named(project, bucket):
    project.configure(products=["adapter"], store={"url": "s3://absent/store"}, s3={"endpoint_url": bucket.endpoint})
    project.configure(documents={"source": ROOT / "examples/pdfs"})

    assert "NoSuchBucket for s3://absent/store" in failure(project.materialize("pdf_corpus"))


@pytest.mark.parametrize("url", ["/mnt/store", "s3://", "s3://key:secret@bucket", "s3://b/../x", "s3://b//x"])
def test_a_store_url_that_is_none_is_refused(project, url):
    with pytest.raises(TidemillError, match=r"store\.url: must be s3://bucket/prefix"):
        project.configure(store={"url": url}).load()
