"""A local server that answers the real `huggingface_hub` client as the Hub does, which cannot be self-hosted."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
import yaml

from tests.support.stand_ins import Handler, LocalServer

HUB_TOKEN = "hf_plantedHubToken4c1d9e"
_REPO = r"(?P<repo>[^/]+/[^/]+?)"
_API = rf"/api/(?P<kind>model|dataset)s/{_REPO}"
_WEB = rf"/(?:(?P<kind>dataset)s/)?{_REPO}"
_LFS_SUFFIXES = (".safetensors", ".bin", ".onnx", ".parquet", ".png", ".gz")


class Refusal(Exception):
    """A status, and the Hub's error code."""


@dataclass
class Repo:
    private: bool
    commits: dict = field(default_factory=dict)
    branches: dict = field(default_factory=dict)
    tags: dict = field(default_factory=dict)
    messages: list = field(default_factory=list)

    def commit(self, files, message="Change files", branch="main"):
        """Add the files; None deletes one."""
        tree = {
            path: data
            for path, data in ((self.files(branch) if self.commits else {}) | files).items()
            if data is not None
        }
        self.messages.append(message)
        sha = hashlib.sha1(repr((len(self.messages), tree)).encode()).hexdigest()
        self.commits[sha], self.branches[branch] = tree, sha
        return sha

    def sha(self, revision):
        sha = self.branches.get(revision) or self.tags.get(revision) or revision
        if sha not in self.commits:
            raise Refusal(404, "RevisionNotFound")
        return sha

    def files(self, revision="main"):
        return self.commits[self.sha(revision)]


class Hub(LocalServer):
    def __init__(self):
        super().__init__(_Handler)
        self.repos, self.objects, self.lock = {}, {}, threading.RLock()
        self.requests = []
        """Method, path and bytes answered, of every request."""
        self.xet = None
        """How Xet fails here: "absent", as on a mirror that lists Xet's hashes; or "dropped", in mid-transfer."""
        self.fault = lambda method, path: None
        """May return a status to answer with, "cut" to break off halfway, or "garble" to change a byte."""

    def create(self, name, files=None, *, kind="model", private=True):
        repo = self.repos[kind, name] = Repo(private)
        repo.commit({".gitattributes": b"*.bin filter=lfs\n"} | (files or {}), "initial commit")
        return repo


def _is_lfs(path, size):
    return size > 0 and (size >= 10_000_000 or path.endswith(_LFS_SUFFIXES))


def _entry(path, data):
    entry = {"type": "file", "path": path, "size": len(data)}
    entry["oid"] = hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()
    if _is_lfs(path, len(data)):
        entry["lfs"] = {"oid": hashlib.sha256(data).hexdigest(), "size": len(data), "pointerSize": 130}
    return entry


def _entries(files):
    folders = {"/".join(path.split("/")[:depth]) for path in files for depth in range(1, path.count("/") + 1)}
    found = [{"type": "directory", "path": path, "oid": "0" * 40, "size": 0} for path in sorted(folders)]
    return found + [_entry(path, data) for path, data in sorted(files.items())]


