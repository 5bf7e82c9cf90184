"""A text classifier to Core ML packages."""

from tidemill import classifier
from tidemill.classifier import gates
from tidemill.project.settings import Settings
from tidemill.project.step import Step


def declare(settings: Settings) -> Step:
    return Step(classifier.PACKAGES, gates=gates.ALL, group="classifier")
