"""Quantising tiny models of each architecture."""

import json

import pytest

from tests.embedder.models import EOS, QUERY_PROMPT, save_tiny_embedder
from tidemill.core.errors import TidemillError
from tidemill.products.embedder.settings import QuantizationSettings

pytestmark = pytest.mark.slow

pytestmark = pytest.mark.slow


def tensors_of(folder):
    from safetensors.torch import load_file

    return {name: each for file in folder.glob("*.safetensors") for name, each in load_file(file).items()}


def packed_layers(checkpoint):
    return sorted(name.removesuffix(".weight_packed") for name in tensors_of(checkpoint.path) if "packed" in name)


@pytest.mark.parametrize(
    ("family", "layers", "pooling"),
    [
        (
            "Llama",
            ["model.layers.0.mlp.down_proj", "model.layers.0.mlp.gate_proj", "model.layers.0.mlp.up_proj"],
            "lasttoken",
        ),
        ("Bert", ["encoder.layer.0.intermediate.dense", "encoder.layer.0.output.dense"], "mean_tokens"),
        ("XLMRoberta", ["encoder.layer.0.intermediate.dense", "encoder.layer.0.output.dense"], "mean_tokens"),
    ],
)
def test_the_mlp_of_each_architecture_is_found_and_a_bare_model_gets_pooling(
    workshop, tmp_path, family, layers, pooling
):
    checkpoint = workshop.build(model=str(save_tiny_embedder(tmp_path / "model", family, num_hidden_layers=1)))

    assert packed_layers(checkpoint) == layers
    assert json.loads((checkpoint.path / "1_Pooling/config.json").read_text())[f"pooling_mode_{pooling}"]
    metrics = workshop.measure(checkpoint)
    assert metrics["faults"] == []
    assert 0.97 < metrics["mean_cosine"] < 1


def test_calibration_sees_the_pooled_token_and_the_query_prompt(workshop):
    from tidemill.products.embedder.encoder import load
    from tidemill.products.embedder.quantize import calibration_samples

    workshop.build()
    encoder = load(workshop.folder / "qwen3", QuantizationSettings(max_length=40), "cpu")

    samples = [
        each["input_ids"][0].tolist() for each in calibration_samples(encoder, workshop.built["calibration_set"].path)
    ]

    prompt = encoder.tokenizer(QUERY_PROMPT, add_special_tokens=False).input_ids
    assert {ids[-1] for ids in samples} == {EOS}
    assert max(map(len, samples)) == 40
    assert [ids[: len(prompt)] == prompt for ids in samples] == [False] * 8 + [True] * 3


def test_gptq_has_less_error_than_rounding_to_nearest(workshop):
    rounded = workshop.measure(workshop.build(method="rtn", observer="memoryless_minmax"))

    assert 1 - workshop.measure(workshop.build())["mean_cosine"] < 0.9 * (1 - rounded["mean_cosine"])


def test_the_budget_goes_to_the_layer_that_hurts_most_which_keeps_its_own_weights(workshop, tmp_path):
    from safetensors.torch import save_file

    model = save_tiny_embedder(tmp_path / "model")
    weights = tensors_of(model)
    for layer, factor in enumerate((0.05, 20)):
        weights[f"layers.{layer}.mlp.down_proj.weight"] *= factor
    save_file(weights, tmp_path / "changed")
    (tmp_path / "changed").replace(model / "model.safetensors")
    plain = workshop.build(model=str(model))

    kept = workshop.build(model=str(model), size_budget=0.1)

    assert kept.metrics["kept_layers"] == ["layers.1.mlp.down_proj"]
    name = "layers.1.mlp.down_proj.weight"
    assert tensors_of(kept.path)[f"model.{name}"].equal(weights[name])
    assert plain.metrics["weight_bytes"] < kept.metrics["weight_bytes"] <= 1.1 * plain.metrics["weight_bytes"]
    before, after = (1 - workshop.measure(each)["mean_cosine"] for each in (plain, kept))
    predicted = next(row["error"] for row in kept.manifest.views["sensitivity"].rows if row["kept"])
    assert before - after == pytest.approx(predicted, rel=0.5)


def test_stated_layers_pooling_and_prompts_reach_a_sharded_folder(workshop, monkeypatch):
    monkeypatch.setattr("tidemill.products.embedder.saving._LARGEST_SHARD", "100KB")

    checkpoint = workshop.build(
        targets=["re:.*mlp.*", "layers.0.self_attn.o_proj"],
        keep=["layers.1.*.up_proj"],
        pooling="mean",
        query_prompt="q: ",
    )

    assert [name.removeprefix("model.layers.") for name in packed_layers(checkpoint)] == [
        *("0.mlp.down_proj", "0.mlp.gate_proj", "0.mlp.up_proj", "0.self_attn.o_proj", "1.mlp.down_proj")
    ]
    assert (checkpoint.path / "model.safetensors.index.json").exists()
    assert json.loads((checkpoint.path / "1_Pooling/config.json").read_text())["pooling_mode_mean_tokens"]
    assert '{"query": "q: "}' in (checkpoint.path / "README.md").read_text()
    assert workshop.failures(checkpoint) == {}


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"targets": ["mlp.down_proj", "re:.*fc1"]}, r"re:.\*fc1 matches no layer. Choose from: .*mlp.gate_proj"),
        ({"targets": ["gate_proj"]}, "vLLM runs gate_proj, up_proj as one layer"),
        ({"keep": ["mlp.*"]}, "leaves no layer"),
    ],
)
def test_patterns_that_cannot_work_are_an_error(workshop, settings, error):
    with pytest.raises(TidemillError, match=error):
        workshop.build(**settings)


def test_a_model_that_cannot_be_quantised_is_refused_with_the_cause(workshop, tmp_path):
    with pytest.raises(TidemillError, match="is quantised already"):
        workshop.build(model=str(workshop.build().path))
    with pytest.raises(TidemillError, match=r"groups of 16, and layers.0.mlp.down_proj has 100"):
        workshop.build(model=str(save_tiny_embedder(tmp_path / "uneven", intermediate_size=100)))


def test_a_models_own_code_does_not_run_unasked(workshop, tmp_path):
    model = save_tiny_embedder(tmp_path / "model")
    (model / "custom.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    config = json.loads((model / "config.json").read_text())
    custom = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    (model / "config.json").write_text(json.dumps(config | custom))

    with pytest.raises(TidemillError, match=r"set embedder\.trust_remote_code"):
        workshop.build(model=str(model))

    assert not (tmp_path / "ran").exists()
