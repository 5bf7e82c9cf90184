import json
import shutil

import onnx
import onnxruntime
import pytest
from onnxruntime.quantization import quantize_dynamic

from tests.reranker.tiny import save_cross_encoder, with_reranker
from tests.support.project import checks, failure
from tidemill.core.files import files_below, sha256_of


@pytest.fixture
def onnx_folder(exported, tmp_path):
    folder = shutil.copytree(exported()[1], tmp_path / "given", copy_function=shutil.copyfile)
    (folder / "manifest.json").unlink()
    return folder


def export(project, model):
    return with_reranker(project, model).materialize("fp32_onnx")


def state(folder):
    return {name: (sha256_of(path), path.stat().st_mtime_ns) for name, path in files_below(folder).items()}


def test_a_folder_of_onnx_is_taken_whole_and_left_unchanged(project, onnx_folder, tmp_path):
    model = onnx.load(onnx_folder / "model.onnx")
    (onnx_folder / "model.onnx").unlink()
    (onnx_folder / "onnx").mkdir()
    model.graph.node[0].doc_string = f"File {tmp_path}/train.py"
    onnx.save(model, onnx_folder / "onnx/Model.ONNX", "protobuf", save_as_external_data=True, location="weights")
    (onnx_folder / "onnx/weights").symlink_to(shutil.move(onnx_folder / "onnx/weights", tmp_path / "blob"))
    config = json.loads((onnx_folder / "config.json").read_text()) | {"_name_or_path": str(tmp_path)}
    (onnx_folder / "config.json").write_text(json.dumps(config))
    before = state(onnx_folder)

    result = export(project, onnx_folder)

    assert checks(result) == {"matches_pytorch": "not_applicable", "takes_any_shape": "passed"}, failure(result)
    assert state(onnx_folder) == before
    artifact = project.artifact("fp32_onnx")
    assert not [name for name in artifact.manifest.files if bytes(tmp_path) in (artifact.path / name).read_bytes()]


def test_onnx_that_is_not_the_pytorch_model_beside_it_is_never_quantised(project, onnx_folder, tmp_path):
    other = save_cross_encoder(tmp_path / "other", edit=lambda model: model.classifier.bias.add_(0.01))
    shutil.copyfile(other / "model.safetensors", onnx_folder / "model.safetensors")
    assert checks(export(project, onnx_folder))["matches_pytorch"] == "failed"

    result = project.materialize("calibration_set,retrieval_tuning,int8_onnx")

    assert "int8_onnx is not built from this fp32_onnx" in failure(result)


def quantise(folder):
    quantize_dynamic(folder / "model.onnx", folder / "model.onnx")


def fuse(folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "fused.onnx")
    onnxruntime.InferenceSession(folder / "model.onnx", options)
    (folder / "fused.onnx").replace(folder / "model.onnx")


def fix_the_shape(folder):
    model = onnx.load(folder / "model.onnx")
    for each in model.graph.input:
        each.type.tensor_type.shape.dim[0].dim_value = 1
    onnx.save(model, folder / "model.onnx")


def lose_the_weights(folder):
    onnx.save(onnx.load(folder / "model.onnx"), folder / "model.onnx", save_as_external_data=True, location="weights")
    (folder / "weights").unlink()


def lose_the_tokenizer(folder):
    for file in folder.glob("tokenizer*"):
        file.unlink()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (quantise, "given/model.onnx is already quantised"),
        (fuse, "has been optimised"),
        (fix_the_shape, "Export it with both left free"),
        (lose_the_weights, "keeps its weights in weights, which is not in its folder"),
        (lose_the_tokenizer, "has no tokenizer.json"),
        (lambda folder: (folder / "model.onnx").write_text("version https://git-lfs"), "a Git LFS pointer"),
        (lambda folder: (folder / "model.onnx").unlink(), "neither PyTorch weights nor model.onnx"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: (folder / "config.json").write_text('{"quantization_config": {"bits": 4}}'), "quantised"),
    ],
)
def test_a_folder_that_cannot_be_the_reference_is_refused_with_the_cause(project, onnx_folder, damage, message):
    damage(onnx_folder)

    assert message in failure(export(project, onnx_folder))


def test_a_model_without_a_trained_head_is_refused(project, exported, tmp_path):
    from transformers import AutoModel

    folder = shutil.copytree(exported()[0], tmp_path / "embedder")
    AutoModel.from_pretrained(folder).save_pretrained(folder)

    assert "embedder has no weights for classifier.bias" in failure(export(project, folder))


def test_a_classifier_of_many_labels_is_refused(project, tmp_path):
    assert "one or two logits" in failure(export(project, save_cross_encoder(tmp_path / "nli", labels=3)))
