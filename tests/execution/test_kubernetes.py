"""A real API server judges each pod under the shipped role. No kubelet runs it: its command is started as a process."""

import json
import signal

import pytest

from tests.support.project import ROOT, failure
from tests.support.servers import S3_KEY, S3_SECRET, wait_until
from tests.support.workers import all_gone, processes_with, run_worker, start_run
from tidemill.core.errors import Outage, UsageError
from tidemill.core.worker import channel

pytestmark = pytest.mark.slow
TOKEN = "planted-hub-token-c27e19"


@pytest.fixture
def place(project, namespace, bucket):
    secrets = {"AWS_ACCESS_KEY_ID": S3_KEY, "AWS_SECRET_ACCESS_KEY": S3_SECRET, "HF_TOKEN": TOKEN}
    namespace.create({"kind": "Secret", "metadata": {"name": "workers"}, "stringData": secrets})

    def place(kubernetes=None, **execution):
        cluster = {"image": "worker:cuda", "amd_image": "worker:rocm", "secrets": ["workers"]} | (kubernetes or {})
        placed = {"adapter": "kubernetes", "environment": {"AWS_EC2_METADATA_DISABLED": "true"}}
        return project.configure(
            s3={"endpoint_url": bucket.endpoint},
            store={"url": f"{bucket.url}/store"},
            execution=placed | {"kubernetes": cluster} | execution,
        )

    return place


@pytest.mark.parametrize(("vendor", "image"), [("nvidia", "worker:cuda"), ("amd", "worker:rocm")])
def test_each_vendors_pod_is_accepted_and_its_command_completes_a_build(place, namespace, tmp_path, vendor, image):
    wishes = {"gpus": 2, "vendor": vendor, "memory_gb": 1.5, "cpus": 4, "node_selector": {"Pool": "large"}}
    cluster = {
        "cache_claim": "tidemill-cache",
        "tolerations": [{"key": "spot", "operator": "Exists"}],
        "pod_spec": {"securityContext": {"supplementalGroups": [44]}, "containers": [{"name": "worker", "tty": True}]},
    }
    (tmp_path / "examples.txt").write_text("shipped")
    project = place(cluster, adapter={"on": "kubernetes", **wishes})

    ended = run_worker(project.file, device="auto", examples=tmp_path / "examples.txt")

    assert ended.artifact, ended.error
    assert (ended.artifact.path / "result").read_text() == "shipped"
    assert "Behaving: 1 of 2" in ended.log and "printed ***" in ended.printed
    (pod,) = namespace.pods
    spec, (container,) = pod["spec"], pod["spec"]["containers"]
    assert (container["image"], container["tty"]) == (image, True)
    assert container["resources"]["limits"] == {f"{vendor}.com/gpu": "2", "memory": "1536Mi"}
    assert container["resources"]["requests"]["cpu"] == "4" and spec["nodeSelector"] == {"Pool": "large"}
    assert [each["key"] for each in spec["tolerations"]][:2] == [f"{vendor}.com/gpu", "spot"]
    assert {"name": "PYTHON_CPU_COUNT", "value": "4"} in container["env"]
    assert spec["securityContext"]["supplementalGroups"] == [44]
    assert spec["volumes"] == [
        {"name": "cache", "persistentVolumeClaim": {"claimName": "tidemill-cache"}},
        {"name": "shared-memory", "emptyDir": {"medium": "Memory", "sizeLimit": "8Gi"}},
    ]
    assert TOKEN not in json.dumps(pod) and S3_SECRET not in json.dumps(pod)
    assert namespace.listed() == []


def test_a_corpus_is_read_in_a_pod_and_a_local_folder_is_refused_before_one_starts(place, namespace, bucket):
    project = place(documents="kubernetes")
    project.configure(products=["adapter"], documents={"source": ROOT / "examples/pdfs", "ocr_languages": []})
    assert "documents.source: " in (refusal := failure(project.materialize("pdf_corpus", workers=True)))
    assert "execution.shared_paths" in refusal and namespace.pods == []

    bucket.put("pdfs/one.pdf", (ROOT / "examples/pdfs/hazards.pdf").read_bytes())
    result = project.materialize("pdf_corpus", workers=True, documents={"source": f"{bucket.url}/pdfs"})

    assert result.success, failure(result)
    assert project.artifact("pdf_corpus").metrics["extracted"] == 1
    assert len(project.load().store.cache("extraction").documents()) == 1


def test_an_evicted_pod_is_followed_by_another_that_resumes(place, namespace, bucket):
    def evict_the_first(pod):
        process = namespace.run(pod)
        if len(namespace.pods) == 1:
            wait_until(lambda: any(key.endswith("index.json") for key in bucket.keys()), "a checkpoint")  # noqa: SIM118
            namespace.server.api("DELETE", f"{namespace.path}/pods/{pod['metadata']['name']}")
        return process

    namespace.start = evict_the_first
    ended = run_worker(place().file, does="hang at first")

    assert ended.artifact.metrics["resumed"] and len(namespace.pods) == 2
    assert "it was deleted. Starting another" in ended.log


def test_cancelling_deletes_the_pod(place, namespace):
    run = start_run(place(), "hang")
    family = wait_until(lambda: processes_with("hanging"), "the build") + processes_with("tidemill.core.worker.remote")

    run.send_signal(signal.SIGINT)

    run.wait()
    assert namespace.listed() == []
    wait_until(lambda: all_gone(family), "the processes to end", seconds=30)


def test_the_time_limit_holds(place, namespace):
    ended = run_worker(place(adapter={"on": "kubernetes", "hours": 1 / 3600}).file, does="hang")

    assert "stopped at its time limit" in str(ended.error) and namespace.listed() == []


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}, "raise execution.adapter.memory_gb"),
        ({"waiting": {"reason": "ImagePullBackOff", "message": "no worker:cuda"}}, "ImagePullBackOff: no worker:cuda"),
    ],
)
def test_what_the_kubelet_says_is_reported_and_not_retried(place, namespace, state, message):
    namespace.start = lambda pod: namespace.set_status(pod, **state)

    ended = run_worker(place().file)

    assert message in str(ended.error) and not isinstance(ended.error, Outage)
    assert len(namespace.pods) == 1 and namespace.listed() == []


def test_a_worker_with_other_code_or_without_credentials_is_named(place, monkeypatch):
    assert "no credentials" in str(run_worker(place({"secrets": []}).file).error)

    monkeypatch.setattr("resources.workers.remote.code_version", lambda: "9.9")
    assert f"has tidemill {channel.code_version()}, and Dagster has 9.9" in str(run_worker(place().file).error)


def test_an_account_without_the_role_and_a_wrong_spec_get_their_remedy(place, namespace):
    error = run_worker(place({"pod_spec": {"priorityClas": "high"}}).file).error
    assert isinstance(error, UsageError) and "priorityClas" in str(error)

    namespace.act_as("default")
    assert "apply deploy/kubernetes/role.yaml" in str(run_worker(place().file).error)
