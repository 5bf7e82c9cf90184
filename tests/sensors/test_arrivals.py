import os
import time
from functools import partial

import dagster as dg
import pytest

from tests.support.pdfs import pdf_bytes, prose, write_corpus, write_pdf
from tidemill.engine.running.liveness import alive
from tidemill.engine.sources.losses import confirm

NOTHING = "Nothing has changed since the last run."
Status = dg.DagsterRunStatus


@pytest.fixture
def tick(adapter_project, ticker):
    adapter_project.configure(automation={"settle_seconds": 0, "retry_seconds": 0})
    return lambda: ticker("pdf_arrivals")


def record(instance, request, status=Status.SUCCESS):
    """A run that the daemon made for the request."""
    assert isinstance(request, dg.RunRequest), request
    return instance.add_run(dg.DagsterRun("everything", tags=request.tags, status=status))


def execute(project, instance, request):
    assert isinstance(request, dg.RunRequest), request
    return project.materialize(
        ",".join(key.path[0] for key in request.asset_selection), instance=instance, tags=request.tags
    )


@pytest.mark.parametrize("source", ["folder", "s3"])
def test_every_kind_of_change_is_one_run(adapter_project, tick, instance, source, request):
    def put(name, data):
        (path := adapter_project.folder / "pdfs" / name).write_bytes(data)
        os.utime(path, (1e9, 1e9))

    def delete(name):
        (adapter_project.folder / "pdfs" / name).unlink()

    if source == "s3":
        bucket = request.getfixturevalue("bucket")
        adapter_project.configure(documents={"source": bucket.url}, s3={"endpoint_url": bucket.endpoint})
        put, delete = bucket.put, bucket.delete
        assert tick() == "The source holds no document yet."
    changes = [
        lambda: [put(f"{number}.pdf", b"a") for number in range(50)],
        lambda: put("0.pdf", b"b"),
        lambda: delete("1.pdf"),
        lambda: put("brief.pdf", pdf_bytes(prose(1))),
        lambda: delete("brief.pdf"),
    ]
    keys = set()
    for change in changes:
        change()
        launched = tick()
        record(instance, launched)
        keys.add(launched.run_key)
        put("notes.txt", launched.run_key.encode())
        assert tick() == NOTHING

    assert len(keys) == len(changes)
    assert {"search_index", "qlora_adapter_release", "answer_quality"} <= {
        key.path[0] for key in launched.asset_selection
    }


def test_a_word_file_starts_a_run_and_its_lock_file_does_not(adapter_project, tick, instance):
    folder = adapter_project.configure(documents={"formats": ["pdf", "docx"]}).folder / "pdfs"
    record(instance, tick())

    (folder / "~$plan.docx").write_bytes(b"a")
    assert tick() == NOTHING
    (folder / "plan.docx").write_bytes(b"a")
    assert isinstance(tick(), dg.RunRequest)


def test_one_run_is_in_flight_and_what_arrived_meanwhile_follows_it(adapter_project, tick, instance):
    run = record(instance, tick(), Status.STARTING)
    write_corpus(adapter_project.folder / "pdfs", documents=1, first=9)

    assert tick() == f"Run {run.run_id[:8]} is in flight. What has changed since follows it."

    instance.report_run_canceled(run)
    assert isinstance(tick(), dg.RunRequest)


def test_a_request_that_the_daemon_lost_is_made_again_under_the_same_key(tick):
    assert tick().run_key == tick().run_key


def test_a_dead_run_is_marked_failed_and_retried_and_a_living_one_is_not(adapter_project, tick, instance):
    store = adapter_project.load().store
    run = record(instance, tick(), Status.STARTED)
    long_ago = (time.time() - 60,) * 2
    with alive(store, run.run_id):
        os.utime(store.refs.run_folder(run.run_id) / "alive", long_ago)
        assert "in flight" in tick()
    os.utime(store.refs.run_folder(run.run_id) / "alive", long_ago)

    assert isinstance(tick(), dg.RunRequest)
    assert instance.get_run_by_id(run.run_id).status == Status.FAILURE


def test_an_outage_is_retried_and_a_refusal_is_not_until_it_is_confirmed(mill, ticker, instance, hub):
    project, tick = mill.project, partial(ticker, "pdf_arrivals")
    project.configure(automation={"settle_seconds": 0, "retry_seconds": 0}, destinations={mill.KEY: ["hf://team/bpe"]})
    hub.fault = lambda method, path: 503
    assert not execute(project, instance, tick()).success

    hub.fault = lambda *_: None
    assert execute(project, instance, tick()).success
    assert tick() == NOTHING

    for name in ("alpha", "beta"):
        (mill.pdfs / f"{name}.pdf").unlink()
    assert not execute(project, instance, tick()).success
    assert "trying again would not mend" in tick()
    assert tick() == NOTHING
    confirm(project.load())
    assert isinstance(tick(), dg.RunRequest)


def test_a_file_that_only_the_run_saw_is_built_out_again(adapter_project, tick, instance):
    request = tick()
    brief = write_pdf(adapter_project.folder / "pdfs/brief.pdf", prose("brief"))
    adapter_project.materialize("pdf_corpus", instance=instance, tags=request.tags)

    brief.unlink()

    assert isinstance(tick(), dg.RunRequest)


def test_a_failed_listing_launches_nothing_and_says_why(adapter_project, tick, instance):
    record(instance, tick())
    (adapter_project.folder / "pdfs").rename(adapter_project.folder / "unmounted")

    assert "cannot be listed" in tick()


def test_a_product_on_the_schedule_only_is_left_alone(adapter_project, tick):
    adapter_project.configure(automation={"schedule_only": ["adapter"]}, answering={"enabled": False})

    assert tick() == "Every product is built on the schedule only."


@pytest.mark.parametrize("pace", [{"schedule_only": ["adapter"]}, {"min_interval_hours": {"adapter": 24}}])
def test_a_deletion_refreshes_the_index_while_the_products_wait(adapter_project, tick, instance, pace):
    adapter_project.configure(automation=pace)
    record(instance, tick())

    (adapter_project.folder / "pdfs/doc-0.pdf").unlink()

    assert [key.path[0] for key in tick().asset_selection] == ["pdf_corpus", "search_index"]


def test_what_a_manual_run_has_built_is_not_built_again(mill, ticker, instance):
    mill.project.configure(automation={"settle_seconds": 0})
    execute(mill.project, instance, ticker("pdf_arrivals"))
    mill.add("gamma")
    mill.build(instance=instance, tokenizer={"vocab_size": 340})

    assert [ticker("pdf_arrivals") for _ in range(2)] == [NOTHING] * 2

    mill.add("delta")
    mill.build("pdf_corpus", instance=instance)
    assert isinstance(ticker("pdf_arrivals"), dg.RunRequest)
