"""`tidemill evaluate`, and the user's questions as gates."""

import json
from dataclasses import replace

import pytest

from tests.support.project import checks, failure
from tidemill.answering.evaluation.cases import located
from tidemill.answering.evaluation.results import Result
from tidemill.answering.gates import keeps_your_answers, meets_your_floors
from tidemill.answering.settings import AnsweringSettings
from tidemill.core.files import write_jsonl
from tidemill.data.instructions.questions import Question
from tidemill.engine.asking.stack import Stack

SHEET = """\ufeffQuestion;Answer;Source;Page;Answerable\r
When does the ferry leave?;noon;ferry.pdf;2;\r
What was Tolvane's net revenue in 2022?;€7.21 million;Tolvane_2022.md;1;\r
\r
Who won the cup?;Leeds;sport.pdf;4;\r
What is the hotel limit in Zurich?;;;;no\r
Is the kiln hot?;;;;\r
"""


def test_each_measure_has_its_interval_and_each_miss_its_stage(office, tidemill):
    (office.folder / "questions.csv").write_text(SHEET, newline="")

    status, out, err = tidemill("evaluate", "questions.csv", "--json")

    assert status == 0, err
    report = json.loads(out)
    assert (list(report["stacks"]), report["questions"], report["without_evidence"]) == (["bm25", "stock"], 5, 1)
    stock = report["stacks"]["stock"]
    assert [round(stock["evidence_page"][name], 2) for name in ("low", "mean", "high", "questions")] == [
        0.21,
        0.67,
        0.94,
        3,
    ]
    assert (stock["right_answers"]["mean"], stock["right_abstentions"]["mean"]) == (1 / 3, 1)
    assert [(each["stage"], each["expected"]) for each in report["misses"]] == [
        ("misanswered", "€7.21 million"),
        ("not read", "Leeds"),
    ]
    assert "evidence page in first 5" in tidemill("evaluate", "questions.csv", "--answers", 0)[1]
    assert not (office.load().home / "releases/nvfp4_checkpoint/v1").exists()


def test_a_judge_decides_in_place_of_the_rules(office, tidemill, teacher):
    from tests.support.teacher import completion

    write_jsonl(office.folder / "questions.jsonl", [{"question": "When does the ferry leave?", "answer": "at midday"}])
    teacher.respond = lambda request: completion("Yes." if "at midday" in request and "at noon" in request else "No")
    teacher._answer = lambda body: teacher.respond(body["messages"][-1]["content"])

    for judge, right in (([], 0), (["--judge", teacher.url], 1)):
        report = json.loads(tidemill("evaluate", "questions.jsonl", "--json", *judge)[1])
        assert report["stacks"]["stock"]["right_answers"]["mean"] == right


def test_a_miss_is_told_by_how_far_its_evidence_came(office):
    stack = Stack.current(office.load())
    case = located(
        Question(question="When does the ferry leave?", source="ferry.pdf", pages=[2]), stack.retriever.value.index
    )
    found = stack.find(case.question.question)
    evidence, *others = found.hits

    assert Result(case, found, 3).miss == ""
    assert Result(case, replace(found, hits=[*others, evidence]), 3).miss == "outranked"
    assert Result(case, replace(found, hits=others, candidates=others), 3).miss == "not retrieved"


@pytest.mark.parametrize(
    ("mean", "high", "status"), [(-0.2, -0.05, "failed"), (-0.2, 0.02, "passed"), (-0.02, -0.01, "passed")]
)
def test_only_a_loss_that_is_both_large_and_beyond_doubt_is_refused(mean, high, status):
    metrics = {"your_questions": {"changes": {"ndcg": {"mean": mean, "low": -0.4, "high": high, "questions": 30}}}}

    assert keeps_your_answers.verdict(metrics, AnsweringSettings()).status == status


@pytest.mark.parametrize(
    ("figures", "status"),
    [({"right_answers": 0.5}, "passed"), ({"right_answers": 0.4}, "failed"), ({}, "failed"), (None, "failed")],
)
def test_a_floor_that_is_missed_or_could_not_be_measured_fails(figures, status):
    metrics = {} if figures is None else {"your_questions": {"figures": figures, "floors": ["right_answers"]}}

    assert meets_your_floors.verdict(metrics, AnsweringSettings(min_right_answers=0.5)).status == status


@pytest.mark.slow
def test_an_embedder_that_spoils_the_users_questions_is_refused_even_if_they_are_named_for_one_run(office, monkeypatch):
    from tidemill.products.embedder import quantize

    def quantize_and_spoil(settings, work, real=quantize.quantize):
        from safetensors.torch import load_file, save_file

        outcome, file = real(settings, work), work.out / "model.safetensors"
        weights = load_file(file)
        save_file(
            {name: each.flip(0) if "word_emb" in name else each for name, each in weights.items()},
            file,
            {"format": "pt"},
        )
        return outcome

    monkeypatch.setattr(quantize, "quantize", quantize_and_spoil)
    paraphrases = {
        "ferry.pdf": ["When can I take a boat?", "Ship departure hour?", "Price to sail across?", "Vessel fare?"],
        "kiln.pdf": ["Furnace temperature?", "How hot does pottery get fired?", "Oven heat?", "Ceramics firing?"],
        "router.pdf": ["Wifi location?", "Network hardware placement?", "Internet modem whereabouts?", "LAN gateway?"],
    }
    pages = {"ferry.pdf": 2, "kiln.pdf": 1, "router.pdf": 1}
    rows = [{"question": each, "source": name, "page": pages[name]} for name in pages for each in paraphrases[name]]
    write_jsonl(office.folder / "questions.jsonl", rows)
    others = ("keeps_embeddings", "keeps_neighbours", "keeps_ndcg")
    office.configure(
        products=["embedder"],
        calibration={"samples": 2},
        embedder={"size_budget": 0, "method": "rtn", "observer": "memoryless_minmax"},
        gates={"nvfp4_checkpoint": dict.fromkeys(others, "off")},
    )

    result = office.materialize(
        "*nvfp4_checkpoint_release", answering={"questions": "questions.jsonl", "candidates": 3}
    )

    assert checks(result)["keeps_your_answers"] == "failed", failure(result)
    assert "nDCG@10 changes by -" in failure(result) and office.releases("nvfp4_checkpoint") == []
