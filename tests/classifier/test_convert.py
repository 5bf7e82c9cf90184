"""Conversion: what the folder holds, which models it takes, and what it leaves behind."""

import json
import random
import shutil

import coremltools as ct
import pytest
import torch
from coremltools.converters.mil.frontend.torch import ops
from transformers.models.bert import modeling_bert
from transformers.models.deberta_v2 import modeling_deberta_v2 as deberta

from benchmarks.classifier_models import train
from tests.classifier.models import (
    SENTENCES,
    build_packages,
    failed_gates,
    save_extractor,
    save_sequence_classifier,
    tiny_extractor,
    write_examples,
)
from tidemill.classifier.package import read_spec
from tidemill.core.errors import TidemillError
from tidemill.products.classifier import tracing

pytestmark = pytest.mark.slow


def shapes(features):
    names = {65568: "float32", 131104: "int32"}
    return {each.name: (names[(kind := each.type.multiArrayType).dataType], list(kind.shape)) for each in features}


def test_an_extractor_package_has_the_documented_inputs_outputs_and_metadata(extractor_packages):
    spec = read_spec(extractor_packages.path / "classifier_fp32_L96_H4_K8.mlpackage")

    assert spec.specificationVersion == ct.target.iOS17
    assert shapes(spec.description.input) == {
        "input_ids": ("int32", [1, 96]),
        "attention_mask": ("int32", [1, 96]),
        "marker_indices": ("int32", [1, 4, 8]),
        "marker_mask": ("float32", [1, 4, 8]),
    }
    assert shapes(spec.description.output) == dict.fromkeys(("logits", "probabilities"), ("float32", [1, 4, 8]))
    metadata = spec.description.metadata
    assert (metadata.author, metadata.license, metadata.userDefined["source_model"]) == (
        "tidemill",
        "unknown",
        "router",
    )
    assert json.loads(metadata.userDefined["buckets"]) == {"main": {"length": 96, "heads": 4, "options": 8}}
    assert failed_gates(extractor_packages.metrics) == {}


def test_a_sequence_classifier_carries_its_labels_and_its_licence(bert_packages):
    spec = read_spec(bert_packages.path / "classifier_fp16_L16.mlpackage")

    assert list(shapes(spec.description.input)) == ["input_ids", "attention_mask"]
    assert json.loads(spec.description.metadata.userDefined["labels"]) == ["Cold", "Mild", "Warm"]
    assert spec.description.metadata.license == "mit"
    card = (bert_packages.path / "README.md").read_text()
    assert card.startswith("---\nlicense: mit\n")
    assert "| 2 | Warm |" in card
    assert "let length = 32" in card
    assert failed_gates(bert_packages.metrics) == {}


def test_the_report_has_sizes_errors_versions_the_runtime_and_each_case(extractor_packages):
    report = json.loads((extractor_packages.path / "conversion-fp32_L96_H4_K8.json").read_text())

    files = (extractor_packages.path / report["package"]).rglob("*")
    assert report["package_bytes"] == sum(file.stat().st_size for file in files if file.is_file())
    assert report["native_parameters"] > report["exported_parameters"] > 0
    assert report["wrapper_max_logit_error"] < 1e-4
    assert report["versions"]["coremltools"] == ct.__version__
    assert report["runtime"] in ("MIL evaluator", "Core ML")
    cases = report["buckets"][0]["cases"]
    assert len(cases) == report["buckets"][0]["fitting"] > 20
    assert all(case["labels_agree"] and case["max_confidence_error"] < 1e-4 for case in cases)


def test_opening_a_package_with_coremltools_leaves_its_bytes(bert_packages, copy_of):
    package = copy_of(bert_packages) / "classifier_fp16_L16.mlpackage"

    assert ct.models.MLModel(str(package), skip_model_load=True).author == "tidemill"
    assert (package / "Manifest.json").read_bytes() == (
        bert_packages.path / package.name / "Manifest.json"
    ).read_bytes()


def test_libraries_are_restored_when_a_conversion_fails(tmp_path, extractor, bert, monkeypatch):
    def state():
        attention = deberta.DisentangledSelfAttention.disentangled_attention_bias
        others = deberta.DebertaV2Encoder.get_rel_pos, modeling_bert.create_bidirectional_mask
        return torch.finfo, ops._cast, deberta.scaled_size_sqrt, attention, *others

    def refuse(*_, **__):
        during.append(state())
        raise RuntimeError("no such op")

    before, during = state(), []
    for model, library, name in ((extractor, torch.jit, "trace"), (bert, torch.jit, "trace"), (bert, ct, "convert")):
        with monkeypatch.context() as patch:
            patch.setattr(library, name, refuse)
            with pytest.raises(TidemillError, match="cannot be converted to Core ML: no such op"):
                build_packages(tmp_path, model=model)
        assert during[-1] != before
        assert state() == before


def test_a_change_for_tracing_that_moves_the_logits_stops_the_build(tmp_path, bert, monkeypatch):
    monkeypatch.setattr(tracing, "MASKED", -1.0)

    with pytest.raises(TidemillError, match=r"traced wrapper is .* away from the native logits"):
        build_packages(tmp_path, model=bert)


def test_a_length_without_positions_or_without_room_is_refused(tmp_path, bert, extractor):
    with pytest.raises(TidemillError, match="1024 is more than the 512 tokens"):
        build_packages(tmp_path, model=bert, lengths=[1024])
    with pytest.raises(TidemillError, match="no example fits in 8 tokens"):
        build_packages(tmp_path, model=extractor, lengths=[8])


