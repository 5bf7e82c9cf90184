"""Tuning the embedder and the reranker, from end to end, on tiny models."""

import json
import re

import pytest
from safetensors.torch import load_file
from sentence_transformers import CrossEncoder, SentenceTransformer

from tests.reranker.tiny import save_cross_encoder
from tests.support.pdfs import prose, write_corpus
from tests.support.project import checks, failure
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.core.models.checkpoints import ProgressCallback
from tidemill.data.tuning.examples import query_digest, trained_queries
from tidemill.engine.planning.plan import plan_of
from tidemill.report.page import render

pytestmark = pytest.mark.slow
TRUSTED = {"beats_stock_model": "warn", "keeps_general_search": "warn"}


@pytest.fixture
def tuning(with_embedder):
    return with_embedder.configure(embedder={"tune": True, "tuning_tokens": 6000})


def with_questions(project):
    """Each quotes a sentence, which even a tiny model learns to find, and BM25 cannot: every page has every word."""
    rows = [
        {"question": sentence, "answer": sentence, "source": f"doc-{number}.pdf"}
        for number in range(4)
        for sentence in prose(f"{number}-0").split(". ")[:4]
    ]
    write_jsonl(project.folder / "questions.jsonl", rows)
    return project.configure(answering={"questions": "questions.jsonl", "measured_questions": 16})


def weights(project, key):
    return load_file(project.artifact(key).path / "model.safetensors")


def test_without_questions_the_stock_model_is_compressed_and_the_report_says_why(tuning):
    result = tuning.build("*nvfp4_checkpoint_release")

    assert checks(result)["beats_stock_model"] == "warned"
    assert tuning.artifact("nvfp4_checkpoint").manifest.resolved["model"]["stored"] is None
    assert tuning.releases("nvfp4_checkpoint") == [1]
    assert SentenceTransformer(str(tuning.artifact("tuned_embedder").path)).encode("A pump.").shape == (64,)
    page = render(tuning.load())[0]
    assert "Set answering.questions or instructions.teacher. The stock model is used in its place." in page
    assert {each.action for each in plan_of(tuning.load(), ["nvfp4_checkpoint"]).builds} == {"reuse"}


def test_a_ruined_tuning_is_never_released(tuning):
    result = with_questions(tuning).build("*nvfp4_checkpoint_release", embedder={"learning_rate": 50})

    assert "warned" in (checks(result)["beats_stock_model"], checks(result)["keeps_general_search"])
    assert "tuned_embedder" not in tuning.artifact("nvfp4_checkpoint").manifest.inputs


def test_a_tuned_embedder_is_released_in_three_forms_kept_for_one_more_pdf_and_erased_with_its_documents(
    tuning, tidemill
):
    gates = {"tuned_embedder": TRUSTED, "nvfp4_checkpoint": {"other_formats_match": "warn"}}
    tuning.configure(embedder={"outputs": ["bf16", "onnx"], "lora_rank": 4}, gates=gates).build(
        "*search_index,*nvfp4_checkpoint_release"
    )
    tuned, release = tuning.artifact("tuned_embedder"), tuning.load().release_dir("nvfp4_checkpoint").folder / "current"

    stock = load_file(tuning.load().settings.embedder.model + "/model.safetensors")
    changed = {
        name for name, each in load_file(release / "bf16/model.safetensors").items() if not each.equal(stock[name])
    }
    assert changed == {name for name in stock if name.endswith("proj.weight")}
    assert (
        min(each["mean_cosine"] for each in tuning.artifact("nvfp4_checkpoint_evaluation").metrics["outputs"].values())
        > 0.97
    )
    card, example = (release / "README.md").read_text(), {}
    exec(re.findall(r"```python(.*?)```", card, re.DOTALL)[1].replace("path/to/this/folder", str(release)), example)
    assert (example["vector"].shape, "Share it only with" in card) == ((64,), True)
    assert len(tuned.manifest.documents) == 6  # of seven

    write_corpus(tuning.folder / "pdfs", documents=1, first=9)
    tuning.build("*search_index,*nvfp4_checkpoint_release")
    assert not {"tuned_embedder", "nvfp4_checkpoint"} & set(tuning.built)
    tuning.build("tuned_embedder", tuning={"retune": True})
    assert "tuned_embedder" in tuning.built

    name = min(
        set(tuned.manifest.documents.values()) & set(tuning.artifact("tuned_embedder").manifest.documents.values())
    )
    (tuning.folder / "pdfs" / name).unlink()
    assert "tuned_embedder" in tidemill("trace", name)[1]
    tuning.build("*search_index,*nvfp4_checkpoint_release")
    assert name not in tuning.artifact("tuned_embedder").manifest.documents.values()
    assert tidemill("gc", "--erase", name)[0] == 0
    assert not tuned.path.exists()


