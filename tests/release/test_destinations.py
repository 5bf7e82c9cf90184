"""What every kind of destination promises, on real servers and the local Hub."""

import json
import random
import uuid
from dataclasses import dataclass
from typing import Any

import pytest

from tests.support.artifacts import KEY, offer, releaser
from tests.support.project import Project
from tidemill.core.errors import TidemillError
from tidemill.core.files import files_below
from tidemill.core.release.bundle import RECORD, SPARE_CARD
from tidemill.engine.sources.live_state import LiveState

WEIGHTS = random.Random(0).randbytes(1_100_000)
FIRST = {"model.safetensors": WEIGHTS, "old.json": b"{}", "a b.mlpackage/Data/weights/weight.bin": b"\0one"}
SECOND = {"model.safetensors": WEIGHTS[::-1], "a b.mlpackage/Data/weights/weight.bin": b"\0two"}


@dataclass
class Place:
    settings: dict
    current: Any
    """The files that a reader gets now."""
    spoil: Any
    """Writes files of the current release behind tidemill's back; None deletes one."""
    history: Any = None
    """Commit messages, oldest first, and tags."""
    add: Any = None
    everything: Any = None


def _below(files, prefix):
    return {name.removeprefix(prefix): data for name, data in files.items() if name.startswith(prefix)}


def _read(folder):
    return {name: path.read_bytes() for name, path in files_below(folder).items() if not name.startswith(".git/")}


def _write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).unlink() if data is None else (folder / name).write_bytes(data)


def _inside(files):
    return {f"models/{name}": data for name, data in files.items()}


def _folder(request, tmp_path):
    out = tmp_path / "out"

    def spoil(files, version=2):
        _write(out / f"v{version}", files)

    return Place({"destinations": {KEY: [str(out)]}}, lambda: _read((out / "current").resolve()), spoil)


def _s3(request, tmp_path):
    bucket = request.getfixturevalue("bucket")

    def current():
        version = json.loads(bucket.get(f"models/{RECORD}"))["version"]
        return _below({key: bucket.get(key) for key in bucket.keys()}, f"models/v{version}/")  # noqa: SIM118

    def spoil(files, version=2):
        for name, data in files.items():
            bucket.delete(f"models/v{version}/{name}") if data is None else bucket.put(
                f"models/v{version}/{name}", data
            )

    settings = {"s3": {"endpoint_url": bucket.endpoint}, "destinations": {KEY: [f"{bucket.url}/models"]}}
    return Place(settings, current, spoil)


def _hub(request, tmp_path):
    repo = request.getfixturevalue("hub").create("team/data", kind="dataset")
    return Place(
        {"destinations": {KEY: ["hf://datasets/team/data/models"]}},
        lambda: _below(repo.files(), "models/"),
        lambda files: repo.commit(_inside(files)),
        lambda: ([each for each in repo.messages if each.startswith("Release")], sorted(repo.tags)),
        repo.commit,
        repo.files,
    )


def _gitea(request, tmp_path):
    server, name = request.getfixturevalue("gitea"), uuid.uuid4().hex
    server.api("POST", "/orgs/team/repos", name=name, private=True, auto_init=True)

    def clone():
        folder = tmp_path / uuid.uuid4().hex
        return folder, server.clone(f"team/{name}", folder)

    def history():
        git = clone()[1]
        return [each for each in git("log", "--reverse", "--format=%s") if each.startswith("Release")], git("tag")

    def add(files):
        folder, git = clone()
        _write(folder, files)
        git("add", ".")
        git("commit", "-m", "By hand")
        git("push")

    settings = {"gitea": {"url": server.url}, "destinations": {KEY: [f"gitea://team/{name}/models"]}}
    return Place(
        settings,
        lambda: _read(clone()[0] / "models"),
        lambda files: add(_inside(files)),
        history,
        add,
        lambda: _read(clone()[0]),
    )


@pytest.fixture
def place(request, project, tmp_path):
    made = request.param(request, tmp_path)
    project.configure(**made.settings)
    return made


GITEA = pytest.param(_gitea, marks=pytest.mark.slow)
everywhere = pytest.mark.parametrize("place", [_folder, _s3, _hub, GITEA], indirect=True)
in_repositories = pytest.mark.parametrize("place", [_hub, GITEA], indirect=True)


