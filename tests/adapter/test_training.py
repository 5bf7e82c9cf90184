import json
from collections import Counter
from pathlib import Path

import pytest
import torch
from bitsandbytes.functional import dequantize_4bit
from safetensors.torch import load_file

from tests.support.project import checks, failure
from tidemill.core.models import checkpoints
from tidemill.data.instructions.chat import IGNORED, Chat
from tidemill.products.adapter import data, shape
from tidemill.products.adapter.gates import answers_are_sound
from tidemill.products.adapter.model import load_adapter, load_base
from tidemill.products.adapter.scoring import loss_on_labels, repetition
from tidemill.products.adapter.settings import AdapterSettings, TrainingSettings


def train(project, **adapter):
    project.build("*qlora_adapter", adapter=adapter)
    return project.artifact("qlora_adapter")


def test_the_base_model_is_really_nf4_and_a_cpu_unpacks_a_small_one_to_the_same_values(tiny_llama, monkeypatch):
    def weight():
        return load_base(tiny_llama, TrainingSettings(), gpu=False).model.layers[0].mlp.up_proj.weight

    unpacked = weight()
    monkeypatch.setattr(shape, "_MOST_UNPACKED_PARAMETERS", 0)
    packed = weight()

    assert (packed.dtype, packed.quant_state.quant_type, packed.quant_state.nested) == (torch.uint8, "nf4", True)
    assert torch.equal(unpacked, dequantize_4bit(packed.data, packed.quant_state))


def test_samples_in_one_row_do_not_see_each_other_and_the_loss_is_the_stock_one(tiny_llama):
    model = load_base(tiny_llama, TrainingSettings(compute_dtype="float32"), gpu=False)
    ids = torch.randint(2, 200, (2, 30), generator=torch.Generator().manual_seed(0))
    labels = ids.masked_fill(torch.arange(30) < 10, IGNORED)

    row = {"input_ids": ids.view(1, -1), "position_ids": torch.arange(30).repeat(1, 2)}
    together = loss_on_labels(model, labels.view(1, -1), **row)

    assert together.item() / 40 == pytest.approx(model(ids, labels=labels).loss.item(), rel=1e-5)


@pytest.mark.slow
def test_a_run_of_one_step_learns_something(adapter_project):
    weights = load_file(train(adapter_project, max_steps=1).path / "adapter_model.safetensors")

    assert all(weight.any() for name, weight in weights.items() if "lora_B" in name)


def test_what_truncation_costs_is_counted_and_the_loss_can_fall_on_all_tokens(tiny_llama):
    def sample(request, answer):
        return {"messages": [{"role": "user", "content": request}, {"role": "assistant", "content": answer}]}

    counts = Counter()
    samples = [sample("Hi", "Yes"), sample("Hi", "long " * 50), sample("long " * 50, "Yes")]

    rows = list(data.encode(samples, Chat(tiny_llama, False), 40, counts, all_tokens=True))

    assert (counts["samples"], counts["truncated"], counts["lost"]) == (2, 1, 1)
    assert all(row.labels == row.input_ids for row in rows)


@pytest.mark.slow
def test_a_resumed_run_ends_with_the_weights_of_an_unbroken_one(adapter_project, monkeypatch):
    unbroken = train(adapter_project, save_steps=4)
    weights = load_file(unbroken.path / "adapter_model.safetensors")
    adapter_project.load().store.remove(*unbroken.id)

    def break_while_saving(self, args, state, control, **_):
        if state.global_step == 8:
            (Path(args.output_dir) / "checkpoint-8/trainer_state.json").write_text("{")
            raise RuntimeError("power cut")

    with monkeypatch.context() as patch:
        patch.setattr(checkpoints.ProgressCallback, "on_save", break_while_saving)
        assert not adapter_project.materialize("qlora_adapter", adapter={"save_steps": 4}).success
    resumed = train(adapter_project, save_steps=4)

    assert resumed.metrics["resumed_from_step"] == 6
    torch.testing.assert_close(load_file(resumed.path / "adapter_model.safetensors"), weights)
    assert resumed.manifest.views["loss_curve"] == unbroken.manifest.views["loss_curve"]


@pytest.mark.slow
def test_training_ends_on_the_best_checkpoint_not_the_last(adapter_project):
    overfit = {"max_steps": 120, "eval_steps": 12, "save_steps": 50, "scheduler": "constant_with_warmup"}

    adapter = train(adapter_project, **overfit, end_on="best", selection_samples=100, validation_samples=100)

    curve = adapter.manifest.views["loss_curve"].series["validation"]
    step, best = min(curve, key=lambda point: point[1])
    assert adapter.metrics["best_step"] == step < 120
    measured = adapter_project.artifact("qlora_adapter_evaluation").metrics["validation_loss"]
    assert abs(measured - best) < abs(measured - curve[-1][1])


@pytest.mark.slow
def test_the_production_settings_train_a_tiny_model(adapter_project):
    adapter_project.configure(preset="production", adapter={"compute_dtype": "bfloat16"})

    adapter = train(adapter_project, device="cpu", max_length=256, max_steps=2, optimizer="paged_adamw_8bit")

    settings = json.loads((adapter.path / "training_metadata.json").read_text())["settings"]
    assert (settings["packing"], settings["lora_rank"], adapter.metrics["steps"]) == (True, 64, 2)
    assert json.loads((adapter.path / "adapter_config.json").read_text())["base_model_name_or_path"] == "tiny-llama"


@pytest.mark.slow
def test_the_token_budget_ends_the_epochs_early(adapter_project):
    adapter = train(adapter_project, max_steps=0, max_training_tokens=1500)

    assert 1200 < adapter.metrics["training_tokens"] < 2000


@pytest.mark.slow
def test_forgetting_general_text_fails_its_gate(adapter_project):
    ruined = {"learning_rate": 5.0, "max_general_loss_rise": 0.01}

    assert checks(adapter_project.materialize(adapter=ruined))["keeps_general_ability"] == "failed"


@pytest.mark.slow
def test_the_anchor_keeps_the_adapter_near_its_base_model_on_other_text(adapter_project):
    def moved(anchor):
        model, _ = load_adapter(train(adapter_project, anchor=anchor, max_steps=40, eval_steps=40, prompts=[]), "cpu")
        ids = torch.randint(2, 250, (8, 32), generator=torch.Generator().manual_seed(0))
        with model.disable_adapter():
            base = model(ids).logits.log_softmax(-1)
        return torch.nn.functional.kl_div(model(ids).logits.log_softmax(-1), base, reduction="sum", log_target=True)

    assert moved(anchor=5) < moved(anchor=0) / 2


@pytest.mark.parametrize(
    ("ids", "length", "status"), [(range(30), 80, "passed"), ([1, 2, 3] * 10, 80, "failed"), ([], 0, "failed")]
)
def test_an_empty_or_looping_answer_fails_its_gate(ids, length, status):
    metrics = {"answers": 1, "answer_repetition": repetition(list(ids)), "shortest_answer": length}

    assert answers_are_sound.verdict(metrics, AdapterSettings()).status == status


def test_a_layer_that_the_model_lacks_is_named(adapter_project):
    result = adapter_project.materialize(adapter={"target_modules": ["q_proj", "qkv"]})

    assert "the base model has no qkv. It has down_proj" in failure(result)


@pytest.mark.skipif(torch.cuda.is_available(), reason="this machine has a GPU")
def test_asking_for_a_gpu_where_there_is_none_is_an_error(adapter_project):
    assert "finds none" in failure(adapter_project.materialize(adapter={"device": "gpu"}))