def test_the_teachers_questions_judge_where_the_user_has_none_and_none_of_them_is_trained_on(tuning, teacher):
    tuning.configure(instructions={"teacher": teacher.url}, answering={"min_judged_questions": 5})

    result = tuning.build("*tuned_embedder")

    (verdict,) = (each for each in result.get_asset_check_evaluations() if each.check_name == "beats_stock_model")
    assert "which are the teacher's" in verdict.description
    items = list(read_jsonl(tuning.artifact("question_set").path / "questions.jsonl"))
    trained = trained_queries(tuning.artifact("tuned_embedder"))
    assert {row["side"] for row in items if query_digest(row["question"]) in trained} == {"train"}


def test_the_users_pairs_are_trained_on_masked_but_never_a_test_question(tuning):
    with_questions(tuning)
    tested = json.loads((tuning.folder / "questions.jsonl").read_text().splitlines()[0])["question"]
    pairs = f"Query,Passage\n{tested.upper()},A pump.\nWho is ann@quay.example.org?,Ann keeps the ledger.\n"
    (tuning.folder / "pairs.csv").write_text(pairs)

    tuning.build("*tuned_embedder", tuning={"pairs": "pairs.csv"}, embedder={"tuning_tokens": 50_000})

    trained = trained_queries(tuning.artifact("tuned_embedder"))
    assert (query_digest("Who is [EMAIL]?") in trained, query_digest(tested) in trained) == (True, False)
    measured = tuning.artifact("tuned_embedder_questions").metrics["tuning"]
    assert (measured["whose"], measured["questions"], {"search", "alone", "general"} <= measured.keys()) == (
        "yours",
        16,
        True,
    )


def test_a_stopped_tuning_resumes_to_the_weights_of_an_unbroken_one(tuning, monkeypatch):
    tuning.configure(embedder={"tuning_tokens": 50_000, "learning_rate": 0.01}).build("*tuned_embedder")
    unbroken = weights(tuning, "tuned_embedder")
    tuning.load().store.remove(*tuning.artifact("tuned_embedder").id)

    def stop(self, args, state, control, **_):
        if state.global_step == 2:
            raise RuntimeError("The power is cut.")

    with monkeypatch.context() as patched:
        patched.setattr(ProgressCallback, "on_step_begin", stop, raising=False)
        assert "The power is cut" in failure(tuning.materialize("*tuned_embedder"))
    tuning.build("*tuned_embedder")

    assert tuning.artifact("tuned_embedder").metrics["resumed_from_step"] == 2
    assert all(each.allclose(unbroken[name], atol=1e-3) for name, each in weights(tuning, "tuned_embedder").items())


@pytest.mark.parametrize("lora_rank", [0, 2])
def test_a_tuned_reranker_is_what_gets_exported(library, tmp_path, lora_rank):
    stock = save_cross_encoder(tmp_path / "bert")
    reranker = {
        "model": stock,
        "tune": True,
        "tuning_tokens": 4000,
        "learning_rate": 0.01,
        "lora_rank": lora_rank,
        "threads": 1,
    }
    project = with_questions(library).configure(
        products=["reranker"], reranker=reranker, gates={"tuned_reranker": TRUSTED}
    )

    assert checks(project.build("*fp32_onnx"))["matches_pytorch"] == "passed"

    tuned, pair = project.artifact("tuned_reranker"), [("The pump?", "The grey pump feeds the tank.")]
    assert project.artifact("fp32_onnx").manifest.resolved["model"]["revision"] == tuned.manifest.digest
    assert project.artifact("fp32_onnx").manifest.documents == tuned.manifest.documents != {}
    assert CrossEncoder(str(tuned.path)).predict(pair) != CrossEncoder(str(stock)).predict(pair)
    assert project.artifact("tuned_reranker_questions").metrics["tuning"]["search"]["questions"] == 16
