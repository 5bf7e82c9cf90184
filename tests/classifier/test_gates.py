"""Packages that are wrong in each way that the gates are there to see."""

import json

import numpy as np
import pytest
import torch

from tests.classifier.models import (
    SENTENCES,
    build_packages,
    failed_gates,
    save_extractor,
    write_examples,
)
from tidemill.classifier.package import SPEC, WEIGHTS, read_spec
from tidemill.classifier.runtime import Classifier
from tidemill.core.errors import TidemillError
from tidemill.products.classifier import tracing, wrappers
from tidemill.products.classifier.verify import verify

pytestmark = pytest.mark.slow

PACKAGE = "classifier_fp16_L32.mlpackage"


def test_damaged_weights_fail_and_only_their_package_is_named(bert_packages, copy_of):
    folder = copy_of(bert_packages)
    operations = next(
        iter(read_spec(folder / PACKAGE).mlProgram.functions["main"].block_specializations.values())
    ).operations
    weight = next(each for each in operations if "output_dense_weight" in each.outputs[0].name)
    start = weight.attributes["val"].blobFileValue.offset + 64  # past the blob's header
    with (folder / PACKAGE / WEIGHTS / "weight.bin").open("r+b") as file:
        file.seek(start)
        file.write(np.random.default_rng(0).normal(size=1024).astype(np.float16).tobytes())

    failed = failed_gates(verify(folder))

    assert set(failed) == {"labels_agree", "confidence_is_close"}
    assert "fp16_L32" in failed["labels_agree"]
    assert "fp16_L16" not in failed["labels_agree"]


def test_weights_that_were_cut_short_are_an_error(bert_packages, copy_of):
    folder = copy_of(bert_packages)
    weights = folder / PACKAGE / WEIGHTS / "weight.bin"
    weights.write_bytes(weights.read_bytes()[:5000])

    with pytest.raises(TidemillError, match=PACKAGE):
        verify(folder)


@pytest.mark.parametrize("model", ["bert", "extractor"])
def test_an_attention_mask_that_overflows_fp16_fails(tmp_path, monkeypatch, request, model):
    monkeypatch.setattr(tracing, "MASKED", torch.finfo(torch.float32).min)

    artifact = build_packages(tmp_path, model=request.getfixturevalue(model), max_examples=12)

    assert "NaN or infinity" in failed_gates(artifact.metrics)["outputs_are_finite"]
    with pytest.raises(TidemillError, match="gave NaN or infinity"):
        Classifier(artifact.path).classify("Hello", {"a": ["b", "c"]} if model == "extractor" else None)


def test_two_labels_swapped_in_the_metadata_fail(bert_packages, copy_of):
    folder = copy_of(bert_packages)
    spec = read_spec(folder / PACKAGE)
    spec.description.metadata.userDefined["labels"] = json.dumps(["Warm", "Mild", "Cold"])
    (folder / PACKAGE / SPEC).write_bytes(spec.SerializeToString())

    assert "labels_agree" in failed_gates(verify(folder))


def test_two_labels_swapped_in_the_graph_fail(tmp_path, extractor, monkeypatch):
    from tidemill.products.classifier import convert

    forward, order = wrappers.ExtractorWrapper.forward, torch.tensor([1, 0, *range(2, 8)])
    monkeypatch.setattr(convert, "TOLERANCE", 1e9)  # or the wrapper's own check would stop it first
    monkeypatch.setattr(
        wrappers.ExtractorWrapper,
        "forward",
        lambda self, ids, mask, markers, used: forward(self, ids, mask, markers.index_select(2, order), used),
    )

    assert "labels_agree" in failed_gates(build_packages(tmp_path, model=extractor, max_examples=20).metrics)


def test_a_native_model_with_one_answer_proves_nothing(tmp_path):
    model = save_extractor(tmp_path / "untrained", initializer_range=0.002, num_hidden_layers=1)

    failed = failed_gates(build_packages(tmp_path, model=model, precisions=["fp32"], max_examples=30).metrics)

    assert "same answer to every example" in failed["native_answers_vary"]


def test_accuracy_is_judged_where_there_are_true_labels(bert_packages, tmp_path):
    classifier = Classifier(bert_packages.path)
    rows = [{"text": text, "label": classifier.classify(text).labels["label"][0]} for text in SENTENCES[1:11]]
    rows[0]["label"] = "Cold" if rows[0]["label"] != "Cold" else "Warm"

    metrics = verify(bert_packages.path, write_examples(tmp_path / "own.jsonl", [*rows, {"text": "No label here."}]))

    assert (metrics["buckets"]["fp16_L32"]["labelled"], metrics["buckets"]["fp16_L32"]["accuracy"]) == (10, 0.9)
    assert "accuracy_holds" in failed_gates(metrics, min_accuracy=0.95)
    assert "accuracy_holds" not in failed_gates(metrics)
    metrics["buckets"]["fp16_L32"]["native_accuracy"] = 1.0
    assert "must be at least 0.98" in failed_gates(metrics)["accuracy_holds"]


def test_a_bucket_that_no_example_fits_fails_unchecked(bert_packages, tmp_path):
    rows = [{"text": " ".join([word] * 20)} for word in ("money", "travel", "food")]

    failed = failed_gates(verify(bert_packages.path, write_examples(tmp_path / "long.jsonl", rows)))

    assert "fp16_L16: none of the 3 examples fits" in failed["examples_fit"]
    assert "fp16_L32: too little data: 3 examples that fit, and it needs 4" in failed["examples_fit"]
    assert "fp16_L16: no example fits" in failed["labels_agree"]


def test_size_and_the_share_that_fits_have_thresholds(bert_packages):
    failed = failed_gates(bert_packages.metrics, max_package_mb=0.01, min_fit_share=0.99)

    assert set(failed) == {"size_is_within_limit", "examples_fit"}
