"""docs/deployment.md's steps for Compose, on the files in deploy/ and on real servers."""

import json
from pathlib import Path

import boto3
import openai
import pytest
import requests
import yaml
from safetensors.torch import load

from tests.support.compose import Stack
from tests.support.image import Image
from tests.support.pdfs import pdf_bytes, prose
from tests.support.project import ROOT
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow
QUIET = {"AWS_EC2_METADATA_DISABLED": "true", "MLFLOW_DISABLE_TELEMETRY": "true", "HF_HUB_OFFLINE": 1}


@pytest.fixture
def stack(tmp_path):
    stack = Stack(tmp_path, Image(tmp_path / "image"))
    try:
        stack.up("postgres")
        wait_until(lambda: stack.is_healthy("postgres"), "PostgreSQL")
        yield stack
    finally:
        stack.down()


def printed(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def gitea_token(stack):
    admin, user = ("gitea", "gitea", "admin", "user"), ("--username", "tidemill")
    printed(stack.exec(*admin, "create", *user, "--email", "tidemill@example.com", "--random-password",
                       "--must-change-password=false"))  # fmt: skip
    return printed(stack.exec(*admin, "generate-access-token", *user, "--scopes=write:repository,write:user", "--raw"))


def statuses_in_the_ui(stack):
    daemon = stack.running["daemon"]
    assert daemon.process.poll() is None, daemon.log.read_text()[-2000:]
    query = {"query": "{ runsOrError { ... on Runs { results { status } } } }"}
    reply = requests.post(f"{stack.running['webserver'].url}/graphql", json=query, timeout=60).json()
    return {run["status"] for run in reply["data"]["runsOrError"]["results"]}


def test_pdfs_put_in_the_bucket_end_as_a_release_in_gitea_and_an_answer(stack, adapter_project):
    stack.up("gitea", "minio")
    token = gitea_token(stack)
    stack.add_to_env_file(
        GITEA_TOKEN=token,
        TIDEMILL_PRODUCTS="adapter",
        TIDEMILL_ADAPTER=json.dumps(adapter_project.settings["adapter"]),
        TIDEMILL_INSTRUCTIONS=json.dumps(adapter_project.settings["instructions"]),
        TIDEMILL_GATES=json.dumps(adapter_project.settings["gates"]),
        TIDEMILL_ANSWERING='{"measured_answers": 0, "judged_answers": 1}',
        TIDEMILL_API_KEY="key-for-the-team",
        TIDEMILL_AUTOMATION='{"poll_seconds": 3, "settle_seconds": 1}',
        OMP_NUM_THREADS=1,
        **QUIET,
    )
    keys = stack.services["minio"]["environment"]
    session = boto3.Session(keys["MINIO_ROOT_USER"], keys["MINIO_ROOT_PASSWORD"])
    s3 = session.client("s3", endpoint_url=stack.running["minio"].url)
    s3.create_bucket(Bucket="pdfs")
    for number in range(4):
        s3.put_object(Bucket="pdfs", Key=f"{number}.pdf", Body=pdf_bytes(prose(f"{number}-0"), prose(f"{number}-1")))

    stack.up("webserver", "mlflow", "daemon")
    ended = wait_until(lambda: statuses_in_the_ui(stack) & {"SUCCESS", "FAILURE"}, "a run", seconds=600, pause=2)

    assert ended == {"SUCCESS"}, stack.running["daemon"].log.read_text()[-4000:]
    weights = f"{stack.running['gitea'].url}/api/v1/repos/tidemill/adapter/media/adapter_model.safetensors"
    reply = requests.get(weights, {"ref": "qlora_adapter-v1"}, headers={"Authorization": f"token {token}"}, timeout=60)
    assert any(weight.any() for name, weight in load(reply.content).items() if "lora_B" in name)
    tracking = f"{stack.running['mlflow'].url}/api/2.0/mlflow"
    found = requests.get(f"{tracking}/experiments/get-by-name", {"experiment_name": "tidemill"}, timeout=60).json()
    search = {"experiment_ids": [found["experiment"]["experiment_id"]], "filter": "tags.release = 'v1'"}
    assert requests.post(f"{tracking}/runs/search", json=search, timeout=60).json()["runs"]
    assert not list(Path(stack.local("/state/dagster")).rglob("*.db"))  # its history is in PostgreSQL

    stack.up("serve")
    client = openai.OpenAI(base_url=f"{stack.running['serve'].url}/v1", api_key="key-for-the-team")
    asked = [{"role": "user", "content": prose("2-1", 3)}]
    reply = client.chat.completions.create(model="tidemill", messages=asked, max_tokens=2)
    assert (reply.sources[0], reply.stack["generator"]) == ({"source": "2.pdf", "page": 2}, "qlora_adapter v1")
    assert requests.get(f"{stack.running['serve'].url}/v1/models", timeout=60).status_code == 401

    # Helm's pods have this image too, and the chart hands them this scheme.
    scheme = yaml.safe_load((ROOT / "deploy/kubernetes/values.yaml").read_text())["postgresql"]["postgresqlScheme"]
    printed(stack.exec("daemon", "python", "-c", f"import sqlalchemy; sqlalchemy.create_engine('{scheme}://')"))
