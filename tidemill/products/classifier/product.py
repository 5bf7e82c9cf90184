"""The classifier: a text classifier to Core ML packages."""

from argparse import ArgumentParser
from collections.abc import Iterator
from pathlib import Path

from tidemill.core.baselines import Baseline, Pair, Point
from tidemill.core.gates import Metrics
from tidemill.core.product import Command, Product, ProjectSettings, Rehearsal
from tidemill.core.step import Step
from tidemill.products.classifier import CHECK_TRAINED, EVALUATE, PACKAGES, TRAIN, gates
from tidemill.products.classifier.settings import ClassifierSettings
from tidemill.products.classifier.training.gates import beats_linear_model, saved_models_work


def _steps(settings: ProjectSettings) -> Step:
    trained = Step(
        TRAIN, evaluations=[CHECK_TRAINED], gates=[beats_linear_model, saved_models_work], group="classifier"
    )
    return Step(
        PACKAGES,
        inputs=[trained] if settings.table(ClassifierSettings).train else [],
        models={"classifier.model": TRAIN.key},
        evaluations=[EVALUATE],
        gates=gates.ALL,
        group="classifier",
    )


def _sizes(metrics: Metrics) -> dict[str, Point]:
    sizes, buckets = metrics["package_bytes"], metrics["buckets"]
    return {"baseline": (4 * metrics["conversion"]["native_parameters"] / 1e6, 1.0)} | {
        name: (sizes[name] / 1e6, 1 - each["changed_share"]) for name, each in buckets.items() if each["decisions"]
    }


def _agreement(metrics: Metrics) -> Iterator[tuple[str, Pair]]:
    for name, (_, agreement) in _sizes(metrics).items():
        if name != "baseline":
            yield f"decisions unchanged {name}", Pair(agreement, 1.0)


def _add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--examples", type=Path, metavar="FILE", help="JSONL; default: the set that ships with tidemill"
    )


_VERIFY = Command(
    "verify-coreml",
    "repeat the check of Core ML packages, on a Mac",
    _add_arguments,
    "tidemill.products.classifier.command:verify_coreml",
    preset="production",  # a folder does not say which preset built it, and only the larger size limit suits both
)

PRODUCT = Product(
    name="classifier",
    key=PACKAGES.key,
    settings=ClassifierSettings,
    description="Training, Core ML conversion and their thresholds.",
    steps=_steps,
    baseline=Baseline("PyTorch", "decisions unchanged", _sizes, _agreement),
    commands=[_VERIFY],
    rehearsal=Rehearsal(
        models={"model": "AutoModelForSequenceClassification"}, at_most={"max_examples": 8, "training_tokens": 1000}
    ),
)
