"""Real servers on loopback, from `make services`. A missing one skips its tests, except in CI."""

import os
import pwd
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import suppress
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


def wait_until(condition, what, seconds=180, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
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
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, 9)
            self.process.wait()
            self.process = None

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()[-2000:]
        try:
            return self.health is None or requests.get(self.url + self.health, timeout=5).ok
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


GITEA_USER, GITEA_PASSWORD = "builder", "planted-gitea-password-52be0c"
_GITEA_INI = """
RUN_MODE = prod
WORK_PATH = {folder}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
LFS_START_SERVER = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[log]
LEVEL = warn
"""


class Gitea(Server):
    """Has the user `builder`, a token, and the organisation `team`."""

    def __init__(self):
        # Gitea refuses root, and the user that it then runs as may not reach pytest's folders or this checkout.
        self.folder = Path(tempfile.mkdtemp(prefix="tidemill-gitea-"))
        binary, ini, port = shutil.copy(program("gitea"), self.folder), self.folder / "app.ini", free_port()
        ini.write_text(_GITEA_INI.format(folder=self.folder, port=port))
        options = {"env": {"PATH": os.defpath + ":/usr/local/bin", "HOME": str(self.folder)}, "cwd": self.folder}
        if os.geteuid() == 0:
            options |= {"user": "nobody", "group": pwd.getpwnam("nobody").pw_gid, "extra_groups": []}
            for path in (self.folder, ini):
                shutil.chown(path, "nobody")
        gitea = [binary, "--config", ini, "--work-path", self.folder]
        user = ["--username", GITEA_USER, "--password", GITEA_PASSWORD, "--email", "builder@example.test"]
        for command in (["migrate"], ["admin", "user", "create", *user, "--must-change-password=false"]):
            subprocess.run([*gitea, *command], check=True, capture_output=True, **options)
        super().__init__([*gitea, "web"], port, "/api/healthz", self.folder / "server.log", **options)
        self.start()
        self.auth = GITEA_USER, GITEA_PASSWORD
        self.token = self.api("POST", f"/users/{GITEA_USER}/tokens", name="tests", scopes=["all"])["sha1"]
        self.api("POST", "/orgs", username="team")

    def api(self, method, path, **body):
        response = requests.request(method, f"{self.url}/api/v1{path}", auth=self.auth, json=body or None, timeout=60)
        response.raise_for_status()
        return response.json() if response.content else None

    def clone(self, repository, folder, *options):
        """As a consumer would, with git and git-lfs. Returns a function that runs git there."""
        program("git-lfs")
        home = Path(tempfile.mkdtemp(dir=self.folder))
        env = os.environ | {"HOME": str(home), "GIT_CONFIG_NOSYSTEM": "1", "GIT_TERMINAL_PROMPT": "0"}
        (home / ".netrc").write_text(f"machine 127.0.0.1 login {GITEA_USER} password {self.token}\n")
        (home / ".gitconfig").write_text("[user]\nname = tests\nemail = tests@example.test\n")

        def git(*arguments, cwd=folder):
            done = subprocess.run(["git", *map(str, arguments)], cwd=cwd, env=env, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            return done.stdout.splitlines()

        git("lfs", "install", "--skip-repo", cwd=home)
        git("clone", *options, f"{self.url}/{repository}.git", folder, cwd=home)
        return git

    def remove(self):
        self.kill()
        shutil.rmtree(self.folder, ignore_errors=True)


@pytest.fixture(scope="session")
def gitea_server():
    server = Gitea()
    yield server
    server.remove()


@pytest.fixture
def gitea(gitea_server, monkeypatch):
    """The server, running, with its token in the environment."""
    monkeypatch.setenv("GITEA_TOKEN", gitea_server.token)
    return gitea_server.start()


def mlflow_server(folder):
    port = free_port()
    folder.mkdir(parents=True, exist_ok=True)
    command = [sys.executable, "-m", "mlflow", "server", "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    command += ["--backend-store-uri", f"sqlite:///{folder}/mlflow.db", "--no-serve-artifacts"]
    env = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    return Server(command, port, "/health", folder / "log", env=env, cwd=folder)


@pytest.fixture(scope="session")
def mlflow_tracking(tmp_path_factory):
    server = mlflow_server(tmp_path_factory.mktemp("mlflow")).start()
    yield server
    server.kill()
