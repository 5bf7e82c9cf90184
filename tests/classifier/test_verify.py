"""`tidemill verify-coreml` on a folder that has left its project."""

import json
import re
import shutil

import pytest

from tests.classifier.models import SENTENCES, build_packages, save_sequence_classifier, write_examples
from tidemill.classifier.package import SPEC, read_spec
from tidemill.cli import main
from tidemill.core.errors import TidemillError
from tidemill.products.classifier.verify import verify


@pytest.fixture(autouse=True)
def _outside_any_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def verify_coreml(folder):
    return main(["verify-coreml", str(folder)])


def test_a_sound_folder_passes_and_a_wrong_one_fails(bert_packages, copy_of, capsys):
    folder = copy_of(bert_packages)

    assert verify_coreml(folder) == 0
    assert "on 40 shipped examples" in capsys.readouterr().out

    spec = read_spec(folder / "classifier_fp16_L16.mlpackage")
    spec.description.metadata.userDefined["labels"] = json.dumps(["Mild", "Warm", "Cold"])
    (folder / "classifier_fp16_L16.mlpackage" / SPEC).write_bytes(spec.SerializeToString())
    assert verify_coreml(folder) == 1
    assert capsys.readouterr().out.startswith("failed")


def test_a_project_here_lends_its_thresholds(bert_packages, tmp_path):
    (tmp_path / "tidemill.toml").write_text("classifier.max_package_mb = 0.01")

    assert verify_coreml(bert_packages.path) == 1


def test_a_missing_package_or_the_wrong_folder_is_an_error(bert_packages, copy_of, tmp_path, capsys):
    folder = copy_of(bert_packages)
    shutil.rmtree(folder / "classifier_fp16_L16.mlpackage")

    for wrong, status, cause in ((folder, 1, r"L16\.mlpackage.* is missing"), (tmp_path, 2, r"has no reference\.json")):
        assert verify_coreml(wrong) == status
        assert re.search(cause, capsys.readouterr().err)


@pytest.mark.slow
def test_only_new_examples_need_the_source_model(tmp_path, bert, copy_of):
    model = shutil.copytree(bert, tmp_path / "model")
    known = write_examples(tmp_path / "known.jsonl", [{"text": text} for text in SENTENCES[:8]])
    new = write_examples(tmp_path / "new.jsonl", [{"text": text} for text in SENTENCES[8:16]])
    artifact = build_packages(tmp_path / "project", model=model, examples=known, max_examples=8)
    save_sequence_classifier(model, initializer_range=0.3)
    folder = copy_of(artifact)

    assert verify(folder, known)["buckets"] == artifact.metrics["buckets"]
    with pytest.raises(TidemillError, match="is not here to answer them"):
        verify(folder, new)
    with pytest.raises(TidemillError, match="source model has changed"):
        verify(artifact.path, new)
