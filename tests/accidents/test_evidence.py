"""The report, Dagster's pages and the sensor say what the runs found, and nothing better."""

import json
import shutil

import dagster as dg
import pytest

from tests.support.project import failure
from tidemill.report.page import render

STRICT, LAX = {"max_tokens_per_word": 1}, {"max_tokens_per_word": 10}


def first_lines(mill):
    headline = render(mill.project.load())[1]
    return headline.verdict.label, {title: " ".join(lines) for title, lines in headline.findings.items()}


def test_the_report_shows_each_runs_own_verdicts(mill):
    assert not mill.project.materialize(tokenizer=STRICT).success
    word, found = first_lines(mill)
    assert word == "Do not ship the new tokenizer"
    assert "few_tokens_per_word" in found["Failed"] and "few_tokens_per_word" not in found["Proven"]

    mill.project.configure(tokenizer=STRICT)
    mill.build(tokenizer=LAX)
    word, found = first_lines(mill)
    assert (word, found["Failed"]) == ("Ready to ship", "")
    assert "few_tokens_per_word" in found["Proven"]


@pytest.mark.parametrize(
    ("accident", "said"),
    [
        ("document", "saw 1 document since deleted"),
        ("source", "may have been deleted"),
        ("run", "The last run failed at pdf_corpus"),
        ("destination", "v1/README.md is missing"),
    ],
)
def test_the_report_is_not_ready_after(mill, tmp_path, accident, said):
    mill.project.configure(destinations={mill.KEY: [tmp_path / "out"]})
    mill.build()
    if accident == "document":
        (mill.pdfs / "secret.pdf").unlink()
    elif accident == "run":
        mill.project.materialize(documents={"source": str(tmp_path / "nowhere")})
    else:
        shutil.rmtree(mill.pdfs if accident == "source" else tmp_path / "out/v1")

    word, found = first_lines(mill)

    assert word == "Not ready to ship" and said in found["Failed"]


def test_the_report_is_not_ready_with_a_superseded_candidate(mill):
    mill.build("*text_mix")
    earlier = mill.store.refs.latest("text_mix")
    mill.add("gamma")
    mill.build()
    mill.store.refs.set_latest(earlier)  # as a slower run leaves it
    mill.build(f"{mill.KEY},{mill.KEY}_release")

    word, found = first_lines(mill)

    assert word == "Not ready to ship" and "read the sources later" in found["Failed"]


@pytest.mark.slow
def test_the_report_is_not_ready_with_no_answer_right(adapter_project, tmp_path):
    row = {"question": "Who?", "answer": "Nebuchadnezzar", "source": "doc-0.pdf", "page": 1}
    (tmp_path / "questions.jsonl").write_text(json.dumps(row))
    answering = {"questions": tmp_path / "questions.jsonl", "max_new_tokens": 2, "passages": 100, "candidates": 100}
    adapter_project.configure(answering=answering).materialize()

    done = adapter_project.cli("report")

    assert done.stdout.startswith("Not ready to ship.\nProven:")
    assert "None of 1 " in done.stdout and "knows_the_documents" in done.stdout.partition("Never measured:")[2]


@pytest.mark.slow
def test_build_doctor_status_and_the_report_name_other_files_and_a_lost_release(mill, tmp_path):
    mill.project.configure(destinations={mill.KEY: [tmp_path / "out"]})
    mill.build()
    for name in ("a.docx", "b.DOCX", "c.html", ".DS_Store"):
        (mill.pdfs / name).write_text("words")
    shutil.rmtree(tmp_path / "out/v1")

    done = {command: mill.project.cli(command) for command in ("doctor", "status", "report", "build")}

    assert all("2 .docx, 1 .html" in done[command].stdout for command in ("doctor", "report", "build"))
    assert all("is missing" in each.stdout for each in done.values())
    assert [each.returncode for each in done.values()] == [1, 1, 0, 0]
    assert (tmp_path / "out/current/tokenizer.json").exists()


def test_the_report_replaces_no_file_but_its_own(mill):
    before = (mill.pdfs / "alpha.pdf").read_bytes()

    assert mill("report", "--output", "pdfs/alpha.pdf")[0] == 2
    assert (mill.pdfs / "alpha.pdf").read_bytes() == before


@pytest.mark.slow
def test_dagsters_page_agrees_with_the_ledger(mill, tmp_path, monkeypatch):
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    (tmp_path / "dagster.yaml").touch()
    key = dg.AssetKey(f"{mill.KEY}_release")
    with dg.DagsterInstance.get() as instance:

        def page():
            (made,) = instance.fetch_materializations(key, limit=1).records
            last = max(made, *instance.fetch_observations(key, limit=1).records, made, key=lambda each: each.storage_id)
            shown = made.asset_materialization.metadata
            status = (last.asset_materialization or last.asset_observation).metadata["status"].value
            return shown["version"].value, shown["path"].value.rpartition("/")[2], status

        mill.build(instance=instance)
        mill.add("gamma")
        mill.build(instance=instance)
        mill("rollback", mill.KEY)
        assert page()[:2] == (1, "v1") and "held" in page()[2]
        mill.build(instance=instance)
        assert page()[0] == 1 and "waits for" in page()[2]
        mill.project.materialize(instance=instance, tokenizer=STRICT)
        assert page()[0] == 1 and "refused" in page()[2] and "few_tokens_per_word" in page()[2]
        mill("approve", mill.KEY)
        assert "held" not in page()[2]


def test_the_launchpad_can_turn_a_gate_off_and_gets_a_bad_settings_remedy_first(mill):
    mill.build(tokenizer=STRICT, gates={mill.KEY: {"few_tokens_per_word": False}})

    result = mill.project.materialize(tokenizer={"vocab_size": 3})

    (event,) = (each for each in result.all_events if each.is_resource_init_failure)
    said = event.event_specific_data.error.message
    assert "tokenizer.vocab_size: 3 is out of range" in said and "must be at least" in said
    assert "nearest valid value" not in failure(result)
