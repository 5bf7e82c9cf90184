import shutil
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.artifacts import KEY, make_artifact, offer, releaser, spoil
from tidemill.core.errors import Refused, TidemillError, UsageError

A, B, C = ({"weights": data} for data in (b"a", b"b", b"c"))


def at(minute):
    return datetime(2020, 1, 1, tzinfo=UTC) + timedelta(minutes=minute)


def current(project):
    return (project.load().release_dir(KEY).folder / "current/weights").read_bytes()


def test_only_new_content_that_passes_gets_a_version(project):
    assert [offer(project, files).outcome for files in (A, A, B)] == ["released", "unchanged", "released"]
    with pytest.raises(Refused, match="good_enough"):
        offer(project, C, passes=False)

    assert project.releases(KEY) == [1, 2]
    assert current(project) == b"b"


def test_a_candidate_from_an_earlier_reading_of_the_sources_is_superseded(project):
    offer(project, A, read_at=at(2))

    assert offer(project, B, read_at=at(1)).outcome == "superseded"
    assert current(project) == b"a"


def test_a_later_reading_that_changed_nothing_still_supersedes_a_slow_run(project):
    offer(project, A, read_at=at(1))
    offer(project, A, read_at=at(3))

    assert offer(project, B, read_at=at(2)).outcome == "superseded"


def test_an_approval_is_for_one_candidate(project):
    project.configure(automation={"approval": ["adapter"]})
    assert offer(project, A).outcome == "waiting"

    releaser(project).approve()

    assert offer(project, B).outcome == "waiting"
    releaser(project).approve()
    assert [offer(project, files).outcome for files in (B, C)] == ["released", "waiting"]


def test_a_rollback_holds_releases_until_approved_and_no_version_is_reused(project):
    for files in (A, B):
        offer(project, files)

    releaser(project).roll_back()

    assert offer(project, C).outcome == "waiting"
    assert current(project) == b"a"
    releaser(project).approve()
    assert offer(project, C).current.version == 3
    assert [each.state for each in project.ledger(KEY).releases] == ["released", "withdrawn", "released"]
    assert releaser(project).roll_back().version == 1
    with pytest.raises(UsageError, match="no earlier release"):
        releaser(project).roll_back()
    with pytest.raises(UsageError, match="Its versions: 1, 2, 3"):
        releaser(project).roll_back(7)


@pytest.fixture
def half_released(project, tmp_path):
    """v2 has reached the first of two folders, since a file stands where the second should be."""
    offer(project.configure(destinations={KEY: [tmp_path / "second", tmp_path / "first"]}), A)
    shutil.rmtree(tmp_path / "second")
    (tmp_path / "second").touch()
    with pytest.raises(TidemillError, match=r"v2 is not at every destination yet\. The folder .*second"):
        offer(project, B)
    assert (tmp_path / "first/current/weights").read_bytes() == b"b"
    assert current(project) == b"a"
    (tmp_path / "second").unlink()
    return project


def test_even_a_refused_release_step_finishes_an_open_one(half_released, tmp_path):
    with pytest.raises(Refused):
        offer(half_released, C, passes=False)

    assert half_released.releases(KEY) == [1, 2]
    assert current(half_released) == (tmp_path / "second/current/weights").read_bytes() == b"b"


def test_a_rollback_undoes_a_release_that_got_halfway(half_released, tmp_path):
    releaser(half_released).roll_back()

    assert (tmp_path / "first/current/weights").read_bytes() == b"a"
    assert [each.state for each in half_released.ledger(KEY).releases] == ["released", "abandoned"]


def test_a_new_destination_is_brought_to_the_current_release(project, tmp_path):
    offer(project, A)
    shutil.rmtree(project.load().home / "artifacts")
    project.configure(destinations={KEY: [tmp_path / "late"]})

    assert offer(project, A).outcome == "unchanged"
    assert (tmp_path / "late/v1/weights").read_bytes() == b"a"


def test_a_damaged_artifact_is_never_released_and_is_built_again(project):
    spoil(make_artifact(project.load().store, A).path / "weights")

    with pytest.raises(TidemillError, match="no longer matches its digest"):
        offer(project, A)

    assert offer(project, A).current.version == 2
    assert current(project) == b"a"


@pytest.mark.parametrize("name", ["weights", "manifest.json", "README.md"])
def test_a_damaged_release_folder_is_mended_from_the_store(project, name):
    offer(project, A)
    folder = project.load().release_dir(KEY).path(1)
    whole = {path.name: path.read_bytes() for path in folder.iterdir()}
    spoil(folder / name)

    assert offer(project, A).outcome == "unchanged"
    assert {path.name: path.read_bytes() for path in folder.iterdir()} == whole


def test_a_release_that_cannot_be_mended_is_not_rolled_back_to_and_does_not_block_the_next(project, tmp_path):
    offer(project, A)
    spoil(project.load().release_dir(KEY).path(1) / "weights")
    shutil.rmtree(project.load().home / "artifacts")
    project.configure(destinations={KEY: [tmp_path / "late"]})

    assert offer(project, B).current.version == 2
    with pytest.raises(TidemillError, match="v1: weights no longer matches its digest, and the store has no whole"):
        releaser(project).roll_back()

    assert (current(project), project.ledger(KEY).held) == (b"b", False)
    assert not (tmp_path / "late/v1").exists()
