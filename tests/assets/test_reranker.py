"""The reranker product from end to end, through Dagster."""

import json
import re
import shutil

import numpy as np
import pytest

from tests.reranker.tiny import PAIRS, pytorch_logits, save_cross_encoder, with_reranker
from tests.support.project import checks, failure, metadata
from tidemill.products.reranker.runtime import PairTokenizer, Session

RECIPE = {
    "format": "qoperator",
    "activation_type": "int8",
    "weight_type": "int8",
    "per_channel": True,
    "reduce_range": True,
    "calibration_methods": ["moving_average"],
    "operators": ["all"],
    "max_float_share": 0,
}


@pytest.fixture(scope="module")
def tiny_bert(tmp_path_factory):
    return save_cross_encoder(tmp_path_factory.mktemp("models") / "tiny-bert")


def current(project):
    return project.load().release_dir("int8_onnx").folder / "current"


def test_a_cross_encoder_becomes_a_release_that_its_cards_code_runs(project, tiny_bert):
    result = with_reranker(project, tiny_bert).materialize()

    assert result.success, failure(result)
    card = (current(project) / "README.md").read_text()
    example = re.search(r"```python\n(.*?)```", card, re.S)[1].replace("path/to/this/folder", str(current(project)))
    names = {}
    exec(example, names)
    expected = pytorch_logits(tiny_bert, [(names["query"], passage) for passage in names["passages"]])
    np.testing.assert_allclose(names["scores"], expected[:, 0], atol=0.15)
    assert "95% interval" in card
    shown = metadata(result, "int8_onnx")
    assert all(f"| {name} |" in shown["trials"] for name in ("fp32", "static minmax", "dynamic"))
    assert shown["speed_against_quality"].startswith("![speed_against_quality](data:image/png;base64,")
    assert shown["chosen"].startswith("static")


@pytest.mark.slow
def test_each_change_rebuilds_only_what_it_touches_and_a_release_is_refused_as_input(project, tiny_bert):
    def rebuilt(**reranker):
        project.materialize(reranker=reranker)
        return project.built

    assert with_reranker(project, tiny_bert).materialize().success
    assert rebuilt(min_spearman=0.5, threads=2) == []
    assert rebuilt(test_queries=20) == ["int8_onnx_evaluation"]
    assert rebuilt(target_cpu="vnni") == ["int8_onnx", "int8_onnx_evaluation"]
    assert project.releases("int8_onnx") == [1, 2]
    assert "Serve it on x86 with VNNI" in (current(project) / "README.md").read_text()

    result = project.materialize("fp32_onnx", reranker={"model": str(current(project))})

    assert "current/model.onnx is already quantised" in failure(result)


def test_the_reference_recipe_builds_and_is_refused(project, tiny_bert):
    result = with_reranker(project, tiny_bert, **RECIPE).materialize()

    assert checks(result)["keeps_ranking"] == "failed"
    assert project.artifact("int8_onnx").metrics["chosen"] == "static moving_average"
    assert project.releases("int8_onnx") == []


def test_an_xlm_r_with_external_data_keeps_it_up_to_a_release_that_can_be_moved(project, tmp_path):
    model = save_cross_encoder(tmp_path / "xlm-r", "xlm-roberta")

    result = with_reranker(project, model, external_data=True).materialize()

    assert result.success, failure(result)
    for key in ("fp32_onnx", "int8_onnx"):
        assert {name for name in project.artifact(key).manifest.files if "onnx" in name} == {
            "model.onnx",
            "model.onnx.data",
        }
    moved = shutil.copytree(current(project), tmp_path / "server")
    shutil.rmtree(project.folder)
    scores = Session(moved / "model.onnx", 1).scores(PairTokenizer(moved, 64).batch(PAIRS))
    assert np.corrcoef(scores, pytorch_logits(model, PAIRS)[:, 0])[0, 1] > 0.95


def test_the_layer_that_hurts_is_found_and_runs_in_floating_point(project, tmp_path):
    def plant_an_outlier(model):
        layer = model.bert.encoder.layer[1]
        layer.intermediate.dense.bias[0] = 3000
        layer.output.dense.weight[:, 0] = 0

    result = with_reranker(project, save_cross_encoder(tmp_path / "model", edit=plant_an_outlier)).materialize()

    assert result.success, failure(result)
    assert json.loads((current(project) / "quantization.json").read_text())["float_layers"] == ["layer.1.output"]
    trials = project.artifact("int8_onnx").manifest.views["trials"].rows
    assert [row["within tolerance"] for row in trials if row["candidate"].startswith("static")] == [False, False, True]


@pytest.mark.slow
def test_another_architecture_is_quantised_as_it_is(project, tmp_path):
    model = save_cross_encoder(tmp_path / "model", "electra", embedding_size=16)

    result = with_reranker(project, model, max_size_ratio=0.9).materialize("*int8_onnx")

    assert checks(result)["keeps_ranking"] == "passed", failure(result)
    assert not project.artifact("int8_onnx").metrics["streamlined"]
