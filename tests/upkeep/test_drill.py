"""The short version of the fault drill."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from benchmarks.fault_site import KEY, Site
from benchmarks.faults import FAULTS, PHASES, namespace_command, schedule
from tests.support.project import ROOT
from tests.support.servers import program
from tidemill.core.store.locks import locked


def test_the_full_schedule_has_every_fault_and_covers_each_phase_from_end_to_end():
    moments = [moment for moments in schedule(0, 20) for moment in moments]

    assert len(moments) == 100 and {each.fault for each in moments} == set(FAULTS)
    for phase in PHASES:
        assert {int(each.share * 10) for each in moments if each.phase == phase} == set(range(10))


@pytest.mark.slow
def test_one_fault_in_each_phase_leaves_nothing_broken(tmp_path):
    program("minio"), program("gitea")
    if not namespace_command():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("`unshare --mount` is not allowed here")
    command = [sys.executable, "-m", "benchmarks.faults", "--moments=5", "--seed=2", f"--results={tmp_path}"]

    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)

    assert done.returncode == 0, done.stdout + done.stderr
    total = json.loads((tmp_path / "summary.json").read_text())[-1]
    assert (total["landed"], total["findings"]) == (5, 0)


@pytest.mark.slow
def test_the_inspection_sees_each_kind_of_fault(tmp_path, bucket, gitea, monkeypatch):
    site = Site(tmp_path, tmp_path / "project", bucket, gitea, store_on_s3=False)
    monkeypatch.setenv("TIDEMILL_HOME", str(site.home))
    for _ in range(2):
        site.add_document()
        assert site.project.materialize().success
    assert site.faults(settled=True) == []

    (site.project.artifact(KEY).path / "tokenizer.json").unlink()
    bucket.delete("out/v1/tokenizer.json")
    shutil.rmtree(site.folder / "v1")
    with locked(site.home / "locks/any"):
        kinds = [each.partition(":")[0] for each in site.faults(settled=True)]

    assert sorted(kinds) == ["half release", "lost release", "partial artifact", "stuck lock"]
