import json
import subprocess
import sys

import pytest
import torch
from peft import get_peft_model
from safetensors.torch import load_file

from tests.support.project import ROOT
from tidemill.products.adapter import trainer
from tidemill.products.adapter.attention import boundaries, keep_samples_apart
from tidemill.products.adapter.fused import fuse_adapters
from tidemill.products.adapter.layout import obstacles, shared_batch
from tidemill.products.adapter.model import load_base
from tidemill.products.adapter.scoring import loss_on_labels
from tidemill.products.adapter.settings import TrainingSettings
from tidemill.products.adapter.targets import lora_config

EXACT = {"gradient_accumulation_steps": 2, "max_steps": 8, "prompts": []}


def train(project, **adapter):
    """Both settings are incidental, so the artifact has to go before the next run."""
    project.build("*qlora_adapter", adapter=EXACT | adapter)
    artifact = project.artifact("qlora_adapter")
    weights = load_file(artifact.path / "adapter_model.safetensors")
    project.load().store.remove(*artifact.id)
    return artifact.manifest, weights


def losses(manifest):
    return [loss for _, loss in manifest.views["loss_curve"].series["training"]]


@pytest.mark.slow
def test_two_processes_train_what_one_does(adapter_project):
    (one, weights), (two, shared) = train(adapter_project), train(adapter_project, processes=2)

    assert (one.metrics["processes"], two.metrics["processes"]) == (1, 2)
    assert two.metrics["training_tokens"] == one.metrics["training_tokens"]
    assert losses(two) == pytest.approx(losses(one), rel=1e-3)
    torch.testing.assert_close(shared, weights, atol=2e-3, rtol=0)


@pytest.mark.slow
def test_a_sharded_model_trains_as_a_whole_one_and_its_checkpoint_resumes_without_sharding(tiny_llama, tmp_path):
    command = [sys.executable, "-m", "tests.adapter.sharded_on_cpu", tiny_llama, tmp_path]

    printed = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, check=True, timeout=300).stdout

    alone, sharded, moved = json.loads(printed.splitlines()[-1])
    assert (len(sharded), sharded) == (4, pytest.approx(alone, rel=1e-3))
    assert (len(moved), moved[:3]) == (4, pytest.approx(alone[:3], rel=1e-3))  # then its optimiser differs
    saved = (load_file(tmp_path / name / "checkpoint-4/adapter_model.safetensors") for name in ("alone", "sharded"))
    torch.testing.assert_close(*saved, atol=2e-3, rtol=0)


@pytest.mark.slow
def test_the_gpus_chunked_loss_on_packed_rows_is_the_cpus(adapter_project, monkeypatch):
    packed = {"packing": True, "max_length": 256, "gradient_checkpointing": True, "anchor": 1, "max_steps": 3}
    cpu, _ = train(adapter_project, **packed)
    monkeypatch.setattr(trainer, "CpuTrainer", trainer.Trainer)

    assert losses(train(adapter_project, **packed)[0]) == pytest.approx(losses(cpu), rel=1e-3)


def test_attention_sample_by_sample_gives_each_the_logits_that_it_has_alone(tiny_llama):
    model = load_base(tiny_llama, TrainingSettings(compute_dtype="float32"), gpu=False)
    samples = [torch.randint(2, 200, (1, size), generator=torch.Generator().manual_seed(size)) for size in (7, 1, 20)]
    alone = torch.cat([model(ids).logits for ids in samples], dim=1)
    positions = torch.cat([torch.arange(ids.shape[1]) for ids in samples])[None]

    keep_samples_apart(model, gpu=False)
    apart = boundaries(model, positions)

    assert [each.length for each in apart["samples"]] == [7, 1, 20]
    torch.testing.assert_close(model(torch.cat(samples, dim=1), position_ids=positions, **apart).logits, alone)


@pytest.mark.parametrize(
    ("batch", "passes", "processes", "each"), [(2, 8, 4, (2, 2)), (4, 1, 2, (2, 1)), (4, 3, 2, (3, 2))]
)
def test_a_step_has_the_same_samples_however_many_share_it(batch, passes, processes, each):
    settings = TrainingSettings(batch_size=batch, gradient_accumulation_steps=passes)

    assert shared_batch(settings, processes) == each
    assert "a multiple of 5" in next(obstacles(settings, {}, gpus=5))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_fused_adapter_on_unpacked_weights_has_the_gradients_of_pefts_on_packed_ones(tiny_llama, dtype):
    settings, ids = TrainingSettings(compute_dtype=dtype), torch.arange(2, 40)[None]
    gradients = []
    for layout in ("to_shard", "whole"):
        base = load_base(tiny_llama, settings, gpu=False, layout=layout)
        config = lora_config(base, settings)
        config.init_lora_weights = False
        torch.manual_seed(0)
        model = get_peft_model(base, config)
        fuse_adapters(model)
        assert any("forward" in vars(layer) for layer in model.modules() if hasattr(layer, "lora_A")) == (
            layout == "whole"
        )
        loss_on_labels(model, ids, input_ids=ids).backward()
        gradients.append(torch.cat([each.grad.flatten() for each in model.parameters() if each.requires_grad]))

    assert (gradients[0] - gradients[1]).norm() / gradients[0].norm() < (1e-4 if dtype == "float32" else 0.05)
