import json
import shutil

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.reranker.tiny import PAIRS, pytorch_logits
from tidemill.products.reranker.calibrate import calibrate
from tidemill.products.reranker.encoder import recognise
from tidemill.products.reranker.graphs import MODEL, save
from tidemill.products.reranker.prepare import prepare
from tidemill.products.reranker.quantize import write_dynamic, write_static
from tidemill.products.reranker.runtime import PairTokenizer, Session, batch_effect
from tidemill.products.reranker.settings import QuantizationSettings
from tidemill.products.reranker.streamline import streamlined


def rewritten(file, folder, out):
    model = streamlined(recognise(ir.load(file).graph, json.loads((folder / "config.json").read_text())))
    return Session(save(model, out / "lean.onnx"), 1)


def prepared(folder, scratch, settings):
    probe = PairTokenizer(folder, 64).batch(PAIRS[:4])
    return prepare(folder, probe, Session(folder / MODEL, 1).scores(probe), settings, scratch)


def quantised(folder, scratch, **settings):
    settings = QuantizationSettings(threads=1, **settings)
    model, tokenizer = prepared(folder, scratch, settings), PairTokenizer(folder, 64)
    ranges = calibrate(model, (tokenizer.batch([pair]) for pair in PAIRS), settings)
    write_static(model, ranges[settings.calibration_methods[0]], (), settings, scratch / "int8" / MODEL)
    return scratch / "int8" / MODEL


@pytest.fixture(scope="module")
def int8(exported, tmp_path_factory):
    folder = exported()[1]
    return Session(quantised(folder, tmp_path_factory.mktemp("int8")), 1), PairTokenizer(folder, 64)


@pytest.mark.parametrize(("family", "labels"), [("bert", 1), ("xlm-roberta", 2)])
def test_the_rewritten_graph_gives_pytorchs_logits(exported, tmp_path, family, labels):
    source, folder = exported(family, labels)
    pairs = [*PAIRS, ("The <pad> pump", "The old <pad> tank.")]  # RoBERTa gives this token no position

    logits = rewritten(folder / MODEL, folder, tmp_path).run(PairTokenizer(folder, 64).batch(pairs))[0]

    np.testing.assert_allclose(logits, pytorch_logits(source, pairs), atol=1e-4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("options", [{"dynamo": False, "opset_version": 14}, {"dynamo": True, "verbose": False}])
def test_graphs_from_other_exporters_are_recognised(exported, tmp_path, options):
    import torch
    from transformers import AutoModelForSequenceClassification

    source, folder = exported()
    batch = PairTokenizer(folder, 64).batch(PAIRS)
    model = AutoModelForSequenceClassification.from_pretrained(source)
    tensors = {name: torch.from_numpy(each) for name, each in batch.items()}
    free = {name: {0: "batch", 1: "length"} for name in batch}
    options = options | {"dynamic_shapes" if options["dynamo"] else "dynamic_axes": free}
    torch.onnx.export(model, (), tmp_path / MODEL, kwargs=tensors, input_names=list(batch), **options)

    logits = rewritten(tmp_path / MODEL, folder, tmp_path).run(batch)[0]

    np.testing.assert_allclose(logits, pytorch_logits(source, PAIRS), atol=1e-4)


def test_a_graph_that_only_looks_like_bert_is_left_as_it_is(exported, tmp_path, caplog):
    folder = shutil.copytree(exported()[1], tmp_path / "fp32", copy_function=shutil.copyfile)
    model = onnx.load(folder / MODEL)
    next(node for node in model.graph.node if node.op_type == "Tanh").op_type = "Relu"
    onnx.save(model, folder / MODEL)

    assert not prepared(folder, tmp_path, QuantizationSettings(threads=1)).streamlined
    assert "does not score as a standard encoder" in caplog.text


@given(st.lists(st.sampled_from(PAIRS), min_size=1, max_size=9), st.integers(0, 64))
def test_a_score_is_the_same_in_any_batch_and_with_any_padding(int8, pairs, length):
    session, tokenizer = int8

    together = session.scores(tokenizer.batch(pairs, length))

    np.testing.assert_allclose(together, [session.scores(tokenizer.batch([pair]))[0] for pair in pairs], atol=1e-5)


def test_padding_on_the_left_and_rows_of_padding_alone_change_no_score(int8):
    session, tokenizer = int8
    batch = tokenizer.batch(PAIRS[:1], 64)
    odd = {name: np.vstack([np.zeros_like(rows), np.roll(rows, 5)]) for name, rows in batch.items()}

    assert session.scores(odd)[1] == pytest.approx(session.scores(batch)[0], abs=1e-5)


def test_the_batch_effect_of_dynamic_quantisation_is_seen(exported, tmp_path):
    folder, settings = exported()[1], QuantizationSettings(threads=1)
    write_dynamic(prepared(folder, tmp_path, settings), settings, tmp_path / "dynamic" / MODEL)

    assert batch_effect(Session(tmp_path / "dynamic" / MODEL, 1), PairTokenizer(folder, 64), PAIRS) > 0.001


def test_the_file_is_standard_onnx_whose_products_run_on_integers(exported, tmp_path):
    import onnxruntime

    path = quantised(exported()[1], tmp_path)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(tmp_path / "as-run.onnx")
    onnxruntime.InferenceSession(path, options)

    onnx.checker.check_model(path, full_check=True)
    assert {node.domain for node in ir.load(path).graph.all_nodes()} == {""}
    as_run = [node.op_type for node in onnx.load(tmp_path / "as-run.onnx").graph.node]
    assert as_run.count("QGemm") == 6 + 6 + 2
    assert "DequantizeLinear" not in as_run
    weights = onnx.load(path).graph.initializer
    assert {each.data_type for each in weights if len(each.dims) == 2 and min(each.dims) > 1} == {onnx.TensorProto.INT8}


@pytest.mark.parametrize(("target", "largest"), [("any", 64), ("avx2", 64), ("vnni", 127), ("arm64", 127)])
def test_weights_use_8_bits_only_for_a_cpu_that_cannot_saturate(exported, tmp_path, target, largest):
    graph = ir.load(quantised(exported()[1], tmp_path, target_cpu=target)).graph

    weight = graph.initializers["layer.0.output.weight_quantized"].const_value.numpy()
    assert np.abs(weight).max() == largest


@pytest.mark.parametrize(
    "settings",
    [
        {"target_cpu": "vnni"},
        {"format": "qoperator"},
        {"activation_type": "int8"},
        {"weight_type": "uint8"},
        {"per_channel": False},
        {"calibration_methods": ["percentile"]},
        pytest.param({"calibration_methods": ["entropy"]}, marks=pytest.mark.slow),
        {"operators": ["matmul"]},
        {"operators": ["MatMul", "Gather", "Transpose"]},
        {"streamline": False},
    ],
    ids=str,
)
def test_each_setting_gives_another_model_that_still_follows_fp32(exported, int8, tmp_path, settings):
    folder = exported()[1]
    default, tokenizer = int8
    batch = tokenizer.batch(PAIRS)
    path = quantised(folder, tmp_path, **settings)

    scores = Session(path, 1, as_with_vnni="target_cpu" in settings).scores(batch)

    assert np.corrcoef(scores, Session(folder / MODEL, 1).scores(batch))[0, 1] > 0.9
    if "activation_type" in settings:  # the same grid, shifted by 128
        assert not any(each.data_type == onnx.TensorProto.UINT8 for each in onnx.load(path).graph.initializer)
    else:
        assert not np.array_equal(scores, default.scores(batch))
