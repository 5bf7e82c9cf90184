"""Artifacts of given bytes, made by the real worker code, for tests of what happens to artifacts."""

from datetime import UTC, datetime
from functools import partial

from tidemill.core.build import Build, Outcome
from tidemill.core.gates import Verdict
from tidemill.core.release.releaser import Judgement
from tidemill.core.s3 import S3Settings, connect
from tidemill.core.settings import Section
from tidemill.core.store import Reading
from tidemill.core.worker.perform import perform
from tidemill.core.worker.request import BuildRequest

KEY = "qlora_adapter"


class Contents(Section):
    files: dict[str, str]


def write(settings, work):
    for name, text in settings.files.items():
        (work.out / name).parent.mkdir(parents=True, exist_ok=True)
        (work.out / name).write_bytes(text.encode("latin-1"))
    return Outcome({"files": len(settings.files)})


def request_for(store, files, key=KEY, function="write"):
    build = Build(key, 1, "", f"{__name__}:{function}", Contents, ())
    settings = Contents(files={name: data.decode("latin-1") for name, data in files.items()})
    return BuildRequest.of(build, settings, {}, {}, store, S3Settings())


def make_artifact(store, files, key=KEY):
    return perform(request_for(store, files, key))


def offer(project, files, *, key=KEY, passes=True, read_at=None):
    """Offer these files for release at the project's destinations."""
    loaded = project.load()
    verdict = Verdict(gate="good_enough", mode="block", status="passed" if passes else "failed", text="score is 1")
    sources = {"source": Reading(fingerprint="", at=read_at or datetime.now(UTC))}
    return releaser(project, key).offer(
        make_artifact(loaded.store, files, key), sources, lambda: Judgement([verdict], {})
    )


def releaser(project, key=KEY):
    loaded = project.load()
    return loaded.releaser(key, partial(connect, loaded.settings.s3))


def spoil(path, data=b"rot"):
    """Overwrite a file that the store has made read-only."""
    path.chmod(0o644)
    path.write_bytes(data)
