import json

import pytest

from tests.support.configs import LLAMA_70B
from tidemill.products.adapter.memory import training_gb
from tidemill.products.adapter.settings import TrainingSettings
from tidemill.products.adapter.shape import shape_of

PRODUCTION = TrainingSettings.model_validate({}, context={"preset": "production"})
FAMILIES = (
    "llama mistral qwen2 qwen3 gemma2 gemma3_text phi phi3 olmo2 cohere starcoder2 gpt2 gpt_bigcode gptj gpt_neox "
    "opt bloom falcon mpt mixtral qwen2_moe qwen3_moe deepseek_v3"
)


@pytest.mark.parametrize("family", FAMILIES.split())
def test_a_config_alone_gives_the_weights_that_transformers_builds(family):
    import torch
    from transformers import AutoConfig, AutoModelForCausalLM
    from transformers.pytorch_utils import Conv1D

    config = AutoConfig.for_model(family)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    layers = [each for each in model.base_model.modules() if isinstance(each, torch.nn.Linear | Conv1D)]
    shape = shape_of(json.loads(config.to_json_string()))
    assert shape.parameters == pytest.approx(model.num_parameters(), rel=0.02)
    assert shape.linear_weights == pytest.approx(sum(each.weight.numel() for each in layers), rel=0.02)


def test_a_multimodal_config_is_read_for_its_text_model():
    assert shape_of({"model_type": "llava", "text_config": LLAMA_70B}) == shape_of(LLAMA_70B)
    assert shape_of(LLAMA_70B).parameters == pytest.approx(70.55e9, rel=0.001)


@pytest.mark.parametrize("config", [{}, {"hidden_size": "wide"}, LLAMA_70B | {"num_hidden_layers": -1}])
def test_a_config_without_dimensions_gives_no_figure(config):
    assert training_gb(config, PRODUCTION, gpus=1, sharded=False) == 0


def test_only_sharding_lets_more_gpus_hold_more():
    one = training_gb(LLAMA_70B, PRODUCTION, gpus=1, sharded=False)
    assert training_gb(LLAMA_70B, PRODUCTION, gpus=4, sharded=False) == one
    assert one / 4 < training_gb(LLAMA_70B, PRODUCTION, gpus=4, sharded=True) < 0.6 * one


@pytest.mark.parametrize(
    "change",
    [
        {"gradient_checkpointing": False},
        {"double_quantization": False},
        {"compute_dtype": "float32"},
        {"optimizer": "adamw_torch"},
        {"lora_rank": 128},
        {"batch_size": 4},
        {"max_length": 4096},
    ],
    ids=str,
)
def test_each_setting_that_costs_memory_raises_the_figure(change):
    changed = PRODUCTION.model_copy(update=change)
    before, after = (training_gb(LLAMA_70B, each, gpus=1, sharded=False) for each in (PRODUCTION, changed))
    assert after > before + 1
