import json
import shutil
import uuid

import pytest

from tests.support.artifacts import KEY, offer
from tests.support.hub import Refusal, _Handler
from tests.support.servers import GITEA_USER
from tidemill.core.release.bundle import RECORD

FOREIGN = json.dumps({"project": "another", "key": KEY, "version": 1, "digest": "", "files": {}}).encode()


@pytest.fixture
def probe(found):
    return lambda target, **settings: found("destination", destinations={KEY: [target]}, **settings)


@pytest.fixture
def name():
    return f"r{uuid.uuid4().hex[:8]}"


def test_a_folder_may_hold_this_projects_releases_but_not_anothers(probe, healthy):
    probe("out")
    offer(healthy, {"a": b"1"})
    assert probe("out").endswith("out: can be written")
    (healthy.folder / "out" / RECORD).write_bytes(FOREIGN)
    assert "belongs to another tidemill project" in probe("out")


def test_the_right_to_write_to_a_bucket_is_shown_without_an_object(probe, bucket):
    bucket.client.put_bucket_versioning(Bucket=bucket.name, VersioningConfiguration={"Status": "Enabled"})
    assert probe(f"{bucket.url}/a", s3={"endpoint_url": bucket.endpoint}) == f"ok: {bucket.url}/a: can be written"
    assert not {"Versions", "DeleteMarkers"} & bucket.client.list_object_versions(Bucket=bucket.name).keys()
    assert "NoSuchBucket" in probe("s3://absent/a")


def test_credentials_that_may_only_read_a_bucket_fail(probe, bucket, monkeypatch):
    import boto3

    reading = {"Effect": "Allow", "Action": ["s3:GetObject", "s3:ListBucket"], "Resource": ["arn:aws:s3:::*"]}
    policy = json.dumps({"Version": "2012-10-17", "Statement": [reading]})
    sts = boto3.Session().client("sts", endpoint_url=bucket.endpoint)
    keys = sts.assume_role(RoleArn="arn:minio:iam:::role/reader", RoleSessionName="reader", Policy=policy)[
        "Credentials"
    ]
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
    monkeypatch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])

    assert probe(f"{bucket.url}/a", s3={"endpoint_url": bucket.endpoint}).startswith("failed: S3 answered 403")


@pytest.mark.parametrize("owner", ["team", GITEA_USER])
def test_gitea_is_asked_for_the_right_to_create_and_then_to_push(probe, healthy, gitea, monkeypatch, owner, name):
    target, server = f"gitea://{owner}/{name}", {"gitea": {"url": gitea.url}}
    scopes = ["read:repository", "read:user", "read:organization"]
    reader = gitea.api("POST", f"/users/{GITEA_USER}/tokens", name=name, scopes=scopes)["sha1"]

    def as_reader():
        with monkeypatch.context() as patch:
            patch.setenv("GITEA_TOKEN", reader)
            return probe(target)

    assert probe(target, **server) == f"ok: {target}: can be created"
    assert "403 when asked to create" in as_reader()
    assert gitea.api("GET", f"/repos/search?q={name}")["data"] == []

    offer(healthy, {"a": b"1"})
    assert probe(target) == f"ok: {target}: can be pushed to"
    assert "403 when asked to accept a push" in as_reader()
    assert len(gitea.api("GET", f"/repos/{owner}/{name}/commits")) == 1

    shutil.rmtree(healthy.load().home)
    assert "belongs to another tidemill project" in probe(target)


def test_what_would_stop_a_push_to_gitea_is_named(probe, gitea, monkeypatch, name):
    target = f"gitea://team/{name}"
    assert "may not create one for nobody" in probe(f"gitea://nobody/{name}", gitea={"url": gitea.url})
    gitea.api("POST", "/orgs/team/repos", name=name, auto_init=True, default_branch="main")
    assert "is public" in probe(target)
    gitea.api("POST", f"/repos/team/{name}/branch_protections", rule_name="main")
    assert "main is protected" in probe({"url": target, "private": False})
    assert probe({"url": target, "private": False, "branch": "releases"}).startswith("ok")
    monkeypatch.delenv("GITEA_TOKEN")
    assert "Set GITEA_TOKEN" in probe(target)


@pytest.fixture
def token(hub, monkeypatch):
    """What the Hub says of the token, which the test may change."""
    token = {"role": "write"}

    def whoami(_):
        return {"name": "ann", "orgs": [{"name": "team", "roleInOrg": "write"}], "auth": {"accessToken": token}}

    def may_write(_):
        if token["role"] != "write":
            raise Refusal(403, "Forbidden")
        return {}

    routes = [
        ("GET", "/api/whoami-v2", "whoami"),
        ("GET", "/api/(?P<kind>model|dataset)s/(?P<repo>[^/]+/[^/]+)/auth-check/write", "may_write"),
    ]
    monkeypatch.setattr(_Handler, "routes", (*routes, *_Handler.routes))
    monkeypatch.setattr(_Handler, "_whoami", whoami, raising=False)
    monkeypatch.setattr(_Handler, "_may_write", may_write, raising=False)
    return token


def test_the_hub_is_asked_for_the_right_to_create(probe, hub, token):
    assert probe("hf://team/new") == "ok: hf://team/new: can be created"
    assert "may not create one for others" in probe("hf://others/new")
    token["role"] = "read"
    assert "HF_TOKEN may not create" in probe("hf://ann/new")
    token |= {
        "role": "fineGrained",
        "fineGrained": {"scoped": [{"entity": {"name": "ann"}, "permissions": ["repo.write"]}]},
    }
    assert probe("hf://ann/new").startswith("ok")
    assert probe("hf://team/new").startswith("failed")
    assert {method for method, _, _ in hub.requests} == {"GET"}


def test_the_hub_is_asked_for_the_right_to_commit(probe, hub, token):
    hub.create("team/data", {f"taken/{RECORD}": FOREIGN}, kind="dataset")
    hub.create("team/open", private=False)
    assert probe("hf://datasets/team/data/free").endswith("can be committed to")
    assert "belongs to another tidemill project" in probe("hf://datasets/team/data/taken")
    assert "is public" in probe("hf://team/open")
    token["role"] = "read"
    assert "answered 403" in probe("hf://datasets/team/data/free")


def test_a_hub_that_cannot_tell_is_a_warning(probe, hub):
    hub.create("team/model")
    assert probe("hf://team/model").startswith("warning: hf://team/model: this server does not say")
