"""What gc frees, and what it must not."""

import shutil
import threading
import time
from copy import copy

import dagster as dg
import pytest

from tests.support import project as harness
from tests.support.artifacts import KEY as ADAPTER
from tests.support.artifacts import offer, releaser
from tests.support.pdfs import write_corpus
from tidemill.cli import main
from tidemill.core.errors import UsageError
from tidemill.core.files import files_below
from tidemill.core.store.leftovers import find_leftovers
from tidemill.core.store.locks import locked
from tidemill.core.store.snapshots import checkpoint_folder
from tidemill.engine.running import run

KEY = "tokenizer_json"
ALL = ("gc", "--keep-days", 0, "--keep-releases", 1)


def test_gc_frees_what_only_old_runs_needed_and_a_dry_run_says_the_same(mill):
    mill.build()
    mill.build(f"*{KEY}", tokenizer={"vocab_size": 320})
    tried = mill.project.artifact(KEY).manifest.fingerprint
    mill.add("gamma")
    mill.build()
    (mill.home / "salt").write_text("kept")
    assert mill("gc") == (0, "There is nothing to free.\n")
    mill("gc", "--keep-days", 0)
    assert (len(mill.stored()), tried in mill.stored(), len(mill.stored("pdf_corpus"))) == (2, False, 2)
    before = files_below(mill.home)

    _, foreseen = mill(*ALL, "--dry-run")
    assert files_below(mill.home) == before
    assert mill(*ALL) == (0, foreseen.replace("Would free", "Freed"))

    assert [len(mill.stored(key)) for key in ("pdf_corpus", "text_mix", KEY, f"{KEY}_evaluation")] == [1] * 4
    assert (mill.home / "salt").exists() and (mill.home / "releases/project-id").exists()
    assert mill.build() == []
    assert mill("rollback", KEY, 1) == (2, f"{KEY} v1 was removed by `tidemill gc`. Its versions: 2.\n")
    assert mill("gc", "--keep-releases", 0)[0] == 2


def test_cached_text_goes_with_its_document_but_not_after_an_accident(mill):
    mill.build()
    mill.store.cache("revisions").put("a" * 64, "commit", "no document")

    def cached():
        assert mill("gc")[0] == 0
        return [name for name in ("alpha", "beta", "secret") if mill.holding(name, mill.home / "cache")]

    mill.pdfs.rename(mill.pdfs.with_name("away"))
    assert len(cached()) == 3
    mill.add("other")
    assert len(cached()) == 3
    mill.build("pdf_corpus")
    assert len(cached()) == 3

    shutil.rmtree(mill.pdfs)
    mill.pdfs.with_name("away").rename(mill.pdfs)
    mill.build("pdf_corpus")
    (mill.pdfs / "secret.pdf").unlink()
    (mill.pdfs / "beta.pdf").rename(mill.pdfs / "renamed.pdf")
    assert cached() == ["alpha", "beta"]
    assert mill.store.cache("revisions").get("a" * 64, "commit")


@pytest.mark.parametrize("which", ["mill", "mill_on_s3"])
def test_cached_text_of_earlier_settings_goes_once_it_has_been_superseded_for_long_enough(which, request):
    mill = request.getfixturevalue(which)
    mill.build("pdf_corpus")
    time.sleep(1.1)  # S3 counts in seconds
    mill.project.configure(documents={"mask": True})
    mill.build("pdf_corpus")
    cache = mill.store.cache("extraction")
    both = sum(cache.documents().values())

    assert "superseded" not in mill("gc")[1]
    assert "extraction: 3 superseded results" in mill(*ALL)[1]

    assert len(mill.holding("alpha", mill.home / "cache")) == 1
    assert sum(cache.documents().values()) == pytest.approx(both / 2, rel=0.1)
    mill.add("gamma")
    mill.build("pdf_corpus")
    assert mill.project.artifact("pdf_corpus").metrics["extracted"] == 1


def test_the_best_and_the_current_release_stay_and_no_number_is_reused(mill):
    for data in (b"1", b"2", b"3", b"4"):
        offer(mill.project, {"weights": data})
    releaser(mill.project).roll_back()
    release_dir = mill.project.load().release_dir(ADAPTER)
    with release_dir.open() as ledger:
        ledger.release(3).metrics["best_release"] = 1
        release_dir.save(ledger)

    mill(*ALL)

    assert (release_dir.versions(), len(mill.stored(ADAPTER))) == ({1, 3, 4}, 3)
    releaser(mill.project).approve()
    assert offer(mill.project, {"weights": b"2"}).current.version == 5


