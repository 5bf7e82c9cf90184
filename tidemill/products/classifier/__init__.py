"""Converting a text classifier to Core ML packages."""

from typing import Any

from tidemill.core.build import Build, Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.files import sha256_of
from tidemill.core.models.pinned import pin_model
from tidemill.products.classifier.settings import ConversionSettings, EvaluationSettings


def _pin_model(settings: ConversionSettings, lookup: Lookup) -> dict[str, Any]:
    return {"model": pin_model("classifier.model", settings.model, lookup)}


def _pin_examples(settings: EvaluationSettings, lookup: Lookup) -> dict[str, Any]:
    if settings.examples and not settings.examples.is_file():
        raise TidemillError(f"classifier.examples: {settings.examples} is not a file. Check the path.")
    return {"examples": sha256_of(settings.examples) if settings.examples else None}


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
