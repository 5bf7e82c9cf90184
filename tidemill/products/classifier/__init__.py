"""Training a text classifier, and converting one to Core ML packages."""

from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.files import sha256_of
from tidemill.core.models.pinned import pin_model
from tidemill.products.classifier.settings import (
    ConversionSettings,
    EvaluationSettings,
    LoadingSettings,
    ModelSettings,
    TrainingSettings,
)

ONNX_FOLDER, TRAINED_EXAMPLES = "onnx", "examples.jsonl"
"""In a trained classifier's folder: its INT8 form, which is released, and some of its rows, which are not."""


def _pin_model(settings: ModelSettings, lookup: Lookup) -> dict[str, Any]:
    return {"model": pin_model("classifier.model", settings.model, lookup)}


def _pin_examples(settings: EvaluationSettings, lookup: Lookup) -> dict[str, Any]:
    if settings.examples and not settings.examples.is_file():
        raise TidemillError(f"classifier.examples: {settings.examples} is not a file. Check the path.")
    return {"examples": sha256_of(settings.examples) if settings.examples else None}


def _pin_rows(settings: TrainingSettings, lookup: Lookup) -> dict[str, Any]:
    if not (settings.train and settings.train.is_file()):
        raise TidemillError(f"classifier.train: {settings.train} is not a file. Check the path.")
    return _pin_model(settings, lookup) | {"rows": lookup.file_digest(settings.train)}


TRAIN = Build(
    key="trained_classifier",
    version=1,
    description="A sequence classifier trained on your labelled rows, and the same as INT8 ONNX.",
    function="tidemill.products.classifier.training.build:train",
    settings=TrainingSettings,
    sections=("classifier", "documents"),
    resolve=_pin_rows,
    estimate="tidemill.core.models.footprint:estimate",
)

CHECK_TRAINED = Build(
    key="trained_classifier_evaluation",
    version=1,
    description="The saved classifier and its INT8 form, on some of the rows.",
    function="tidemill.products.classifier.training.evaluate:evaluate",
    settings=LoadingSettings,
    sections=("classifier",),
)

PACKAGES = Build(
    key="coreml_packages",
    version=3,
    description="Core ML packages for every bucket and precision.",
    function="tidemill.products.classifier.build:build",
    settings=ConversionSettings,
    sections=("classifier",),
    resolve=_pin_model,
    estimate="tidemill.core.models.footprint:estimate",
)

EVALUATE = Build(
    key="coreml_packages_evaluation",
    version=1,
    description="Each saved package, read back and compared with the native model on the examples.",
    function="tidemill.products.classifier.evaluate:evaluate",
    settings=EvaluationSettings,
    sections=("classifier",),
    resolve=_pin_examples,
)
