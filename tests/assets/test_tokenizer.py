"""The tokenizer product from end to end, through Dagster."""

import os

import pytest
from tokenizers import Tokenizer

from tests.support.project import ROOT, checks, failure, metadata
from tests.support.texts import sentences, write_texts
from tidemill.data.sources import streams

EVERYTHING = ["text_mix", "tokenizer_json", "tokenizer_json_evaluation"]
REPOSITORY = "hf://datasets/team/pretraining"


@pytest.fixture
def text_project(project):
    for language in ("hindi", "english"):
        write_texts(project.folder / f"text/{language}.jsonl", sentences(language, 400))
    languages = {language: {"sources": [f"text/{language}.jsonl"]} for language in ("hindi", "english")}
    return project.configure(products=["tokenizer"], tokenizer={"vocab_size": 480, "languages": languages})


@pytest.fixture
def repository(text_project, hub):
    """A private data set that is the source of the text and the destination of the release."""
    data = (text_project.folder / "text/hindi.jsonl").read_bytes()
    text_project.configure(
        tokenizer={"languages": {"hindi": {"sources": [REPOSITORY]}}, "vocab_size": 380},
        destinations={"tokenizer_json": [f"{REPOSITORY}/tokenizer"]},
    )
    return hub.create("team/pretraining", {"hindi/part-0.jsonl": data}, kind="dataset")


def test_the_example_documents_release_a_tokenizer_with_the_presets_defaults(project):
    documents = {"source": ROOT / "examples/pdfs", "formats": ["pdf", "docx", "html"]}
    result = project.configure(products=["tokenizer"], documents=documents).materialize()

    assert result.success, failure(result)
    release = project.load().release_dir("tokenizer_json").folder / "current"
    assert len(Tokenizer.from_file(str(release / "tokenizer.json")).encode(" mistloom")) == 1
    assert checks(result)["few_tokens_per_word"] == "passed"


@pytest.mark.slow
def test_a_tokenizer_alone_needs_no_pdfs_and_no_process_loads_torch(text_project, tmp_path):
    (tmp_path / "torch.py").write_text(f"open({str(tmp_path / 'loaded')!r}, 'w')")

    done = text_project.cli("build", env={"PYTHONPATH": f"{tmp_path}{os.pathsep}{ROOT}"})

    assert done.returncode == 0, done.stdout + done.stderr
    assert text_project.releases("tokenizer_json") == [1]
    assert "pdf_corpus" not in done.stdout
    assert not (tmp_path / "loaded").exists()


def test_each_change_rebuilds_only_what_it_touches(text_project):
    def rebuilt(**overrides):
        assert text_project.materialize(tokenizer=overrides).success
        return text_project.built

    assert rebuilt() == EVERYTHING
    (text_project.folder / "text/hindi.jsonl").touch()
    assert rebuilt(max_mix_drift=0.2, languages={"hindi": {"max_tokens_per_word": 9}}) == []
    assert rebuilt(samples=["A sentence."]) == EVERYTHING[2:]
    assert rebuilt(superwords=True) == EVERYTHING[1:]
    write_texts(text_project.folder / "text/hindi.jsonl", sentences("hindi", 400) * 2)
    assert rebuilt(superwords=True) == ["text_mix"]
    assert text_project.releases("tokenizer_json") == [1, 2]


def test_the_materialization_shows_the_mix_the_references_and_split_sentences(text_project, hub):
    text_project.materialize("+tokenizer_json", tokenizer={"vocab_size": 269})
    hub.create(
        "team/bytes", {"tokenizer.json": (text_project.artifact("tokenizer_json").path / "tokenizer.json").read_bytes()}
    )

    result = text_project.materialize(tokenizer={"references": ["team/bytes"], "samples": ["The pump 😀"]})

    shown = metadata(result, "tokenizer_json")
    assert "| hindi | team/bytes | 269 |" in shown["tokens_by_language"]
    assert "| team/bytes | 13 | T · h · e · ␣ · p · u · m · p · ␣ · 😀×4 |" in shown["samples"]
    assert shown["held_out.hindi.tokens_per_word"] < shown["references.team/bytes.hindi.tokens_per_word"]
    assert "| hindi | 50.0% | 50.0% |" in metadata(result, "text_mix")["mix"]


def test_a_release_into_the_data_set_that_it_came_from_rebuilds_nothing(text_project, repository):
    result = text_project.materialize()

    assert result.success, failure(result)
    published, commits = repository.files(), len(repository.commits)
    assert (
        published["tokenizer/tokenizer.json"]
        == (text_project.artifact("tokenizer_json").path / "tokenizer.json").read_bytes()
    )
    assert not any(str(text_project.folder).encode() in data for data in published.values())
    assert text_project.materialize().success
    assert (text_project.built, len(repository.commits)) == ([], commits)


def test_a_tokenizer_that_fails_a_gate_is_not_uploaded_even_by_the_release_alone(text_project, repository):
    together = text_project.materialize(tokenizer={"vocab_size": 269})
    alone = text_project.materialize("tokenizer_json_release")

    assert checks(together)["few_tokens_per_word"] == "failed"
    assert "few_tokens_per_word" in failure(together)
    assert "few_tokens_per_word" in failure(alone)
    assert len(repository.commits) == 1


def test_a_stream_that_breaks_halfway_fails_the_build_and_leaves_no_mix(text_project, repository, hub, monkeypatch):
    monkeypatch.setattr(streams, "PAUSES", (0,))
    hub.fault = lambda _, path: "cut" if path.endswith("part-0.jsonl") else None

    result = text_project.materialize()

    assert "hindi/part-0.jsonl" in failure(result)
    assert text_project.load().store.refs.latest("text_mix") is None
    assert len(repository.commits) == 1
