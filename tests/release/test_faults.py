"""Servers that refuse, fail, garble or die while a release is on its way."""

import random
import ssl
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.artifacts import KEY, offer
from tests.support.project import Project
from tests.support.proxy import Proxy
from tests.support.servers import GITEA_PASSWORD, GITEA_USER, program
from tidemill.core.errors import Outage, TidemillError
from tidemill.core.release.bundle import RECORD
from tidemill.core.release.destinations import gitea_api

FILES = {"model.safetensors": random.Random(1).randbytes(3_000_000), "config.json": b"{}"}


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr(gitea_api, "_PAUSES", (0.01, 0.01))


@pytest.fixture
def repository():
    return f"team/{uuid.uuid4().hex}"


def assert_whole_in_gitea(gitea, repository, folder, *options, files=FILES):
    git = gitea.clone(repository, folder, *options)
    assert (folder / "model.safetensors").read_bytes() == files["model.safetensors"]
    assert len(git("log", "--oneline")) == len(git("tag")) == 1
    return git


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "where", "fault", "kind", "cause"),
    [
        ("GET", "/api/v1/repos", 401, TidemillError, "answered 401"),
        ("PUT", "/lfs/objects", 429, Outage, "answered 429"),
        ("POST", "git-receive-pack", 500, Outage, "answered 500"),
        ("GET", "info/refs", 401, TidemillError, "answered 401"),
        ("GET", "/lfs/objects", "garble", TidemillError, "other bytes"),
        ("PUT", "/lfs/objects", "kill", Outage, "cannot be reached"),
    ],
)
def test_a_gitea_fault_is_named_shows_no_half_release_and_the_next_run_completes(
    project, gitea, repository, tmp_path, method, where, fault, kind, cause
):
    files = {"model.safetensors": random.Random(repository).randbytes(3_000_000)}  # which the server lacks
    with Proxy(gitea.port) as proxy:
        project.configure(gitea={"url": proxy.url}, destinations={KEY: [f"gitea://{repository}"]})
        answer = gitea.kill if fault == "kill" else fault
        proxy.fault = lambda verb, path: answer if verb == method and where in path else None

        with pytest.raises(TidemillError, match=f"Gitea.*{cause}") as error:
            offer(project, files)

        assert type(error.value) is kind
        assert project.ledger(KEY).current is None
        gitea.start()
        if "/api" not in where:
            assert gitea.clone(repository, tmp_path / "early")("for-each-ref") == []
        proxy.fault = lambda *_: None
        assert offer(project, files).current.version == 1
    assert_whole_in_gitea(gitea, repository, tmp_path / "clone", files=files)
    assert gitea.api("GET", f"/repos/{repository}")["private"]


@pytest.mark.slow
def test_gitea_takes_a_password_a_users_repository_a_branch_and_a_message(project, gitea, monkeypatch, tmp_path):
    monkeypatch.delenv("GITEA_TOKEN")
    monkeypatch.setenv("GITEA_USERNAME", GITEA_USER)
    monkeypatch.setenv("GITEA_PASSWORD", GITEA_PASSWORD)
    repository = f"{GITEA_USER}/{uuid.uuid4().hex}"
    target = {"url": f"gitea://{repository}", "branch": "models/next", "message": "--$(x) {other} {version}"}

    offer(project.configure(gitea={"url": gitea.url}, destinations={KEY: [target]}), FILES)

    git = assert_whole_in_gitea(gitea, repository, tmp_path / "clone", "--branch", "models/next")
    assert git("log", "--format=%s") == ["--$(x) {other} 1"]


@pytest.mark.slow
def test_a_public_gitea_repository_is_refused_unless_the_settings_allow_it(project, gitea, repository):
    gitea.api("POST", "/orgs/team/repos", name=repository.split("/")[1], private=False)
    project.configure(gitea={"url": gitea.url}, destinations={KEY: [f"gitea://{repository}"]})
    with pytest.raises(TidemillError, match="is public"):
        offer(project, FILES)

    project.configure(destinations={KEY: [{"url": f"gitea://{repository}", "private": False}]})

    assert offer(project, FILES).outcome == "released"


@pytest.mark.slow
def test_releases_into_one_gitea_repository_at_once_all_arrive(gitea, repository, tmp_path):
    gitea.api("POST", "/orgs/team/repos", name=repository.split("/")[1], private=True, auto_init=True)
    projects = [
        Project(tmp_path / name).configure(
            gitea={"url": gitea.url}, destinations={KEY: [f"gitea://{repository}/{name}"]}
        )
        for name in "abc"
    ]

    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda each: offer(each, FILES), projects))

    git = gitea.clone(repository, tmp_path / "clone")
    assert git("tag") == [f"{name}-{KEY}-v1" for name in "abc"]
    assert all(
        (tmp_path / "clone" / name / "model.safetensors").read_bytes() == FILES["model.safetensors"] for name in "abc"
    )


