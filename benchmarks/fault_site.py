"""The fault drill's project, and an inspection of all that it has written. Files are hashed here, not by tidemill."""

import hashlib
import io
import json
import random
import subprocess
import tarfile
from base64 import b64encode
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tests.support.pdfs import write_pdf
from tests.support.project import Project
from tests.support.servers import Bucket, Gitea
from tidemill.core.release.bundle import RECORD
from tidemill.core.store.locks import is_held

KEY = "tokenizer_json"
KEEP = 2
Read = Callable[[str], bytes | None]


class Site:
    """PDFs to a tokenizer, released at home and to a folder, MinIO and Gitea. Its home and folder lie on `disk`."""

    def __init__(self, disk: Path, outside: Path, bucket: Bucket, gitea: Gitea, store_on_s3: bool) -> None:
        self.project, self.bucket, self.gitea, self.store_on_s3 = Project(outside), bucket, gitea, store_on_s3
        self.home, self.folder, self.repository = disk / "home", disk / "out", f"team/{bucket.name}"
        self.digests: dict[int, str] = {}
        """What each version number has ever stood for, anywhere."""
        self.released: set[int] = set()
        self.surplus: set[int] = set()
        """Those that `KEEP` later releases have once stood above. gc may have taken them before a rollback."""
        self.edition = 0
        urls = [self.folder, f"{bucket.url}/out", f"gitea://{self.repository}"]
        self.project.configure(
            products=["tokenizer"],
            # After a few rollbacks the current release has none of today's four documents, and that is meant.
            documents={"ocr_languages": [], "processes": 1, "confirm_loss_above": 1},
            tokenizer={"vocab_size": 400, "max_tokens_per_word": 10},
            s3={"endpoint_url": bucket.endpoint, "attempts": 1},
            store={"url": f"{bucket.url}/store"} if store_on_s3 else {},
            gitea={"url": gitea.url},
            destinations={KEY: [{"url": url, "keep": KEEP} for url in urls]},
            gc={"keep_days": 0, "keep_releases": KEEP},
        )
        for _ in range(2):
            self.add_document()

    def add_document(self) -> None:
        """With words of its own, so that the tokenizer changes. Only the last four stay."""
        self.edition += 1
        chance = random.Random(self.edition)
        words = ["".join(chance.choices("abdegiklmnoprstu", k=5)) for _ in range(12)]
        sentences = [f"The {' '.join(chance.choices(words, k=7))}." for _ in range(120)]
        pages = ["\n\n".join(" ".join(sentences[at : at + 2]) for at in range(n, n + 30, 2)) for n in range(0, 120, 30)]
        write_pdf(self.project.folder / f"pdfs/{self.edition}.pdf", *pages)
        (self.project.folder / f"pdfs/{self.edition - 4}.pdf").unlink(missing_ok=True)

    def ledger(self) -> dict[str, Any]:
        return json.loads((self.home / "releases" / KEY / "ledger.json").read_bytes())

    def published(self) -> dict[str, bytes | None]:
        """The record of the release that is current at each place."""
        return {place: current(RECORD) for place, (_, current) in self._places().items()}

    def faults(self, settled: bool) -> list[str]:
        """Each starts with its kind. When `settled`, every place must also show the ledger's current release."""
        locks = (*self.home.glob("locks/*"), *self.home.glob("runs/*/alive"))
        stuck = [f"stuck lock: {path}" for path in locks if is_held(path)]
        return [*self._partial_artifacts(), *self._of_releases(settled), *stuck]

    def _partial_artifacts(self) -> Iterator[str]:
        for folder in self.home.glob("artifacts/*/*"):
            if not _is_whole(_in_folder(folder), "manifest.json"):
                yield f"partial artifact: {folder}"
        objects = self._objects("store/manifests/")
        for name, data in objects.items():
            publication = json.loads(data)
            files = self._objects(f"store/files/{name.removesuffix('.json')}/{publication['attempt']}/")
            if not _is_whole((files | {"": json.dumps(publication["manifest"]).encode()}).get, ""):
                yield f"partial artifact: {name} on S3"

    def _of_releases(self, settled: bool) -> Iterator[str]:
        ledger = self.ledger()
        entries = {each["version"]: each for each in ledger["releases"]}
        stood = {version for version, each in entries.items() if each["state"] in ("released", "withdrawn")}
        yield from (f"lost release: v{version} has left the ledger" for version in self.released - stood)
        self.released |= stood
        standing = sorted(version for version in stood if entries[version]["state"] == "released")
        self.surplus.update(standing[:-KEEP])
        last = set(standing) - self.surplus
        for place, (versions, current) in self._places().items():
            for version, read in (*versions.items(), ("current", current)):
                if not _is_whole(read, RECORD):
                    yield f"half release: {version} {place}"
                    continue
                record = json.loads(read(RECORD) or b"")
                number, digest = record["version"], record["digest"]
                if version not in (number, "current") or self.digests.setdefault(number, digest) != digest:
                    yield f"lost release: v{number} {place} is not what it was"
                if version == "current" and settled and number != ledger["current"]:
                    yield f"half release: v{number} is current {place}, and v{ledger['current']} in the ledger"
            yield from (f"lost release: v{each} {place}" for each in {*last, ledger["current"]} - versions.keys())

    def _places(self) -> dict[str, tuple[dict[int, Read], Read]]:
        """At each place, the releases that a reader can see, and the current one."""
        places = {}
        for place, top in (("at home", self.home / "releases" / KEY), ("in the folder", self.folder)):
            versions = {int(path.name[1:]): _in_folder(path) for path in top.glob("v*")}
            places[place] = versions, _in_folder(top / "current")
        objects = self._objects("out/")

        def below(version: int) -> Read:
            return lambda name: objects.get(f"v{version}/{name}")

        numbers = [int(name[1:].partition("/")[0]) for name in objects if name.endswith(f"/{RECORD}")]
        places["on S3"] = {each: below(each) for each in numbers}, below(json.loads(objects[RECORD])["version"])
        self._git("init", "--quiet", "--bare")
        self._git("fetch", "--quiet", "--prune", f"{self.gitea.url}/{self.repository}.git", "+refs/*:refs/*")
        tags = {int(tag.rpartition("v")[2]): self._tree(tag) for tag in self._git("tag").decode().split()}
        return places | {"at Gitea": (tags, self._tree("main"))}

    def _objects(self, prefix: str) -> dict[str, bytes]:
        pages = self.bucket.client.get_paginator("list_objects_v2").paginate(Bucket=self.bucket.name, Prefix=prefix)
        keys = (each["Key"] for page in pages for each in page.get("Contents", ()))
        return {key.removeprefix(prefix): self.bucket.get(key) for key in keys}

    def _tree(self, revision: str) -> Read:
        with tarfile.open(fileobj=io.BytesIO(self._git("archive", revision))) as archive:
            return {each.name: file.read() for each in archive if (file := archive.extractfile(each))}.get

    def _git(self, *arguments: str) -> bytes:
        login = b64encode(f"token:{self.gitea.token}".encode()).decode()
        environment = {
            "PATH": "/usr/local/bin:/usr/bin:/bin",
            "GIT_DIR": str(self.project.folder / "mirror.git"),
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "http.extraHeader",
            "GIT_CONFIG_VALUE_0": f"Authorization: Basic {login}",
        }
        return subprocess.run(["git", *arguments], env=environment, check=True, capture_output=True).stdout


def _in_folder(folder: Path) -> Read:
    return lambda name: (folder / name).read_bytes() if (folder / name).is_file() else None


def _is_whole(read: Read, index: str) -> bool:
    """Whether the index can be read, and each file that it lists has its digest."""
    try:
        files = json.loads(read(index) or b"")["files"]
    except ValueError:
        return False
    return all((data := read(name)) is not None and hashlib.sha256(data).hexdigest() == files[name] for name in files)
