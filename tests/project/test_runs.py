"""Runs that overlap, are killed, or meet a corpus that has shrunk."""

import os
import signal
from copy import copy

import psutil
import pytest

from tests.support import project as harness
from tests.support.project import failure
from tests.support.servers import wait_until
from tests.support.workers import all_gone
from tidemill.engine.sources.losses import confirm


def test_a_run_reads_its_own_inputs_and_the_one_with_older_documents_is_not_current(mill, monkeypatch):
    project, later, perform = mill.project, copy(mill.project), harness.perform

    def overtake(request, **options):
        if request.key == "text_mix":
            monkeypatch.setattr(harness, "perform", perform)
            mill.add("gamma")
            assert later.materialize().success
        return perform(request, **options)

    monkeypatch.setattr(harness, "perform", overtake)
    mill.build()

    assert len(project.artifact(mill.KEY).manifest.documents) == 3
    assert project.releases(mill.KEY) == [1]
    assert len(project.load().release_dir(mill.KEY).artifact(1).manifest.documents) == 4


def test_nothing_trains_on_a_corpus_that_lost_most_documents_until_that_is_confirmed(mill):
    project = mill.project.configure(documents={"max_lost_share": 1})
    mill.build()
    (mill.pdfs / "alpha.pdf").unlink()
    (mill.pdfs / "beta.pdf").write_bytes(b"broken")

    for selection in ("*", mill.KEY):
        assert "lost 2 of the 3 documents behind v1" in failure(project.materialize(selection))
        assert mill.KEY not in project.built

    assert confirm(project.load()) == {mill.KEY: ["2 of its documents"]}
    mill.build()
    assert project.releases(mill.KEY) == [1, 2]


@pytest.mark.slow
def test_after_kill_9_no_worker_lives_and_two_runs_at_once_resume_and_train_once(adapter_project):
    project = adapter_project.configure(adapter={"max_steps": 80, "save_steps": 5, "eval_steps": 10})
    project.materialize("*instruction_dataset")
    home = project.load().home
    run = project.start("tidemill", "build")
    wait_until(
        lambda: run.poll() is not None or list(home.glob("checkpoints/*/checkpoint-[1-9]0/trainer_state.json")),
        "a checkpoint",
    )
    family = psutil.Process(run.pid).children(recursive=True)
    assert len(family) >= 2

    os.kill(run.pid, signal.SIGKILL)

    run.communicate()
    wait_until(lambda: all_gone(family), "the workers to die", seconds=20)
    assert not (home / "artifacts/qlora_adapter").exists()

    runs = [project.start("tidemill", "build", "qlora_adapter") for _ in range(2)]
    outputs = [each.communicate() for each in runs]

    said = " ".join(" ".join(stdout for stdout, _ in outputs).split())
    assert [each.returncode for each in runs] == [0, 0], outputs
    assert said.count("built qlora_adapter 80 steps") == said.count("reused qlora_adapter 80 steps") == 1
    assert project.artifact("qlora_adapter").metrics["resumed_from_step"] >= 10
    assert list((home / "checkpoints").iterdir()) == []
