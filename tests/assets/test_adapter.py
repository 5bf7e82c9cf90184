"""The adapter product from end to end, through Dagster, on a tiny model."""

import json

import pytest

from tests.support.models import save_tiny_llama
from tests.support.pdfs import write_corpus
from tests.support.project import checks, failure, metadata

EVERYTHING = [
    "pdf_corpus",
    "question_set",
    "grounded_samples",
    "instruction_dataset",
    "qlora_adapter",
    "qlora_adapter_evaluation",
    "qlora_adapter_knowledge",
    "qlora_adapter_questions",
]
RUINED = {"learning_rate": 5.0}


def test_pdfs_become_a_release_that_stock_peft_loads(adapter_project, tiny_llama):
    from peft import PeftModel
    from transformers import AutoModelForCausalLM, AutoTokenizer

    result = adapter_project.materialize()

    assert result.success, failure(result)
    release = adapter_project.load().release_dir("qlora_adapter").folder / "current"
    model = PeftModel.from_pretrained(AutoModelForCausalLM.from_pretrained(tiny_llama), release)
    ids = AutoTokenizer.from_pretrained(release)("The grey pump feeds the old tank.", return_tensors="pt").input_ids
    with model.disable_adapter():
        before = model(ids, labels=ids).loss
    assert model(ids, labels=ids).loss < before
    recorded = json.loads((release / "training_metadata.json").read_text())
    assert recorded["steps"] == 12 and recorded["train_loss"] > 0 and recorded["validation_loss"] > 0
    assert "beats_base_model" in (release / "README.md").read_text()


@pytest.mark.slow
def test_the_materialization_shows_the_curve_and_the_answers(adapter_project):
    result = adapter_project.materialize(adapter={"prompts": ["What feeds the tank?"]})

    shown = metadata(result, "qlora_adapter")
    assert shown["loss_curve"].startswith("![loss_curve](data:image/png;base64,")
    assert "| prompt | before | after |" in shown["answers_before_and_after"]
    assert "What feeds the tank?" in shown["answers_before_and_after"]
    assert shown["validation_loss"] < shown["base_validation_loss"]
    assert "Continue this passage" in metadata(result, "instruction_dataset")["sample_rows"]


@pytest.mark.slow
def test_each_change_rebuilds_only_what_it_touches(adapter_project):
    def rebuilt(**overrides):
        adapter_project.materialize("*qlora_adapter_release", **overrides)
        return adapter_project.built

    assert rebuilt() == EVERYTHING
    assert rebuilt() == []
    assert rebuilt(adapter={"min_improvement": 0.02, "save_steps": 3}) == []
    assert rebuilt(adapter={"prompts": ["Why?"]}) == ["qlora_adapter_evaluation"]
    (adapter_project.folder / "pdfs/doc-0.pdf").touch()
    assert rebuilt() == ["pdf_corpus"]
    (adapter_project.folder / "pdfs/empty.pdf").touch()
    assert rebuilt() == ["pdf_corpus", "instruction_dataset"]
    assert adapter_project.releases("qlora_adapter") == [1]
    assert rebuilt(adapter={"learning_rate": 0.011}) == [*EVERYTHING[4:], "qlora_adapter_comparison"]
    assert adapter_project.releases("qlora_adapter") == [1, 2]
    assert rebuilt(adapter={"learning_rate": 0.011}) == []


def test_release_launched_alone_still_refuses_a_ruined_adapter(adapter_project):
    adapter_project.materialize()
    trained = adapter_project.materialize("*qlora_adapter", adapter=RUINED)

    result = adapter_project.materialize("qlora_adapter_release")

    assert checks(trained)["beats_base_model"] == "failed"
    assert not result.success
    assert "qlora_adapter is not released. beats_base_model" in failure(result)
    assert adapter_project.ledger("qlora_adapter").current == 1
    assert adapter_project.artifact("qlora_adapter").manifest.settings["learning_rate"] == 5.0


@pytest.mark.slow
def test_a_gate_set_to_warn_or_off_lets_the_release_through_and_is_recorded(adapter_project):
    strict = {"min_improvement": 0.99, "min_answer_characters": 10_000}
    assert not adapter_project.materialize(adapter=strict).success

    modes = {"qlora_adapter": {"beats_base_model": "warn", "answers_are_sound": "off"}}
    assert adapter_project.materialize(adapter=strict, gates=modes).success

    recorded = {
        each.gate: (each.mode, each.status) for each in adapter_project.ledger("qlora_adapter").releases[0].verdicts
    }
    assert recorded["beats_base_model"] == ("warn", "warned")
    assert recorded["answers_are_sound"] == ("off", "not_applicable")


@pytest.mark.slow
def test_too_little_validation_text_fails_and_says_how_much_is_needed(adapter_project):
    result = adapter_project.materialize(adapter={"min_validation_tokens": 50_000})

    assert "it needs 50,000" in failure(result)


@pytest.mark.slow
def test_a_tolerance_does_not_compound_over_releases(adapter_project):
    def release(steps, tolerance):
        return adapter_project.materialize(adapter={"max_steps": steps, "max_release_loss_rise": tolerance})

    release(40, 1)
    release(8, 1)
    assert adapter_project.releases("qlora_adapter") == [1, 2]

    result = release(9, 0.05)

    rises = adapter_project.artifact("qlora_adapter_comparison").metrics["loss_rise_over"]
    assert rises["v2"] < 0.05 < rises["v1"]
    assert "relative rise over v1" in failure(result)


@pytest.mark.slow
def test_a_release_is_not_compared_on_text_that_it_saw(adapter_project):
    adapter_project.materialize()

    adapter_project.materialize(instructions={"seed": 7, "validation_share": 0.5})

    assert adapter_project.artifact("qlora_adapter_comparison").metrics["samples_a_release_saw"] > 0


@pytest.mark.slow
def test_comparison_applies_after_an_addition_but_not_after_a_deletion_or_with_another_base(adapter_project, tmp_path):
    def comparison(**overrides):
        evaluations = adapter_project.materialize(**overrides).get_asset_check_evaluations()
        return next(each.description for each in evaluations if each.check_name == "no_worse_than_release")

    assert comparison() == "there is no earlier release"
    write_corpus(adapter_project.folder / "pdfs", documents=1, first=9)
    assert "relative rise over v1" in comparison()
    (adapter_project.folder / "pdfs/doc-0.pdf").unlink()
    assert "since been deleted" in comparison()
    assert "another base model" in comparison(adapter={"base_model": str(save_tiny_llama(tmp_path / "other", seed=1))})


def test_a_step_launched_before_its_input_exists_names_it(adapter_project):
    assert "instruction_dataset has not been built yet" in failure(adapter_project.materialize("qlora_adapter"))
