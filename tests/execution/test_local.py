import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from resources.workers import local
from tests.support.servers import wait_until
from tests.support.workers import Behaviour, all_gone, processes_with, run_worker, start_run
from tidemill.core.errors import Outage, TidemillError, UsageError
from tidemill.core.execution import leases
from tidemill.core.execution.settings import LocalSettings, Placement


@pytest.fixture
def lease(drivers, tmp_path, monkeypatch):
    monkeypatch.setattr(leases, "_SECONDS_BETWEEN_TRIES", 0.02)

    def lease(device="auto", devices=(), **placement):
        settings = LocalSettings(devices=devices, lease_folder=tmp_path / "leases")
        return leases.leased("adapter", Placement(**placement), Behaviour(device=device), settings, lease.said.append)

    lease.said = []
    return lease


def indices(lease):
    with lease as held:
        return [gpu.index for gpu in held.gpus]


def queued(lease, **wishes):
    """The future of a lease that has had to wait."""
    before = len(lease.said)
    future = ThreadPoolExecutor(1).submit(indices, lease(**wishes))
    wait_until(lambda: len(lease.said) > before or future.done(), "the queue")
    assert not future.done()
    return future


def test_two_builds_never_share_a_gpu_and_a_third_waits(drivers, lease):
    drivers.nvidia((24, 20), (24, 24))

    with lease() as first:
        with lease() as second:
            third = queued(lease)
            assert indices(lease(device="cpu")) == []
        assert [first.gpus[0].index, second.gpus[0].index, *third.result(30)] == [1, 0, 0]


def test_a_build_that_needs_all_gpus_is_not_passed_by_smaller_ones(drivers, lease):
    drivers.nvidia((24, 24), (24, 24))

    with ExitStack() as first:
        first.enter_context(lease())
        large, other_large = queued(lease, gpus=2), queued(lease, gpus=2)
        small = queued(lease)

    assert large.result(30) == other_large.result(30) == [0, 1] and len(small.result(30)) == 1


def test_a_listed_gpu_that_also_serves_is_taken_once_it_has_the_memory_free(drivers, lease):
    drivers.nvidia((48, 48), (48, 10))

    waiting = queued(lease, devices=[1], gpu_memory_gb=30)
    drivers.nvidia((48, 48), (48, 31))

    assert waiting.result(30) == [1]
    assert "30 GB must be free" in lease.said[0] and "10.0 of 48.0 GB free" in lease.said[0]


@pytest.mark.parametrize(
    ("wishes", "message"),
    [
        ({"gpus": 2}, "needs 2 GPUs, but tidemill finds only 0"),
        ({"vendor": "amd"}, "needs 1 AMD GPU"),
        ({"gpu_memory_gb": 40}, "needs 1 GPU with 40 GB"),
        ({"device": "gpu", "devices": [3]}, r"among execution.local.devices \[3\]"),
    ],
)
def test_asking_for_what_the_machine_lacks_is_an_error_not_a_wait(drivers, lease, wishes, message):
    drivers.nvidia((24, 24))

    with pytest.raises(TidemillError, match=message):
        indices(lease(**wishes))


def test_a_build_that_has_no_use_for_its_device_takes_no_gpu():
    class Idle(Behaviour):
        uses_device: bool = False

    assert [Placement(gpus=2).gpus_for(kind(device="gpu")) for kind in (Behaviour, Idle)] == [2, 0]


def test_a_worker_sees_its_own_gpus_or_none(drivers, project, tmp_path):
    drivers.nvidia((24, 24), (24, 24), (24, 24))
    project.configure(execution={"adapter": {"gpus": 2}, "local": {"devices": [0, 2], "lease_folder": tmp_path}})

    with_gpus, without = (run_worker(project.file, device=device).artifact for device in ("auto", "cpu"))

    assert (with_gpus.metrics["visible"], without.metrics["visible"]) == ("0,2", "")
    assert with_gpus.manifest.settings["device"] == "gpu"  # so that a torch without CUDA is an error


def test_a_killed_worker_frees_its_gpu_and_another_resumes(drivers, project, tmp_path):
    drivers.nvidia((24, 24))
    project.configure(execution={"local": {"lease_folder": tmp_path}})

    ended = run_worker(project.file, does="die at first", device="auto")

    assert ended.artifact.metrics == {"resumed": True, "visible": "0"}
    assert "the worker was killed. Starting another (1 of 2)" in ended.log
    assert "Behaving: 1 of 2" in ended.log and "Behaved." in ended.log


def test_retries_end(project):
    ended = run_worker(project.configure(execution={"retries": 1}).file, does="die")

    assert isinstance(ended.error, Outage) and ended.printed.count("printed") == 2


def test_the_time_limit_holds_and_is_not_retried(project):
    ended = run_worker(project.configure(execution={"adapter": {"hours": 2 / 3600}}).file, does="hang")

    assert "stopped at its time limit" in str(ended.error) and not isinstance(ended.error, Outage)
    assert processes_with("tidemill.core.worker") == []


@pytest.mark.parametrize(
    ("does", "kind", "last_resort"),
    [("exhaust a GPU", "GPU memory", "gpu_memory_gb"), ("exhaust memory", "memory", ".on"), ("die", "memory", ".on")],
)
def test_running_out_of_memory_is_reported_with_what_would_help(project, monkeypatch, does, kind, last_resort):
    monkeypatch.setattr(local, "oom_kills", iter(range(9)).__next__)

    ended = run_worker(project.file, does=does)

    assert str(ended.error).startswith(
        f"probe ran out of {kind}. To fit, lower adapter.batch_size (4); or turn on adapter.gradient_checkpointing; or"
    )
    assert last_resort in str(ended.error) and ended.printed.count("printed") == 1


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_a_run_even_in_a_session_of_its_own(project, stop):
    run = start_run(project, "hang")
    family = wait_until(lambda: processes_with("hanging"), "the build") + processes_with("tidemill.core.worker")

    run.send_signal(stop)

    run.wait()
    wait_until(lambda: all_gone(family), "the processes to end", seconds=30)


def test_a_cluster_needs_a_store_on_s3(project):
    ended = run_worker(project.configure(execution={"adapter": "Ray"}).file)

    assert isinstance(ended.error, UsageError) and "Set store.url" in str(ended.error)


@pytest.mark.parametrize(
    "execution",
    [
        {"environment": {"HF_TOKEN": "planted-secret"}},
        {"environment": {"HTTPS_PROXY": "http://me:planted-secret@proxy"}},
        {"kubernetes": {"pod_spec": {"containers": [{"env": [{"name": "HF_TOKEN", "value": "planted-secret"}]}]}}},
    ],
)
def test_a_secret_is_refused_where_a_cluster_would_show_it(project, execution):
    with pytest.raises(UsageError, match=r"secret|credentials") as error:
        project.configure(execution=execution).load()

    assert "planted" not in str(error.value)
