"""A home that was copied, moved, restored or damaged makes no wrong release, and has a way to carry on."""

import json
import shutil
import socket
import subprocess
from datetime import datetime, timedelta

import pytest

from tests.support.project import Project, failure
from tidemill.core.files import files_below


@pytest.fixture(autouse=True)
def without_dagsters_pages(monkeypatch):
    """Updating them starts a process that creates Dagster's databases, which takes seconds. test_evidence does that."""
    for command in ("adopt", "releases"):
        monkeypatch.setattr(f"tidemill.cli.{command}.update_instance", lambda *_: None)


@pytest.fixture
def out(mill, tmp_path):
    """The destination, with two releases."""
    mill.project.configure(destinations={mill.KEY: [tmp_path / "out"]})
    mill.build()
    mill.add("gamma")
    mill.build()
    return tmp_path / "out"


def contents(folder):
    return {name: path.read_bytes() for name, path in files_below(folder).items()}, (folder / "current").readlink().name


def go_to(mill, folder, monkeypatch):
    mill.project = Project(folder).configure(**mill.project.settings)
    mill.pdfs, mill.home = folder / "pdfs", folder / ".tidemill"
    monkeypatch.chdir(folder)


def copy(source, target):
    subprocess.run(["cp", "-a", source, target], check=True)
    return target


def test_a_copy_can_neither_release_nor_roll_back_nor_erase_at_the_originals_destination(mill, out, monkeypatch):
    original, before = mill.project.folder, contents(out)
    go_to(mill, copy(original, out.parent / "experiment"), monkeypatch)
    (mill.pdfs / "secret.pdf").unlink()

    assert "is a copy" in failure(mill.project.materialize())
    for command in (["rollback", mill.KEY, "--yes"], ["gc", "--erase", "secret.pdf"], ["adopt"], ["status"]):
        status, said = mill(*command)
        assert status == 1 and "is a copy" in said, command
    assert contents(out) == before

    mill.project.configure(destinations={mill.KEY: [out.parent / "own"]})
    mill.build()
    go_to(mill, original, monkeypatch)
    mill.project.configure(destinations={mill.KEY: [out]})
    mill.add("delta")
    mill.build()
    assert contents(out)[1] == "v3"


def test_a_copy_does_not_collect_the_originals_store(mill_on_s3, bucket, tmp_path, monkeypatch):
    mill = mill_on_s3
    mill.build()
    go_to(mill, copy(mill.project.folder, tmp_path / "experiment"), monkeypatch)
    mill.add("gamma")
    mill.build()
    before = set(bucket.keys())

    assert "collected from another home" in mill("gc", "--keep-days", 0, "--keep-releases", 1)[1]
    assert set(bucket.keys()) == before


def test_a_renamed_project_just_carries_on(mill, out, monkeypatch):
    go_to(mill, mill.project.folder.rename(out.parent / "renamed"), monkeypatch)
    mill.add("delta")

    mill.build()

    assert contents(out)[1] == "v3"


def test_a_project_on_a_new_disk_is_adopted_and_the_old_one_is_then_refused(mill, out, monkeypatch):
    old = mill.project.folder
    go_to(mill, copy(old, out.parent / "new"), monkeypatch)
    mill.add("delta")

    assert mill("adopt", "--yes")[0] == 0
    mill.build()

    go_to(mill, old, monkeypatch)
    assert "holds a v3 that this ledger does not know" in failure(mill.project.materialize())
    assert contents(out)[1] == "v3"


@pytest.mark.parametrize("since", ["release", "rollback"])
def test_a_restored_backup_undoes_nothing_that_happened_since(mill, out, since):
    backup = copy(mill.home, out.parent / "backup")
    if since == "release":
        mill.add("delta")
        mill.build()
    else:
        mill("rollback", mill.KEY)
    shutil.rmtree(mill.home)
    copy(backup, mill.home)
    before = contents(out)

    assert "tidemill adopt" in failure(mill.project.materialize())
    assert contents(out) == before
    assert mill("adopt")[0] == 0
    mill.build()

    ledger = mill.project.ledger(mill.KEY)
    assert (contents(out)[1], ledger.held) == (("v4", False) if since == "release" else ("v1", True))
    assert mill("status")[0] == mill("verify")[0] == mill("releases")[0] == 0


@pytest.mark.parametrize("accident", ["deleted", "emptied", "older"])
def test_a_lost_ledger_does_not_undo_a_rollback(mill, tmp_path, accident):
    ledger = mill.home / "releases" / mill.KEY / "ledger.json"
    mill.build()
    older = ledger.read_bytes()
    mill.add("gamma")
    mill.build()
    mill("rollback", mill.KEY)
    ledger.unlink() if accident == "deleted" else ledger.write_bytes(older if accident == "older" else b"")
    stored = mill.stored()

    assert "ledger.json" in failure(mill.project.materialize())
    assert mill("gc", "--keep-days", 0)[0] == 1 and mill.stored() == stored
    assert mill("adopt")[0] == 0
    mill.build()

    found = mill.project.ledger(mill.KEY)
    assert ([each.state for each in found.releases], found.current, found.held) == (["released", "withdrawn"], 1, True)


def test_a_build_with_the_clock_ahead_supersedes_nothing(mill):
    mill.build()
    path = mill.home / "releases" / mill.KEY / "ledger.json"
    ledger = json.loads(path.read_text())
    reading = ledger["releases"][0]["sources"]["pdf_corpus"]
    reading["at"] = (datetime.fromisoformat(reading["at"]) + timedelta(days=1)).isoformat()
    path.write_text(json.dumps(ledger))
    (mill.home / "readings.json").unlink(missing_ok=True)
    (mill.pdfs / "secret.pdf").unlink()

    mill.build()

    assert mill.project.ledger(mill.KEY).current == 2


@pytest.mark.slow
def test_first_builds_at_once_leave_dagsters_database_usable(mill):
    builds = [mill.project.start("tidemill", "build", "pdf_corpus") for _ in range(3)]

    assert [(each.communicate()[1], each.returncode) for each in builds] == [("", 0)] * 3


def test_status_needs_neither_to_write_nor_a_note_that_a_build_writes_again(mill, monkeypatch):
    mill.build()
    mill.add("gamma")
    (mill.home / "latest" / f"{mill.KEY}.json").write_text("")
    # Permissions do not stop root, so a folder stands where each file would be written.
    (mill.home / "locks/unreleased").mkdir()
    monkeypatch.setattr("tidemill.core.store.versioned.write_atomically", lambda path, _: (mill.home).write_text(""))

    status, said = mill("status")

    assert status == 0 and "behind" in said and "backup" not in said


def test_status_gives_up_on_a_server_that_says_nothing(mill_on_s3, monkeypatch):
    mill_on_s3.build()
    monkeypatch.setattr("tidemill.engine.sources.live_state._SECONDS_FOR_A_REQUEST", 0.5)
    with socket.create_server(("127.0.0.1", 0)) as frozen:
        mill_on_s3.project.configure(s3={"endpoint_url": f"http://127.0.0.1:{frozen.getsockname()[1]}", "attempts": 1})
        _, said = mill_on_s3("status")

    assert "has not answered" in said and "v1 in" in said
