import json
import re
from pathlib import Path

import pytest

from tests.support.artifacts import KEY, offer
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


def test_path_gives_the_last_artifact_whatever_its_gates_said_and_the_current_release(mill):
    assert mill("path", "tokenizer_json")[0] == mill("path", "tokenizer_json_release")[0] == 1
    assert mill("path", "tokeniser_json") == (2, "tokeniser_json is no asset. Did you mean tokenizer_json?\n")
    mill.build()
    mill.project.materialize(tokenizer={"vocab_size": 300, "max_tokens_per_word": 1})

    def vocab_size(key):
        manifest = Path(mill("path", key)[1].strip(), "manifest.json")
        return json.loads(manifest.read_text())["settings"]["vocab_size"]

    assert (vocab_size("tokenizer_json"), vocab_size("tokenizer_json_release")) == (300, 330)
    assert "is not released. few_tokens_per_word" in mill("status")[1]


def test_status_exits_1_once_changes_have_been_unreleased_for_too_long(mill):
    mill.build()
    status, said = mill("status")
    assert (status, "v1 in" in said, "unreleased" in said) == (0, True, False)

    mill.add("gamma")
    status, said = mill("status")
    assert (status, "unreleased" in said) == (0, True)

    mill.project.configure(automation={"overdue_hours": 0})
    status, said = mill("status", "--json")
    assert (status, json.loads(said)["products"][mill.KEY]["overdue"]) == (1, True)

    mill.build()
    assert mill("status")[0] == 0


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
def test_build_ends_with_a_summary_or_a_cause_and_never_a_traceback(mill):
    project = mill.project.configure(automation={"approval": ["tokenizer"]})
    mill.build("*tokenizer_json")

    def run(*arguments, env=None):
        done = project.cli(*arguments, env=env)
        assert "Traceback" not in done.stdout + done.stderr
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    status, said = run("build")
    assert (status, "reused tokenizer_json" in said, "waiting tokenizer_json_release" in said) == (0, True, True)
    status, said = run("approve", "tokenizer_json")
    assert (status, "released tokenizer_json_release v1 in" in said) == (0, True)
    status, said = run("build", env={"TIDEMILL_TOKENIZER__MAX_TOKENS_PER_WORD": "1"})
    assert (status, "is not released. few_tokens_per_word" in said) == (1, True)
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


@pytest.mark.slow
def test_build_shows_both_models_answers_as_text(adapter_project, tmp_path):
    (tmp_path / "questions.csv").write_text("question,answer\n[bold]Who?\x1b,Nobody\n")
    adapter_project.configure(answering={"questions": tmp_path / "questions.csv", "max_new_tokens": 2})
    adapter_project.materialize("*qlora_adapter")
    adapter_project.configure(answering={"max_new_tokens": 3})

    said = adapter_project.cli("build", "qlora_adapter").stdout

    assert [text in said for text in ("base model", "[bold]Who?", "Nobody", "\x1b")] == [True, True, True, False]
