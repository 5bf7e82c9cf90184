"""Checkpoints that must not pass."""

import json
import shutil

import pytest

pytestmark = pytest.mark.slow
GATE, DOWN = "model.layers.0.mlp.gate_proj", "model.layers.1.mlp.down_proj"


def damaged(workshop, tensors=None, config=None):
    from safetensors.torch import load, save_file

    checkpoint = workshop.copy(workshop.build())
    if tensors:
        file = checkpoint.path / "model.safetensors"
        save_file({name: each for name, each in tensors(load(file.read_bytes())).items() if each is not None}, file)
    if config:
        stated = json.loads((checkpoint.path / "config.json").read_text())
        config(stated["quantization_config"])
        (checkpoint.path / "config.json").write_text(json.dumps(stated))
    return checkpoint


def scaled(suffix, factor):
    return lambda all: {n: (t.float() * factor).to(t.dtype) if n.endswith(suffix) else t for n, t in all.items()}


def test_the_whole_checkpoint_passes(workshop):
    assert workshop.failures(damaged(workshop)) == {}


def test_a_model_that_was_not_quantised_fails(workshop):
    checkpoint = damaged(workshop)
    shutil.copytree(workshop.folder / "qwen3", checkpoint.path, dirs_exist_ok=True)

    failures = workshop.failures(checkpoint)

    assert list(failures) == ["is_well_formed", "is_smaller"]
    assert "not quantised" in failures["is_well_formed"]


@pytest.mark.parametrize(("scale", "factor"), [("weight_global_scale", 0.25), ("input_global_scale", 1000)])
def test_scales_that_are_wrong_but_well_formed_fail_on_the_embeddings(workshop, scale, factor):
    failures = workshop.failures(damaged(workshop, scaled(scale, factor)))

    assert "keeps_embeddings" in failures
    assert "is_well_formed" not in failures


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (scaled(f"{DOWN}.weight_scale", float("nan")), "weight_scale holds a scale that is not a positive number"),
        (scaled(f"{DOWN}.input_global_scale", 0), "input_global_scale holds a scale that is not"),
        (scaled(f"{GATE}.weight_global_scale", 1.01), "differ in their weight_global_scale"),
        (scaled(f"{DOWN}.weight_packed", 0), "is all zeros"),
        (lambda all: all | {f"{DOWN}.input_global_scale": None}, "input_global_scale is missing"),
        (lambda all: all | {f"{DOWN}.weight_scale": all[f"{DOWN}.weight_scale"].float()}, "is torch.float32"),
        (lambda all: all | {f"{DOWN}.weight_packed": all[f"{DOWN}.weight_packed"][1:]}, "[63, 64]"),
        (lambda all: all | {f"{DOWN}.weight_zero_point": all[f"{DOWN}.weight_scale"].clone()}, "has no place"),
        (
            lambda all: {name.removeprefix("model."): each for name, each in all.items()},
            "model.embed_tokens.weight is missing",
        ),
    ],
)
def test_damaged_tensors_are_named(workshop, damage, fault):
    assert fault in workshop.failures(damaged(workshop, damage))["is_well_formed"]


BARE_NAMES = [f"layers.{at}.self_attn.{kind}_proj" for at in (0, 1) for kind in "qkvo"]


@pytest.mark.parametrize(
    ("damage", "fault"),
    [
        (lambda config: config.update(ignore=BARE_NAMES), "self_attn.k_proj.input_global_scale is missing"),
        (lambda config: config["ignore"].append("re:.*up_proj"), "only a part of it is ignored"),
        (lambda config: config.update(format="dense"), "format is not nvfp4-pack-quantized"),
        (
            lambda config: config["config_groups"]["group_0"].update(input_activations=None),
            "input_activations.num_bits",
        ),
        (lambda config: config["config_groups"]["group_0"].update(targets=["re:.*down_proj"]), "neither a target nor"),
    ],
)
def test_a_config_that_vllm_would_misread_is_named(workshop, damage, fault):
    assert fault in workshop.failures(damaged(workshop, config=damage))["is_well_formed"]


def test_lost_or_cut_files_fail_the_gates_and_do_not_crash_them(workshop):
    without_pooling, cut = damaged(workshop), damaged(workshop)
    shutil.rmtree(without_pooling.path / "1_Pooling")
    (cut.path / "model.safetensors").write_bytes((cut.path / "model.safetensors").read_bytes()[:-100])

    assert "pooling files are missing" in workshop.failures(without_pooling)["is_well_formed"]
    assert {"is_well_formed", "keeps_embeddings", "keeps_neighbours"} <= set(workshop.failures(cut))
