import json
import re
from pathlib import Path

import pytest

from tests.support.artifacts import KEY, offer
from tests.support.pdfs import write_corpus
from tidemill.cli import main
from tidemill.data.documents.readers import FORMATS
from tidemill.engine.project import load_project


@pytest.fixture
def tidemill(project, monkeypatch, capsys):
    monkeypatch.chdir(project.folder)

    def run(*arguments):
        capsys.readouterr()
        status = main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("preset", ["laptop", "production"])
def test_init_writes_settings_whose_every_commented_line_is_the_presets_value(tidemill, tmp_path, preset):
    assert tidemill("init", tmp_path / "new", "--preset", preset)[0] == 0
    file = tmp_path / "new/tidemill.toml"
    written = load_project(file=file).settings

    file.write_text(re.sub(r"(?m)^# (\w+ = .+)$", r"\1", file.read_text()))

    assert load_project(file=file).settings == written
    assert written.preset == preset
    assert written.documents.formats == list(FORMATS)
    assert (tmp_path / "new/workspace.yaml").exists()
    assert tidemill("init", tmp_path / "new") == (2, f"{file} exists already. Edit it, or name another folder.\n")


@pytest.mark.slow
def test_path_gives_the_last_artifact_whatever_its_gates_said_and_the_current_release(adapter_project, tidemill):
    assert tidemill("path", "qlora_adapter")[0] == tidemill("path", "qlora_adapter_release")[0] == 1
    assert tidemill("path", "qlora_adaptor") == (2, "qlora_adaptor is no asset. Did you mean qlora_adapter?\n")
    adapter_project.materialize()
    adapter_project.materialize(adapter={"learning_rate": 5.0})

    def rate(key):
        return json.loads(Path(tidemill("path", key)[1].strip(), "manifest.json").read_text())["settings"][
            "learning_rate"
        ]

    assert (rate("qlora_adapter"), rate("qlora_adapter_release")) == (5.0, 0.01)
    assert "is not released. beats_base_model" in tidemill("status")[1]


@pytest.mark.slow
def test_status_exits_1_once_changes_have_been_unreleased_for_too_long(adapter_project, tidemill):
    adapter_project.materialize()
    status, said = tidemill("status")
    assert (status, "v1 in" in said, "unreleased" in said) == (0, True, False)

    write_corpus(adapter_project.folder / "pdfs", documents=1, first=9)
    status, said = tidemill("status")
    assert (status, "unreleased" in said) == (0, True)

    adapter_project.configure(automation={"overdue_hours": 0})
    status, said = tidemill("status", "--json")
    assert (status, json.loads(said)["products"][KEY]["overdue"]) == (1, True)

    adapter_project.materialize()
    assert tidemill("status")[0] == 0


def test_releases_rollback_and_approve(project, tidemill):
    for data in (b"a", b"b"):
        offer(project, {"weights": data})

    assert tidemill("rollback", "adapter", "v1")[0] == 0

    listed = json.loads(tidemill("releases", KEY, "--json")[1])[KEY]
    assert [(each["version"], each["state"], each["current"]) for each in listed] == [
        (1, "released", True),
        (2, "withdrawn", False),
    ]
    assert "score is 1" in tidemill("releases")[1]
    assert tidemill("approve", KEY)[0] == 0
    assert not project.ledger(KEY).held
    assert tidemill("approve", KEY) == (2, f"{KEY} has nothing that waits for approval.\n")


@pytest.mark.slow
def test_build_ends_with_a_summary_or_a_cause_and_never_a_traceback(adapter_project):
    project = adapter_project.configure(automation={"approval": ["adapter"]})
    project.materialize("*qlora_adapter")

    def run(*arguments, env=None):
        done = project.cli(*arguments, env=env)
        assert "Traceback" not in done.stdout + done.stderr
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    status, said = run("build")
    assert (status, "reused qlora_adapter" in said, "waiting qlora_adapter_release" in said) == (0, True, True)
    status, said = run("approve", "qlora_adapter")
    assert (status, "released qlora_adapter_release v1 in" in said) == (0, True)
    status, said = run("build", env={"TIDEMILL_ADAPTER__MIN_IMPROVEMENT": "0.99"})
    assert (status, "is not released. beats_base_model" in said) == (1, True)
    assert run("build", "pdf_corpsu") == (
        2,
        "pdf_corpsu is no asset of this project's products. Did you mean pdf_corpus?",
    )
    assert run("build", env={"TIDEMILL_ADAPTER__EPOCH": "1"}) == (
        2,
        "adapter.epoch: no such setting. Did you mean epochs?",
    )
    (project.folder / "bad").mkdir()
    (project.folder / "bad/\x1b[31m.pdf").write_text("text")
    status, said = run("build", env={"TIDEMILL_DOCUMENTS__SOURCE": "bad"})
    assert (status, "none of them usable" in said, "\x1b" in said) == (1, True, False)
