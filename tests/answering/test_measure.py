"""The measure of the whole stack."""

import json

import pytest

from tests.reranker.tiny import save_cross_encoder
from tests.support.project import ROOT, checks, failure
from tidemill.answering.evaluation.cases import derived, located
from tidemill.answering.gates import keeps_first_passage
from tidemill.answering.search.index import Index
from tidemill.answering.settings import AnsweringSettings
from tidemill.core.files import read_jsonl
from tidemill.data.instructions.questions import Question, contains
from tidemill.report.page import render

KEY = "answer_quality"


@pytest.fixture
def indexed(library):
    library.materialize("*search_index")
    built = library.artifact("search_index")
    return Index.open(built.path), built


@pytest.mark.parametrize(
    ("stated", "right"),
    [
        ({"answers": ["Quinces"]}, [("sub/orchard.pdf", 2)]),
        ({"answers": ["quinces"], "source": "Orchard.pdf"}, [("sub/orchard.pdf", 2)]),
        ({"answers": ["fruit"], "source": "sub\\orchard.pdf", "pages": [1]}, [("sub/orchard.pdf", 1)]),
        ({"answers": ["quinces"], "source": "chard.pdf"}, []),
        ({"answers": ["quinces"], "source": "kiln.pdf", "pages": [9]}, []),
        ({"answers": ["bananas"]}, []),
        ({"answers": ["a paraphrase"], "source": "orchard.pdf"}, []),
        ({"answers": ["a paraphrase"], "source": "orchard.pdf", "pages": [2]}, [("sub/orchard.pdf", 2)]),
    ],
)
def test_a_question_is_tied_to_the_passages_that_answer_it(indexed, stated, right):
    index, built = indexed

    case = located(Question(question="What grows?", **stated), index)

    assert [(built.manifest.documents[each.document], each.page) for each in case.right] == right


def test_derived_questions_are_answered_by_their_passage_and_spread_over_the_corpus(indexed):
    cases = derived(indexed[0], 20)

    assert len({case.right for case in cases}) == 20
    for case in cases:
        whole = f"{case.question.question.split(chr(34))[1]} {case.question.answers[0]}"
        assert all(contains(passage.text, [whole]) for passage in case.right)


@pytest.mark.parametrize(
    ("questions", "change", "status"),
    [(50, -0.05, "passed"), (50, -0.06, "failed"), (9, -0.3, "not_applicable"), (9, -0.9, "failed")],
)
def test_a_loss_beyond_the_tolerance_fails_and_on_few_questions_only_beyond_doubt(questions, change, status):
    interval = {"mean": change, "low": change, "high": change + 0.4, "questions": questions}
    metrics = {"searches_compressed": True, "right_first_change": interval}

    assert keeps_first_passage.verdict(metrics, AnsweringSettings()).status == status


@pytest.mark.slow
def test_all_three_releases_are_measured_against_their_originals_and_answer_together(with_embedder, tmp_path, ask):
    unjudged = dict.fromkeys(["keeps_ranking", "keeps_ndcg", "is_smaller", "is_faster"], "off")
    project = with_embedder.configure(
        products=["adapter", "embedder", "reranker"],
        reranker={"model": save_cross_encoder(tmp_path / "bert"), "threads": 1, "max_float_share": 0},
        gates={"int8_onnx": unjudged},
        answering={"min_questions": 12, "max_first_passage_drop": 1, "measured_passages": 1},
    )

    result = project.materialize()

    assert result.success, failure(result)
    measured = project.artifact(KEY)
    assert checks(result)["keeps_first_passage"] == "passed"
    assert len(measured.manifest.inputs) == 5
    assert {"right_answers"} < measured.metrics["stock"].keys() & measured.metrics["released"].keys()
    assert measured.metrics["same_first"] > 0.5
    rows = list(read_jsonl(measured.path / "questions.jsonl"))
    assert ["full_precision_answer" in row for row in rows] == [True] * 2 + [False] * 10
    assert list(ask("When does the ferry leave?")["stack"].values()) == [
        "nvfp4_checkpoint v1",
        "int8_onnx v1",
        "qlora_adapter v1",
    ]

    rows = [{"question": "Who?", "answer": "nobody"}, {"question": "When does the ferry go?", "answer": "noon"}]
    (project.folder / "questions.jsonl").write_text("\r\n".join(map(json.dumps, rows)), encoding="utf-16")
    project.configure(answering={"questions": "questions.jsonl"}).materialize(KEY)
    metrics = project.artifact(KEY).metrics
    assert project.built == [KEY]
    assert (metrics["questions"], metrics["questions_not_in_corpus"], metrics["passages"]) == (1, 1, 2)
    (project.folder / "questions.jsonl").write_text('{"answer": "nobody"}')
    assert "answering.questions" in failure(project.materialize(KEY))


@pytest.mark.slow
def test_the_real_embedder_and_reranker_find_the_right_page_for_the_example_questions(project):
    examples = ROOT / "examples"
    project.configure(
        products=["embedder", "reranker"],
        documents={"source": examples / "pdfs", "formats": ["pdf", "docx", "html"]},
        answering={"questions": examples / "questions.jsonl", "threads": 1, "candidates": 4},
        reranker={"threads": 1, "calibration_methods": ["minmax"], "test_queries": 20},
        benchmark={"tuning_queries": 4, "max_queries": 20},
        calibration={"samples": 16},
        embedder={"method": "rtn", "observer": "memoryless_minmax", "size_budget": 0},
        gates={"int8_onnx": {"is_faster": "off", "keeps_ndcg": "off"}, "nvfp4_checkpoint": {"keeps_ndcg": "off"}},
    )

    result = project.materialize()

    assert result.success, failure(result)
    metrics = project.artifact(KEY).metrics
    assert (metrics["questions"], metrics["questions_not_in_corpus"]) == (20, 0)
    assert metrics["released"]["right_first"] >= 0.9
    assert metrics["released"]["right_cited"] == 1
    assert project.artifact("int8_onnx_questions").metrics["your_questions"]["changes"]["ndcg"]["questions"] == 20
    assert (project.artifact("search_index").path / "embedder/model.onnx").is_file()
    page = render(project.load())[0]
    assert page.index("On your questions") < page.index('class="overview"')