def test_a_model_without_a_trained_head_or_with_damaged_weights_is_refused(tmp_path, bert):
    from transformers import AutoModel

    folder = shutil.copytree(bert, tmp_path / "encoder")
    AutoModel.from_pretrained(bert).save_pretrained(folder)
    with pytest.raises(TidemillError, match="has no weights for classifier"):
        build_packages(tmp_path, model=folder)

    (folder / "model.safetensors").write_bytes(b"version https://git-lfs")
    with pytest.raises(TidemillError, match="encoder cannot be loaded"):
        build_packages(tmp_path, model=folder)


def test_code_that_comes_with_an_extractor_does_not_run_unasked(tmp_path, extractor):
    folder = shutil.copytree(extractor, tmp_path / "model")
    config = folder / "encoder_config/config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"auto_map": {"AutoModel": "own.Encoder"}}))

    with pytest.raises(TidemillError, match=r"set classifier\.trust_remote_code"):
        build_packages(tmp_path, model=folder)


@pytest.mark.parametrize(
    ("architecture", "config"),
    [
        ("distilbert", {"hidden_dim": 64, "problem_type": "multi_label_classification"}),
        ("roberta", {"hidden_act": "silu"}),
        ("mpnet", {}),
        ("modernbert", {"local_attention": 8, "global_attn_every_n_layers": 2, "classifier_pooling": "mean"}),
        ("deberta-v2", {"relative_attention": True, "pos_att_type": ["c2p", "p2c"], "conv_kernel_size": 3}),
    ],
)
def test_other_architectures_convert_and_agree(tmp_path, architecture, config):
    model = save_sequence_classifier(tmp_path / "model", architecture, **config)

    metrics = build_packages(tmp_path, model=model, lengths=[24], max_examples=16).metrics

    assert metrics["buckets"]["fp16_L24"]["confidence_error"] < 0.02
    assert metrics["buckets"]["fp16_L24"]["overflow"] is None


def test_a_boundary_extractor_keeps_its_temperature(tmp_path):
    model = save_extractor(tmp_path / "model", architecture="boundary")
    config = json.loads((model / "config.json").read_text())
    config["boundary_head"]["classification_temperature"] = 0.25
    (model / "config.json").write_text(json.dumps(config))

    metrics = build_packages(tmp_path, model=model, precisions=["fp32"], max_examples=12).metrics

    assert metrics["buckets"]["fp32_L64_H4_K8"]["confidence_error"] < 1e-4


def test_three_buckets_in_one_package_share_their_weights(tmp_path):
    # A real model's weights dwarf its graph, of which each function has its own.
    model = save_extractor(tmp_path / "model", vocabulary=24_000, hidden_size=96, num_hidden_layers=1)
    settings = {"model": model, "precisions": ["fp16", "int8"], "max_examples": 24}

    one = build_packages(tmp_path, lengths=[48], **settings).metrics
    three = build_packages(tmp_path, lengths=[48, 64, 128], multifunction=True, **settings)

    for precision in settings["precisions"]:
        assert three.metrics["package_bytes"][precision] <= 1.05 * one["package_bytes"][f"{precision}_L48_H4_K8"]
    assert len(three.metrics["buckets"]) == 6
    # Random weights leave near ties, which any rounding may turn.
    assert (
        failed_gates(
            three.metrics,
            max_changed_share={"fp16": 0.1, "int8": 0.2},
            max_confidence_error={"fp16": 0.01, "int8": 0.02},
        )
        == {}
    )
    spec = read_spec(three.path / "classifier_fp16.mlpackage")
    assert spec.specificationVersion == ct.target.iOS18
    assert {each.name for each in spec.description.functions} == {"L48_H4_K8", "L64_H4_K8", "L128_H4_K8"}


def test_a_trained_extractor_keeps_its_decisions_in_every_precision(tmp_path):
    topics, moods = ["money", "travel", "food"], ["angry", "polite"]

    def draw(chance):
        topic, mood = chance.choice(topics), chance.sample(moods, chance.randint(1, 2))
        truth = {"topic": [topic], "tone": mood}
        tasks = {"topic": {"labels": topics}, "tone": {"labels": moods, "multi_label": True}}
        asked = chance.sample(list(tasks), chance.randint(1, 2))
        text = " ".join([chance.choice(SENTENCES[:20]).split()[0], topic, *mood])
        return {
            "text": text,
            "tasks": {name: tasks[name] for name in asked},
            "labels": {name: truth[name] for name in asked},
        }

    train(tiny_extractor(initializer_range=0.1).eval(), draw, steps=250, batch_size=8).save_pretrained(
        str(tmp_path / "model")
    )
    examples = write_examples(tmp_path / "examples.jsonl", [draw(random.Random(seed)) for seed in range(1, 61)])

    precisions = ["fp32", "fp16", "int8", "lut6"]
    metrics = build_packages(
        tmp_path, "production", model=tmp_path / "model", examples=examples, precisions=precisions
    ).metrics

    # Training differs from CPU to CPU, and may leave one near tie among these hundred decisions.
    assert failed_gates(metrics, min_accuracy=0.7, max_changed_share={"fp16": 0.015, "int8": 0.03}) == {}
    assert metrics["buckets"]["fp32_L128_H4_K8"]["changed"] == 0
    sizes = [metrics["package_bytes"][f"{each}_L128_H4_K8"] for each in precisions]
    assert sizes == sorted(set(sizes), reverse=True)