class _Handler(Handler):
    routes = (
        ("POST", "/api/repos/create", "create"),
        ("POST", "/api/validate-yaml", "validate"),
        ("PUT", "/lfs/(?P<oid>[0-9a-f]+)", "store"),
        ("GET", _API + "(?:/revision/(?P<revision>[^/]+))?", "info"),
        ("GET", _API + "/tree/(?P<revision>[^/]+)(?:/(?P<path>.*))?", "tree"),
        ("GET", _API + "/xet-(?:read|write)-token/(?P<revision>[^/]+)", "xet_token"),
        ("GET", _API + "/refs", "refs"),
        ("POST", _API + "/paths-info/(?P<revision>[^/]+)", "paths"),
        ("POST", _API + "/preupload/(?P<revision>[^/]+)", "preupload"),
        ("POST", _API + "/commit/(?P<revision>[^/]+)", "commit"),
        ("POST", _API + "/tag/(?P<revision>[^/]+)", "tag"),
        ("DELETE", _API + "/tag/(?P<tag>[^/]+)", "untag"),
        ("POST", _API + "/branch/(?P<branch>[^/]+)", "branch"),
        ("POST", _WEB + r"\.git/info/lfs/objects/batch", "batch"),
        ("GET", _WEB + "/resolve/(?P<revision>[^/]+)/(?P<path>.+)", "resolve"),
    )

    def do_GET(self):
        url = urlsplit(self.path)
        self.query = parse_qs(url.query)
        self.body = self.read_body()
        self.status, self.extra = 200, {}
        if url.path.startswith("/xet/"):  # Xet's own server, which hangs up
            self.server.requests.append((self.command, url.path, 0))
            return
        fault = self.server.fault(self.command, unquote(url.path))
        try:
            if isinstance(fault, int):
                raise Refusal(fault, "Fault")
            with self.server.lock:
                answer = self._route(url.path)
        except Refusal as refusal:
            self.status, code = refusal.args
            answer, self.extra = {"error": code}, self.extra | {"X-Error-Code": code, "X-Error-Message": code}
        data = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
        if fault == "garble":
            data = bytes([data[0] ^ 1]) + data[1:]
        kind = "application/octet-stream" if isinstance(answer, bytes) else "application/json"
        headers = {"Content-Length": len(data), "Content-Type": kind} | self.extra
        self.send_head(self.status, headers.items())
        sent = b"" if self.command == "HEAD" else data[: len(data) // 2] if fault == "cut" else data
        self.server.requests.append((self.command, unquote(url.path), len(sent)))
        self.wfile.write(sent)

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def _route(self, path):
        signed = self.headers.get("Authorization") == f"Bearer {HUB_TOKEN}"
        for method, pattern, name in self.routes:
            if method == self.command.replace("HEAD", "GET") and (match := re.fullmatch(pattern, path)):
                arguments = {key: unquote(value) for key, value in match.groupdict().items() if value}
                if "repo" in arguments:
                    self.kind, self.name = arguments.pop("kind", "model"), arguments.pop("repo")
                    self.repo = self.server.repos.get((self.kind, self.name))
                    if not self.repo or (self.repo.private and not signed):
                        raise Refusal(404 if signed else 401, "RepoNotFound")
                if not signed and name not in ("info", "tree", "paths", "resolve", "store", "validate"):
                    raise Refusal(401, "Invalid credentials in Authorization header")
                return getattr(self, f"_{name}")(**arguments)
        raise Refusal(404, "NoSuchRoute")

    def _create(self):
        asked = json.loads(self.body)
        name, kind = f"{asked['organization']}/{asked['name']}", asked.get("type", "model")
        if (kind, name) in self.server.repos:
            self.status = 409
        else:
            self.server.create(name, kind=kind, private=asked.get("visibility") == "private")
        return {"url": f"{self.server.url}/{'datasets/' if kind == 'dataset' else ''}{name}"}

    def _validate(self):
        front = re.match(r"(?s)---\n(.*?)\n---", json.loads(self.body)["content"])
        base = (yaml.safe_load(front[1]) if front else {}).get("base_model")
        if isinstance(base, str) and not re.fullmatch(r"[\w.-]+(/[\w.-]+)?", base):
            self.status = 400
            return {"errors": [{"message": "base_model is not a model id"}]}
        return {}

    def _info(self, revision="main"):
        siblings = [
            {"rfilename": path, "blobId": _entry(path, data)["oid"]} for path, data in self.repo.files(revision).items()
        ]
        return {"id": self.name, "sha": self.repo.sha(revision), "private": self.repo.private, "siblings": siblings}

    def _tree(self, revision, path=""):
        prefix = f"{path.strip('/')}/".lstrip("/")
        found = [each for each in _entries(self.repo.files(revision)) if each["path"].startswith(prefix)]
        if not found:
            raise Refusal(404, "EntryNotFound")
        for each in found if self.server.xet else ():
            each |= {"xetHash": each["lfs"]["oid"]} if "lfs" in each else {}
        recursive = self.query.get("recursive", [""])[0].lower() == "true"
        return [each for each in found if recursive or "/" not in each["path"].removeprefix(prefix)]

    def _xet_token(self, revision):
        if self.server.xet != "dropped":
            raise Refusal(404, "NoSuchRoute")
        url, expiry = f"{self.server.url}/xet", 2**32
        self.extra |= {"X-Xet-Cas-Url": url, "X-Xet-Access-Token": "xet", "X-Xet-Token-Expiration": expiry}
        return {"casUrl": url, "accessToken": "xet", "exp": expiry}

    def _paths(self, revision):
        wanted = parse_qs(self.body.decode()).get("paths", [])
        return [each for each in _entries(self.repo.files(revision)) if each["path"] in wanted]

    def _resolve(self, revision, path):
        self.extra["X-Repo-Commit"] = self.repo.sha(revision)
        if (data := self.repo.files(revision).get(path)) is None:
            raise Refusal(404, "EntryNotFound")
        entry = _entry(path, data)
        self.extra |= {"ETag": f'"{entry.get("lfs", entry)["oid"]}"', "Accept-Ranges": "bytes"}
        if asked := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
            first, last = int(asked[1]), min(int(asked[2] or len(data)), len(data) - 1)
            if first >= len(data):
                raise Refusal(416, "RangeNotSatisfiable")
            self.status, self.extra["Content-Range"] = 206, f"bytes {first}-{last}/{len(data)}"
            return data[first : last + 1]
        return data

    def _preupload(self, revision):
        files = json.loads(self.body)["files"]
        modes = {each["path"]: "lfs" if _is_lfs(each["path"], each["size"]) else "regular" for each in files}
        return {"files": [{"path": path, "uploadMode": mode, "shouldIgnore": False} for path, mode in modes.items()]}

    def _batch(self):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            if each["oid"] not in self.server.objects:
                each["actions"] = {"upload": {"href": f"{self.server.url}/lfs/{each['oid']}"}}
        return {"transfer": "basic", "objects": objects}

    def _store(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            raise Refusal(400, "BadDigest")
        self.server.objects[oid] = self.body
        return {}

    def _commit(self, revision):
        header, *operations = map(json.loads, self.body.splitlines())
        if header["value"].get("parentCommit") not in (None, self.repo.sha(revision)):
            raise Refusal(412, "A commit has happened since")
        files = {}
        for key, value in ((each["key"], each["value"]) for each in operations):
            if key == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif key == "lfsFile":
                files[value["path"]] = self.server.objects[value["oid"]]
            elif value["path"] in self.repo.files(revision):
                files[value["path"]] = None
            else:
                raise Refusal(404, "EntryNotFound")
        sha = self.repo.commit(files, header["value"]["summary"], revision)
        kind = "datasets/" if self.kind == "dataset" else ""
        return {"commitOid": sha, "commitUrl": f"{self.server.url}/{kind}{self.name}/commit/{sha}"}

    def _refs(self):
        def listed(kind, refs):
            return [{"name": name, "ref": f"refs/{kind}/{name}", "targetCommit": sha} for name, sha in refs.items()]

        return {"branches": listed("heads", self.repo.branches), "tags": listed("tags", self.repo.tags), "converts": []}

    def _tag(self, revision):
        return self._add(self.repo.tags, json.loads(self.body)["tag"], revision)

    def _untag(self, tag):
        return {"was": self.repo.tags.pop(tag)}

    def _branch(self, branch):
        return self._add(self.repo.branches, branch, "main")

    def _add(self, refs, name, revision):
        if name in refs:
            raise Refusal(409, "Reference already exists")
        refs[name] = self.repo.sha(revision)
        return {}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """The client, in this process and its children, talks to an empty local Hub, logged in, with an empty cache."""
    from huggingface_hub import constants, hf_api

    server = Hub()
    cache = str(tmp_path / "hub-cache")
    for name, value in {
        "HF_ENDPOINT": server.url,
        "HF_TOKEN": HUB_TOKEN,
        "HF_HUB_CACHE": cache,
        "HF_HUB_DISABLE_XET": "1",
        "HF_XET_CACHE": str(tmp_path / "xet-cache"),
        "HF_XET_CLIENT_RETRY_MAX_ATTEMPTS": "1",
        "HF_XET_CLIENT_RETRY_BASE_DELAY": "1ms",
    }.items():
        monkeypatch.setenv(name, value)
    template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
    patched = {
        "ENDPOINT": server.url,
        "HUGGINGFACE_CO_URL_TEMPLATE": template,
        "HF_HUB_CACHE": cache,
        "HF_HUB_DISABLE_XET": True,
    }
    for name, value in patched.items():
        monkeypatch.setattr(constants, name, value)
    monkeypatch.setattr(hf_api.api, "endpoint", server.url)
    yield server
    server.stop()