def payload(files):
    return {name: data for name, data in files.items() if name not in (RECORD, "README.md", ".gitattributes")}


@everywhere
def test_a_reader_gets_each_release_whole_and_the_earlier_one_after_a_rollback(project, place):
    offer(project, FIRST)
    first = place.current()
    assert payload(first) == FIRST
    assert b"good_enough" in first["README.md"]
    assert not any(str(project.folder).encode() in data for data in first.values())

    offer(project, SECOND)
    assert payload(place.current()) == SECOND

    releaser(project).roll_back()
    assert place.current() == first
    if place.history:
        messages, tags = place.history()
        assert messages == [f"Release {KEY} v{version}" for version in (1, 2, 1)]
        assert tags == [f"models-{KEY}-v1", f"models-{KEY}-v2"]


@everywhere
def test_a_path_that_another_project_owns_is_refused(project, place, tmp_path):
    offer(project, SECOND)
    other = Project(tmp_path / "other").configure(**place.settings)

    with pytest.raises(TidemillError, match="belongs to another tidemill project"):
        offer(other, FIRST)

    assert payload(place.current()) == SECOND
    assert other.ledger(KEY).current is None


@in_repositories
def test_what_others_wrote_stays_even_a_readme(project, place):
    theirs = {
        "models/README.md": b"Ours.",
        "models/notes.txt": b"keep",
        "models/.gitattributes": b"*.x text",
        "old.json": b"1",
    }
    place.add(theirs)

    offer(project, FIRST)
    offer(project, SECOND)

    files = place.everything()
    assert all(files[name].startswith(data) for name, data in theirs.items())
    assert files["models/README.md"] == b"Ours."
    assert b"version 2" in files[f"models/{SPARE_CARD}"]
    assert "models/old.json" not in files


@in_repositories
def test_a_card_that_somebody_edited_is_no_longer_replaced(project, place):
    offer(project, FIRST)
    place.add({"models/README.md": b"Edited."})

    offer(project, SECOND)

    assert place.current()["README.md"] == b"Edited."


@in_repositories
def test_publishing_again_after_a_crash_makes_no_second_commit(project, place):
    offer(project, FIRST)
    release_dir = project.load().release_dir(KEY)
    with release_dir.open() as ledger:  # as if killed just before the ledger learnt of it
        ledger.published, ledger.intent, ledger.current = {}, 1, None
        release_dir.save(ledger)

    offer(project, FIRST)

    assert place.history() == ([f"Release {KEY} v1"], [f"models-{KEY}-v1"])
    assert project.releases(KEY) == [1]


@in_repositories
def test_a_tampered_record_cannot_remove_files_outside_the_path(project, place):
    offer(project, FIRST)
    record = json.loads(place.current()[RECORD])
    record["files"]["../precious.txt"] = "0"
    place.add({f"models/{RECORD}": json.dumps(record).encode(), "precious.txt": b"keep"})

    offer(project, SECOND)

    assert place.everything()["precious.txt"] == b"keep"


@everywhere
@pytest.mark.parametrize("accident", ["deleted", "changed", "emptied"])
def test_what_a_destination_has_lost_is_found_and_mended(project, place, accident):
    offer(project, SECOND)
    offer(project, FIRST)
    whole = place.current()
    if accident == "emptied":
        place.spoil(dict.fromkeys(whole))
    else:
        place.spoil({"model.safetensors": None} if accident == "deleted" else {"old.json": b"[]"})

    (fault,) = LiveState.of(project.load()).destination_faults(KEY)
    decision = offer(project, FIRST)

    assert fault.certain and (decision.outcome, len(decision.repaired)) == ("unchanged", 1)
    assert payload(place.current()) == payload(whole)
    assert not offer(project, FIRST).repaired


@pytest.mark.parametrize("place", [_folder, _s3], indirect=True)
def test_a_file_of_the_users_in_the_way_is_not_replaced(project, place):
    place.spoil({"old.json": b"mine"}, version=1)

    with pytest.raises(TidemillError, match="Move it away"):
        offer(project, FIRST)
