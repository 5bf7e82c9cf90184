"""Real servers on loopback, from `make services`. A missing one skips its tests, except in CI."""

import os
import shutil
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest
import requests

from tests.support.project import ROOT

os.environ["PATH"] = f"{os.environ['PATH']}{os.pathsep}{ROOT / '.services' / 'bin'}"

S3_KEY, S3_SECRET = "tidemill-tests", "planted-s3-secret-7f3a91"


def program(name):
    if not (found := shutil.which(name)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; run `make services`")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.1)
    return result


class Server:
    """A process that can be killed and started again on the same port and data."""

    def __init__(self, command, port, health, log: Path, **options):
        self.command, self.health, self.log, self.options = command, health, log, options
        self.port, self.url = port, f"http://127.0.0.1:{port}"
        self.process = None

    def start(self):
        if self.process is None:
            with self.log.open("ab") as log:
                self.process = subprocess.Popen(
                    self.command, stdout=log, stderr=log, start_new_session=True, **self.options
                )
            wait_until(self._answers, self.command[0])
        return self

    def kill(self):
        if self.process:
            os.killpg(self.process.pid, 9)
            self.process.wait()
            self.process = None

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()[-2000:]
        try:
            return requests.get(self.url + self.health, timeout=5).ok
        except requests.RequestException:
            return False


def minio_server(folder):
    port = free_port()
    env = {"MINIO_ROOT_USER": S3_KEY, "MINIO_ROOT_PASSWORD": S3_SECRET, "MINIO_UPDATE": "off", "MINIO_BROWSER": "off"}
    command = [program("minio"), "server", folder / "data", "--address", f"127.0.0.1:{port}", "--quiet"]
    return Server(command, port, "/minio/health/cluster", folder / "log", env=env | {"HOME": str(folder)})


@pytest.fixture(scope="session")
def minio(tmp_path_factory):
    server = minio_server(tmp_path_factory.mktemp("minio")).start()
    yield server
    server.kill()


class Bucket:
    def __init__(self, endpoint):
        import boto3

        self.name, self.endpoint = f"b{uuid.uuid4().hex[:12]}", endpoint
        self.url = f"s3://{self.name}"
        self.client = boto3.Session().client("s3", endpoint_url=endpoint)
        self.client.create_bucket(Bucket=self.name)

    def put(self, key, data):
        self.client.put_object(Bucket=self.name, Key=key, Body=data)

    def get(self, key):
        return self.client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)

    def keys(self):
        return [item["Key"] for item in self.client.list_objects_v2(Bucket=self.name).get("Contents", [])]


@pytest.fixture
def bucket(minio, monkeypatch):
    """An empty bucket, with its credentials in the environment."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", S3_KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", S3_SECRET)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    return Bucket(minio.start().url)
