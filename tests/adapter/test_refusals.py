"""What would fail once the model had loaded is refused before its weights are fetched."""

import json
import shutil

import pytest
import torch

from tests.support.configs import LLAMA_70B
from tests.support.project import failure
from tidemill.core.errors import TidemillError
from tidemill.core.models import kernels
from tidemill.core.models.pinned import PinnedModel
from tidemill.products.adapter.saving import vllm_options
from tidemill.products.adapter.settings import TrainingSettings
from tidemill.products.adapter.trainer import OneGpuConfig


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"target_modules": ["q_proj", "lm_head"]}, "lm_head's own weights, so it cannot be adapted"),
        ({"target_modules": ["qkv_proj"]}, "the base model has no qkv_proj. It has down_proj,"),
        ({"processes": 3}, "3 processes cannot share a step of 2 samples"),
    ],
)
def test_settings_that_the_trainer_cannot_take_cost_no_download(adapter_project, tiny_llama, hub, settings, cause):
    hub.create("team/base", {path.name: path.read_bytes() for path in tiny_llama.iterdir()})

    result = adapter_project.materialize("*qlora_adapter", adapter={"base_model": "team/base", **settings})

    assert cause in failure(result)
    assert not any(path.endswith(".safetensors") for _, path, _ in hub.requests)


def test_one_process_takes_one_gpu_of_several(tmp_path):
    config = OneGpuConfig(str(tmp_path), use_cpu=True, per_device_train_batch_size=2)
    assert config.device == torch.device("cpu")

    config._n_gpu = 8  # what transformers notes on a machine with eight

    assert (config.n_gpu, config.train_batch_size) == (1, 2)


@pytest.mark.parametrize(("layers", "gpus"), [(80, 4), (8, 1)])
def test_the_cards_vllm_command_has_enough_gpus(tmp_path, layers, gpus):
    (tmp_path / "config.json").write_text(json.dumps(LLAMA_70B | {"num_hidden_layers": layers}))
    base = PinnedModel(name="llama", revision="", folder=tmp_path)

    assert vllm_options(base, TrainingSettings()) == f"--tensor-parallel-size {gpus}"


def test_a_missing_compiler_or_missing_headers_are_named(monkeypatch, tmp_path):
    kernels.require_compiler()

    monkeypatch.setattr(kernels.sysconfig, "get_path", lambda _: str(tmp_path))
    with pytest.raises(TidemillError, match=r"Python\.h.*python3-dev"):
        kernels.require_compiler()

    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setattr(shutil, "which", lambda _: None)
    with pytest.raises(TidemillError, match="There is no C compiler"):
        kernels.require_compiler()
