"""Two real Ray nodes and MinIO. The nodes cannot see the project's folder, the model's, or each other's."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dagster as dg
import pytest

from tests.support.project import Project, failure
from tests.support.ray import RAY_AUTH, RayCluster, loopback_only
from tests.support.servers import S3_SECRET, free_port, minio_server, wait_until
from tests.support.workers import all_gone, processes_with, run_worker, start_run
from tidemill.core.errors import Outage
from tidemill.core.store.leftovers import find_leftovers

pytestmark = pytest.mark.slow
CHAIN = "*qlora_adapter_release"


@pytest.fixture(scope="module")
def minio(tmp_path_factory):
    with loopback_only():
        server = minio_server(tmp_path_factory.mktemp("minio"))
        try:
            yield server.start()
        finally:
            server.kill()


@pytest.fixture(scope="module")
def cluster(minio, tmp_path_factory):
    cluster = RayCluster(hidden=tmp_path_factory.getbasetemp(), log=tmp_path_factory.mktemp("ray") / "log")
    try:
        cluster.start("one")
        cluster.start("two", gpus=1)
        yield cluster
    finally:
        cluster.stop()


@pytest.fixture
def place(cluster, bucket, monkeypatch):
    for name, value in RAY_AUTH.items():
        monkeypatch.setenv(name, value)

    def place(project, **execution):
        return project.configure(
            s3={"endpoint_url": bucket.endpoint},
            store={"url": f"{bucket.url}/store"},
            execution={"documents": "ray", "adapter": "ray", "ray": {"address": cluster.url}} | execution,
        )

    return place


def snapshots(bucket):
    time.sleep(0.4)  # it is polled, and the workers need the processor
    return [key for key in bucket.keys() if key.endswith("index.json")]  # noqa: SIM118


def test_the_adapter_chain_survives_a_killed_worker_and_matches_a_local_run(adapter_project, place, cluster, bucket):
    local = adapter_project.configure(adapter={"max_steps": 240, "save_steps": 24, "eval_steps": 120})
    assert local.materialize(CHAIN).success
    for pdf in (local.folder / "pdfs").iterdir():
        bucket.put(f"pdfs/{pdf.name}", pdf.read_bytes())
    project = place(Project(local.folder.parent / "on-ray").configure(**local.settings))
    project.configure(documents={"source": f"{bucket.url}/pdfs"})

    def kill_in_mid_training():
        def saved():
            keys = [key for key in snapshots(bucket) if "/qlora_adapter-" in key]
            return keys and b"trainer_state.json" in bucket.get(keys[0])

        wait_until(lambda: ended or saved(), "a checkpoint on S3", seconds=850)
        for process in processes_with("tidemill.core.worker.remote"):
            process.kill()

    ended = []
    with ThreadPoolExecutor(1) as pool, dg.DagsterInstance.ephemeral() as instance:
        killer = pool.submit(kill_in_mid_training)
        ended.append(result := project.materialize(CHAIN, workers=True, instance=instance))
        killer.result()
        log = "\n".join(entry.user_message for entry in instance.all_logs(result.run_id))

    assert result.success, failure(result)
    for expected in ("4 tasks ran on 2 nodes", "Training: ", "Starting another (1 of 2)"):
        assert expected in log
    assert 24 <= project.artifact("qlora_adapter").metrics["resumed_from_step"] < 240
    theirs, ours = (each.artifact("qlora_adapter_evaluation").metrics["validation_loss"] for each in (project, local))
    assert theirs == pytest.approx(ours, rel=0.01)
    assert project.releases("qlora_adapter") == [1]
    assert {each.kind for each in find_leftovers(project.load().store)} <= {"shipped", "worker"}
    assert S3_SECRET not in json.dumps(cluster.jobs())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_cancelled_or_killed_run(project, place, cluster, stop):
    run = start_run(place(project, silence_seconds=8 if stop == signal.SIGKILL else 600), "hang")
    family = wait_until(lambda: processes_with("hanging"), "the build")
    family += processes_with("tidemill.core.worker") + processes_with("tidemill.core.worker.remote")

    run.send_signal(stop)

    run.wait()
    assert len(family) == 3
    wait_until(lambda: all_gone(family), "the processes to end", seconds=60)
    wait_until(lambda: all(job["end_time"] for job in cluster.jobs()), "the job to end", seconds=60)


def test_a_job_that_no_node_can_take_is_an_error(project, place, cluster):
    ended = run_worker(place(project, adapter={"on": "ray", "gpus": 2}, queue_minutes=0.03).file, device="gpu")

    assert "did not start within execution.queue_minutes" in str(ended.error)


def test_a_node_without_tidemill_and_a_cluster_that_is_down_are_named(project, place, cluster):
    ended = run_worker(place(project, ray={"address": cluster.url, "python": "absent"}).file)
    assert "could not start a worker" in str(ended.error) and "absent: not found" in str(ended.error)

    ended = run_worker(place(project, ray={"address": f"http://127.0.0.1:{free_port()}"}).file)
    assert isinstance(ended.error, Outage) and "Ray cannot be reached" in str(ended.error)
