"""The classifier product from end to end, through Dagster, on tiny models."""

import json

import pytest
import torch

from tests.classifier.models import SENTENCES, save_extractor, save_sequence_classifier, write_examples
from tests.support.project import checks, failure, metadata
from tidemill.classifier.runtime import Classifier
from tidemill.core.files import files_below
from tidemill.products.classifier import tracing
from tidemill.products.classifier.verify import verify

pytestmark = pytest.mark.slow

KEY, EVALUATION = "coreml_packages", "coreml_packages_evaluation"
REPORT = "conversion-fp16_L64.json"


@pytest.fixture
def classifier_project(project, tmp_path):
    model = save_sequence_classifier(tmp_path / "weather")
    return project.configure(products=["classifier"], classifier={"model": model, "max_examples": 24})


def test_a_model_becomes_a_release_and_new_examples_or_thresholds_convert_nothing_again(classifier_project, tmp_path):
    result = classifier_project.materialize()

    assert result.success, failure(result)
    assert set(checks(result).values()) == {"passed", "not_applicable"}
    assert "fp16_L64" in metadata(result, KEY)["packages"]
    release = classifier_project.load().release_dir(KEY).folder / "current"
    assert Classifier(release).classify("A fine day.").labels["label"][0] in ("Cold", "Mild", "Warm")
    assert "labels_agree" in (release / "README.md").read_text()
    assert verify(release)["examples"] == 24

    def rebuilt(**overrides):
        assert classifier_project.materialize(classifier=overrides).success
        return classifier_project.built, classifier_project.releases(KEY)

    examples = write_examples(tmp_path / "own.jsonl", [{"text": text} for text in SENTENCES[:20]])
    report = (release / REPORT).read_bytes()
    (release / REPORT).unlink()
    assert rebuilt(max_package_mb=5) == ([], [1])
    assert (release / REPORT).read_bytes() == report
    assert rebuilt(examples=str(examples)) == ([EVALUATION], [1])
    new_report = json.loads((classifier_project.artifact(EVALUATION).path / "release" / REPORT).read_text())
    assert new_report["examples"] == {"source": "own", "given": 20, "checked": 20}
    assert rebuilt(lengths=[32]) == ([KEY, EVALUATION], [1, 2])


def test_a_package_that_overflows_is_not_released(classifier_project, monkeypatch):
    monkeypatch.setattr(tracing, "MASKED", torch.finfo(torch.float32).min)

    result = classifier_project.materialize()

    assert "outputs_are_finite" in failure(result)
    assert classifier_project.releases(KEY) == []


def test_nothing_published_quotes_the_examples_or_a_local_path(project, tmp_path):
    tasks = {"codename": ["quillon", "travel", "food"]}
    rows = [{"text": f"zanzibar {text}", "tasks": tasks, "label": "quillon"} for text in SENTENCES[:30]]
    model, examples = save_extractor(tmp_path / "router"), write_examples(tmp_path / "merger.jsonl", rows)
    project.configure(products=["classifier"], classifier={"model": model, "examples": examples, "precisions": "fp32"})

    result = project.materialize(workers=True)

    assert result.success, failure(result)
    assert "zanzibar" in metadata(result, KEY)["furthest_from_native"]
    published = files_below(project.load().release_dir(KEY).folder / "current")
    del published["manifest.json"]
    for name, file in published.items():
        private = [
            word
            for word in ("zanzibar", "quillon", "codename", "merger", str(tmp_path))
            if word.encode() in file.read_bytes()
        ]
        assert not private, name
