import json

import pytest
from scipy.stats import binomtest

from tests.support.pdfs import write_pdf
from tests.support.project import checks, failure
from tidemill.core.files import read_jsonl
from tidemill.products.adapter.gates import knows_the_documents
from tidemill.products.adapter.intervals import change, share
from tidemill.products.adapter.knowledge import _scores
from tidemill.products.adapter.settings import AdapterSettings

THINGS = "pump valve gutter ledger cistern thread lantern filter frame rope".split()  # noqa: SIM905
LOOKS = "grey amber copper upper lower old new dry wet tall".split()  # noqa: SIM905


def verdict(trained, control, releases=None):
    """Each group is the number of questions, and of right answers by the base model and by the adapter."""

    def scores(count, base, adapter):
        return _scores([{"base_right": at < base, "adapter_right": at < adapter} for at in range(count)])

    found = {"trained": scores(*trained), "control": scores(*control)}
    found["net_gain"] = found["trained"]["gain"]["value"] - max(found["control"]["gain"]["value"], 0)
    return knows_the_documents.verdict({"knowledge": found, "release_knowledge": releases or {}}, AdapterSettings())


@pytest.mark.parametrize(
    ("trained", "control", "status", "words"),
    [
        ((100, 5, 40), (30, 2, 2), "passed", "adapter 40% (31% to 50%)"),
        ((100, 5, 40), (30, 2, 13), "failed", "beyond the control's"),
        ((20, 1, 3), (0, 0, 0), "failed", "by chance"),
        ((5, 0, 5), (5, 0, 0), "failed", "needs 20"),
    ],
)
def test_only_a_gain_beyond_the_control_and_beyond_chance_passes(trained, control, status, words):
    found = verdict(trained, control)

    assert (found.status, words in found.text) == (status, True), found.text


def test_knowing_clearly_less_than_a_release_fails():
    before, after = [at < 70 for at in range(100)], [at < 40 for at in range(100)]

    found = verdict((100, 5, 40), (30, 2, 2), {"v3": {"accuracy": share(before), "change": change(before, after)}})

    assert (found.status, "it knows less than v3" in found.text, "v3 70%" in found.text) == ("failed", True, True)


@pytest.mark.parametrize(("hits", "count"), [(0, 10), (7, 20), (150, 150)])
def test_the_interval_is_wilsons(hits, count):
    ours, theirs = share([at < hits for at in range(count)]), binomtest(hits, count).proportion_ci(method="wilson")

    assert (ours["low"], ours["high"]) == pytest.approx(theirs, abs=1e-4)


@pytest.mark.slow
def test_without_questions_the_gate_only_warns(adapter_project):
    result = adapter_project.materialize("*qlora_adapter_release")

    assert (checks(result)["knows_the_documents"], adapter_project.releases("qlora_adapter")) == ("warned", [1])


def write_facts(project, shift):
    for file in (project.folder / "pdfs").iterdir():
        file.unlink()
    facts = [
        f"The {thing} holds the {LOOKS[(at + shift) % 10]} comb near the marsh." for at, thing in enumerate(THINGS)
    ]
    write_pdf(project.folder / "pdfs/facts.pdf", " ".join(facts))


@pytest.mark.slow
def test_an_adapter_that_learnt_the_facts_is_released_and_one_that_learnt_others_is_not(adapter_project):
    asked = [
        {"question": f"What is the {thing} holds near near the marsh?", "answer": LOOKS[(at + 1) % 10]}
        for at, thing in enumerate(THINGS)
    ]
    (adapter_project.folder / "questions.jsonl").write_text("\n".join(map(json.dumps, asked)))
    learning = {
        "max_steps": 200,
        "learning_rate": 0.004,
        "lora_rank": 32,
        "batch_size": 16,
        "eval_steps": 200,
        "save_steps": 200,
        "prompts": [],
    }
    adapter_project.configure(
        documents={"confirm_loss_above": 1},
        instructions={"mix": {"continuation": 1, "qa": 400}, "system_prompt": ""},
        adapter=learning | {"questions": "questions.jsonl", "min_knowledge_questions": 8},
        gates={"qlora_adapter": {"beats_base_model": "off", "no_worse_than_release": "off"}},
    )

    write_facts(adapter_project, shift=1)
    assert checks(adapter_project.materialize("*qlora_adapter_release"))["knows_the_documents"] == "passed"
    quiz = adapter_project.artifact("qlora_adapter_knowledge")
    control = [row for row in read_jsonl(quiz.path / "answers.jsonl") if row["side"] == "validation"]
    assert control
    assert not any(row["adapter_right"] for row in control)
    assert quiz.manifest.views["knowledge_by_document"].rows[0]["source"] == "facts.pdf"

    adapter_project.materialize("*qlora_adapter", adapter={"max_steps": 2})
    known = adapter_project.artifact("qlora_adapter_comparison").metrics["release_knowledge"]["v1"]["accuracy"]
    assert known == pytest.approx(quiz.metrics["knowledge"]["trained"]["adapter"], abs=0.2)

    write_facts(adapter_project, shift=5)
    assert "knows_the_documents" in failure(adapter_project.materialize("*qlora_adapter_release"))
    assert adapter_project.releases("qlora_adapter") == [1]