def test_leftovers_go_unless_their_lock_is_held(mill):
    mill.build()
    store, (busy, idle) = mill.store, ("a" * 24, "b" * 24)
    for fingerprint in (busy, idle):
        checkpoint_folder(store, KEY, fingerprint).mkdir(parents=True)
        (mill.home / f"drafts/{KEY}-{fingerprint}").mkdir()
        store.local.lock_file(KEY, fingerprint).touch()

    with locked(store.local.lock_file(KEY, busy)):
        mill("gc")
        assert {(each.kind, each.fingerprint) for each in find_leftovers(store) if each.fingerprint == idle} == {
            ("checkpoint", idle)  # a recent one may be resumed
        }
        mill(*ALL)

    assert [each.fingerprint for each in find_leftovers(store)] == [busy, busy]
    assert (store.local.lock_file(KEY, busy).exists(), store.local.lock_file(KEY, idle).exists()) == (True, False)


def test_a_run_keeps_what_it_uses_while_a_later_one_replaces_it_all_and_gc_runs(mill, monkeypatch):
    later, perform = copy(mill.project), harness.perform

    def overtake(request, **options):
        if request.key == KEY:
            monkeypatch.setattr(harness, "perform", collect_around)
            mill.add("gamma")
            assert later.materialize().success
        return collect_around(request, **options)

    def collect_around(request, **options):
        assert mill(*ALL)[0] == 0
        artifact = perform(request, **options)
        assert mill(*ALL)[0] == 0
        return artifact

    monkeypatch.setattr(harness, "perform", overtake)
    mill.build()

    assert len(mill.stored()) == 2


def test_gc_waits_between_a_runs_finding_an_artifact_and_noting_it(mill, monkeypatch):
    mill.build(f"*{KEY}", tokenizer={"vocab_size": 320})
    mill.build()
    reusable, collector = run.find_reusable, threading.Thread(target=mill, args=ALL)

    def dawdle(project, build, *more):
        known = reusable(project, build, *more)
        if build.key == KEY and not collector.ident:
            collector.start()
            collector.join(2)
        return known

    monkeypatch.setattr(run, "find_reusable", dawdle)
    built = mill.build(f"*{KEY}", tokenizer={"vocab_size": 320})
    collector.join()

    assert KEY not in built


@pytest.mark.slow
def test_a_comparison_keeps_its_earlier_release_and_works_after_gc(adapter_project, monkeypatch):
    monkeypatch.chdir(adapter_project.folder)
    perform = harness.perform
    monkeypatch.setattr(
        harness, "perform", lambda request, **more: main(list(map(str, ALL))) or perform(request, **more)
    )
    assert adapter_project.materialize().success
    write_corpus(adapter_project.folder / "pdfs", documents=1, first=9)

    result = adapter_project.materialize()

    assert result.success, harness.failure(result)
    assert harness.checks(result)["no_worse_than_release"] == "passed"


def test_only_the_home_that_owns_a_store_on_s3_deletes_there(mill_on_s3, bucket, monkeypatch, tmp_path):
    mill = mill_on_s3
    mill.build()
    mill.add("gamma")
    mill.build()
    before = bucket.keys()
    with monkeypatch.context() as patch:
        patch.setenv("TIDEMILL_HOME", str(tmp_path / "laptop"))
        status, said = mill(*ALL)
    assert (status, "collected from another home" in said, bucket.keys()) == (0, True, before)

    mill("gc", "--keep-days", 0)
    assert (bucket.keys(), len(mill.store.local.contents())) == (before, 4)  # v1's are only on S3 now
    mill(*ALL)

    assert len(mill.store.contents()) == 4
    assert len({tuple(key.split("/")[2:4]) for key in bucket.keys() if "/files/" in key}) == 4  # noqa: SIM118
    assert mill.build() == []


def test_the_schedule_launches_a_job_that_collects(mill):
    assert "gc" not in {job.name for job in mill.project.definitions().jobs}
    for data in (b"1", b"2"):
        offer(mill.project, {"weights": data})
    mill.project.configure(gc={"schedule": "0 5 * * 0", "keep_days": 0, "keep_releases": 1})
    definitions = mill.project.definitions()

    dg.Definitions.validate_loadable(definitions)
    assert definitions.resolve_schedule_def("gc_schedule").cron_schedule == "0 5 * * 0"
    assert definitions.resolve_job_def("gc").execute_in_process().success
    assert len(mill.stored(ADAPTER)) == 1
    with pytest.raises(UsageError, match=r"gc\.schedule: 'weekly' is no cron line"):
        mill.project.configure(gc={"schedule": "weekly"}).definitions()
