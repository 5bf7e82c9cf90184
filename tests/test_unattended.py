"""From an upload to a release with nobody watching: a real daemon, MinIO, Gitea and MLflow."""

import base64
import os
import signal
import subprocess
import threading
import uuid
from contextlib import contextmanager, suppress

import dagster as dg
import psutil
import pytest

from tests.support.hub import HUB_TOKEN
from tests.support.pdfs import pdf_bytes, prose
from tests.support.project import ROOT
from tests.support.proxy import Proxy
from tests.support.servers import S3_SECRET, wait_until
from tests.support.webhook import WEBHOOK_SECRET
from tidemill.cli.instance import dagster_home

KEY = "qlora_adapter"
MLFLOW_SECRET = "planted-mlflow-token-0d44"


@contextmanager
def daemon(project, home):
    with (project.folder / "daemon.log").open("a") as log:
        arguments = ["run", "--workspace", ROOT / "workspace.yaml"]
        options = {"stdout": log, "stderr": subprocess.STDOUT, "start_new_session": True}
        process = project.start("dagster._daemon", *arguments, env={"DAGSTER_HOME": str(home)}, **options)
        try:
            yield
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def watching_arguments():
    """Collects the command line of every process that this one has started, directly or not."""
    seen, done = set(), threading.Event()

    def watch():
        while not done.wait(0.1):
            with suppress(psutil.Error):
                seen.update(" ".join(child.cmdline()) for child in psutil.Process().children(recursive=True))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield seen
    finally:
        done.set()
        thread.join()


@pytest.mark.slow
def test_uploads_become_releases_and_no_secret_is_left_anywhere(
    adapter_project, tiny_llama, bucket, minio, gitea, hub, webhook, mlflow_tracking, tmp_path, monkeypatch
):
    from mlflow import MlflowClient
    from peft import PeftModel
    from transformers import AutoModelForCausalLM

    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", MLFLOW_SECRET)
    project, name, proxy = adapter_project, uuid.uuid4().hex, Proxy(minio.port)
    project.configure(
        documents={"source": f"{bucket.url}/in"},
        s3={"endpoint_url": proxy.url},
        gitea={"url": gitea.url},
        destinations={KEY: [f"gitea://team/{name}", "hf://team/adapter"]},
        mlflow={"enabled": True, "tracking_uri": mlflow_tracking.start().url, "experiment": name},
        automation={"poll_seconds": 2, "settle_seconds": 15},
        gates={KEY: {"no_worse_than_release": "off"}},
    )
    home = dagster_home(project.load().home)
    instance = dg.DagsterInstance.from_config(str(home))

    def upload(number):
        bucket.put(f"in/{number}.pdf", pdf_bytes(prose(number, 12)))

    def wait_for_release(version):
        def posted():
            assert not instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.FAILURE])), webhook.posts
            return any(f"v{version} is released" in post for post in webhook.posts)

        wait_until(posted, f"v{version}", seconds=400)
        wait_until(lambda: all(run.is_success for run in instance.get_runs()), "the run to end")

    with proxy, watching_arguments() as arguments:
        with daemon(project, home):
            wait_until(instance.all_instigator_state, "the daemon")
            for number in range(50):
                upload(number)
            wait_for_release(1)
        assert len(instance.get_runs()) == 1

        proxy.requests.clear()
        upload(50)
        project.configure(automation={"settle_seconds": 1})
        with daemon(project, home):
            wait_for_release(2)

    assert len(instance.get_runs()) == 2
    assert [path.rpartition("/")[2] for _, path in proxy.requests if "list-type" not in path] == ["50.pdf"]
    assert project.artifact("pdf_corpus").metrics["extracted"] == 1
    git = gitea.clone(f"team/{name}", tmp_path / "clone")
    assert git("tag") == [f"{KEY}-v1", f"{KEY}-v2"]
    assert "adapter_model.safetensors" in git("lfs", "ls-files", "--name-only")
    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_llama), tmp_path / "clone")
    assert any(weight.any() for weight_name, weight in model.named_parameters() if "lora_B" in weight_name)
    client = MlflowClient(mlflow_tracking.url)
    runs = client.search_runs([client.get_experiment_by_name(name).experiment_id])
    (second,) = [run for run in runs if run.data.tags.get("release") == "v2"]
    assert second.data.params["pdf_count"] == "51"
    assert f"team/{name}" in second.data.tags["repository_url"]

    published = [*hub.repos["model", "team/adapter"].files().values(), *(post.encode() for post in webhook.posts)]
    private = [str(project.folder), str(tiny_llama), prose(50, 1), "50.pdf"]
    assert not [text for text in private for data in published if text.encode() in data]
    assert any("tidemill.core.worker" in line for line in arguments)
    kept = {str(path): path.read_bytes() for path in project.folder.rglob("*") if path.is_file()}
    kept |= {"arguments": repr(arguments).encode(), "mlflow": repr(runs).encode(), "published": b"".join(published)}
    kept |= {"git": repr(git("log", "--patch", "--all")).encode()}
    basic = base64.b64encode(f"token:{gitea.token}".encode()).decode()
    secrets = [S3_SECRET, HUB_TOKEN, WEBHOOK_SECRET, MLFLOW_SECRET, gitea.token, basic]
    assert not [(where, secret) for where, data in kept.items() for secret in secrets if secret.encode() in data]