@pytest.mark.slow
def test_gitea_behind_a_private_ca_is_trusted_only_with_its_bundle(project, gitea, repository, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "ca.pem"
    subject = ["-subj", "/CN=tests", "-addext", "subjectAltName=IP:127.0.0.1"]
    command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", key, "-out", certificate]
    subprocess.run([*command, *subject], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with Proxy(gitea.port, tls) as proxy:
        project.configure(gitea={"url": proxy.url}, destinations={KEY: [f"gitea://{repository}"]})
        with pytest.raises(TidemillError, match=r"not trusted\. Set gitea\.ca_bundle"):
            offer(project, FILES)

        offer(project.configure(gitea={"ca_bundle": certificate}), FILES)

    assert_whole_in_gitea(gitea, repository, tmp_path / "clone")


@pytest.mark.parametrize(
    ("fault", "kind", "cause"),
    [
        (401, TidemillError, "S3 answered 401"),
        (429, Outage, "S3 answered 429"),
        (500, Outage, "S3 answered 500"),
        pytest.param("kill", Outage, "S3 cannot be reached", marks=pytest.mark.slow),
    ],
)
def test_an_s3_fault_is_named_shows_no_half_release_and_the_next_run_completes(
    project, bucket, minio, fault, kind, cause
):
    with Proxy(minio.port) as proxy:
        project.configure(s3={"endpoint_url": proxy.url, "attempts": 1}, destinations={KEY: [bucket.url]})
        answer = minio.kill if fault == "kill" else fault
        proxy.fault = lambda method, path: answer if method == "PUT" and "safetensors" in path else None

        with pytest.raises(TidemillError, match=cause) as error:
            offer(project, FILES)

        assert type(error.value) is kind
        minio.start()
        assert not any(key.endswith(RECORD) for key in bucket.keys())  # noqa: SIM118
        proxy.fault = lambda *_: None
        assert offer(project, FILES).current.version == 1
    assert bucket.get("v1/model.safetensors") == FILES["model.safetensors"]


def test_the_hub_gets_a_private_repository_and_refuses_a_public_one(project, hub):
    hub.create("team/open", private=False)
    project.configure(destinations={KEY: [{"url": "hf://team/new", "branch": "next"}, "hf://team/open"]})

    with pytest.raises(TidemillError, match="hf://team/open is public"):
        offer(project, FILES)

    assert hub.repos["model", "team/new"].private
    assert hub.repos["model", "team/new"].files("next")["config.json"] == b"{}"
    assert "config.json" not in hub.repos["model", "team/open"].files()


@pytest.mark.parametrize(
    ("where", "fault", "cause"),
    [("/lfs/", 401, "answered 401"), ("/tag/", 500, "answered 500"), ("model.safetensors", "garble", "other bytes")],
)
def test_a_hub_fault_is_named_and_the_next_run_completes_with_one_commit(project, hub, where, fault, cause):
    project.configure(destinations={KEY: ["hf://team/model"]})
    hub.fault = lambda method, path: fault if where in path else None
    with pytest.raises(TidemillError, match=f"Hugging Face Hub.*{cause}"):
        offer(project, FILES)
    assert project.ledger(KEY).current is None

    hub.fault = lambda *_: None
    offer(project, FILES)

    repo = hub.repos["model", "team/model"]
    assert repo.messages == ["initial commit", f"Release {KEY} v1"]
    assert repo.files(f"{KEY}-v1")["model.safetensors"] == FILES["model.safetensors"]


@pytest.mark.parametrize("xet", ["absent", "dropped"])
def test_a_release_reaches_the_hub_and_the_destinations_after_it_though_xet_fails(project, hub, xet, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_XET", False)
    hub.xet = xet

    offer(project.configure(destinations={KEY: ["hf://team/model", "later"]}), FILES)

    assert any(("/xet/" if xet == "dropped" else "/xet-write-token/") in path for _, path, _ in hub.requests)
    assert hub.repos["model", "team/model"].files()["model.safetensors"] == FILES["model.safetensors"]
    assert (project.folder / "later/v1/model.safetensors").exists()


def test_a_commit_that_somebody_makes_on_the_hub_meanwhile_is_kept(project, hub):
    repo = hub.create("team/model")

    def commit_first(method, path):
        if "/commit/" in path and "README.md" not in repo.files():
            repo.commit({"README.md": b"Theirs."})

    hub.fault = commit_first
    offer(project.configure(destinations={KEY: ["hf://team/model"]}), FILES)

    assert repo.files()["README.md"] == b"Theirs."
    assert repo.files()["config.json"] == b"{}"
