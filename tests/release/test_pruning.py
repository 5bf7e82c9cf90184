"""Removing releases from each kind of destination, and numbering after a ledger has gone back in time."""

import json
import shutil
import uuid
from dataclasses import dataclass
from typing import Any

import pytest

from tests.support.artifacts import KEY, offer, releaser
from tidemill.cli import main
from tidemill.core.errors import TidemillError
from tidemill.core.release.adoption import adopt
from tidemill.core.release.bundle import RECORD


@dataclass
class Place:
    url: str
    settings: dict
    versions: Any
    """The numbers that a reader finds there."""
    current: Any


def _folder(request, tmp_path):
    top = tmp_path / "out"
    return Place(
        str(top),
        {},
        lambda: sorted(int(path.name[1:]) for path in top.glob("v*")),
        lambda: (top / "current/weights").read_bytes(),
    )


def _s3(request, tmp_path):
    bucket = request.getfixturevalue("bucket")
    return Place(
        bucket.url,
        {"s3": {"endpoint_url": bucket.endpoint}},
        lambda: sorted({int(key.split("/")[0][1:]) for key in bucket.keys() if "/" in key}),  # noqa: SIM118
        lambda: bucket.get(f"v{json.loads(bucket.get(RECORD))['version']}/weights"),
    )


def _hub(request, tmp_path):
    repo = request.getfixturevalue("hub").create("team/model")
    return Place("hf://team/model", {}, lambda: _numbers(repo.tags), lambda: repo.files()["weights"])


def _gitea(request, tmp_path):
    server, repository = request.getfixturevalue("gitea"), f"team/{uuid.uuid4().hex}"

    def clone():
        folder = tmp_path / uuid.uuid4().hex
        return folder, server.clone(repository, folder)

    return Place(
        f"gitea://{repository}",
        {"gitea": {"url": server.url}},
        lambda: _numbers(clone()[1]("tag")),
        lambda: (clone()[0] / "weights").read_bytes(),
    )


def _numbers(tags):
    return sorted(int(tag.rpartition("v")[2]) for tag in tags)


@pytest.fixture(params=[_folder, _s3, _hub, pytest.param(_gitea, marks=pytest.mark.slow)])
def place(request, project, tmp_path):
    made = request.param(request, tmp_path)
    project.configure(destinations={KEY: [{"url": made.url, "keep": 2}]}, **made.settings)
    return made


def test_a_ledger_from_an_old_backup_reuses_no_number(project, place, tmp_path):
    releases = project.load().home / "releases"
    offer(project, {"weights": b"1"})
    shutil.copytree(releases, tmp_path / "backup", symlinks=True)
    offer(project, {"weights": b"2"})
    shutil.rmtree(releases)
    shutil.copytree(tmp_path / "backup", releases, symlinks=True)

    with pytest.raises(TidemillError, match="v2 that this ledger does not know"):
        offer(project, {"weights": b"3"})
    adopt(releaser(project))

    assert offer(project, {"weights": b"3"}).current.version == 3
    assert (place.versions(), place.current()) == ([1, 2, 3], b"3")


def test_nothing_is_removed_from_a_path_that_is_another_projects(project, place):
    for data in (b"1", b"2"):
        offer(project, {"weights": data})

    with pytest.raises(TidemillError, match="another tidemill project"):
        releaser(project).destinations[0].remove("somebody else", KEY, 1)

    assert place.versions() == [1, 2]


@pytest.fixture
def gc(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    return lambda *arguments: main(["gc", *arguments])


def test_gc_leaves_the_last_few_and_a_rollback_brings_one_back(project, place, gc):
    for data in (b"1", b"2", b"3"):
        offer(project, {"weights": data})
    assert (gc("--dry-run"), place.versions()) == (0, [1, 2, 3])

    assert (gc(), place.versions(), place.current()) == (0, [2, 3], b"3")

    first = project.ledger(KEY).release(1)
    assert (first.destinations, bool(first.in_history_at)) == ({}, place.url.startswith(("gitea", "hf")))
    releaser(project).roll_back(1)
    assert (gc(), place.versions(), place.current()) == (0, [1, 2, 3], b"1")


def test_a_destination_that_is_down_stops_no_other_and_is_pruned_later(project, gc, tmp_path, capsys):
    project.configure(destinations={KEY: [*({"url": tmp_path / name, "keep": 1} for name in "ab"), tmp_path / "all"]})
    for data in (b"1", b"2"):
        offer(project, {"weights": data})
    (tmp_path / "a").rename(tmp_path / "away")

    assert gc("--keep-releases", "1") == 1
    assert "is missing. Is its disk mounted?" in capsys.readouterr().err
    (tmp_path / "away").rename(tmp_path / "a")

    assert [path.parent.name for path in sorted(tmp_path.glob("*/v1"))] == ["a", "all"]
    assert (gc(), [path.parent.name for path in tmp_path.glob("*/v1")]) == (0, ["all"])
