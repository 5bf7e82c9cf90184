"""Small real classifiers with random weights, and building packages of them."""

import json
import shutil
import tempfile
from importlib import resources
from pathlib import Path
from types import SimpleNamespace

from benchmarks.classifier_models import new_extractor, word_tokenizer
from tests.support.project import Project
from tidemill.core.build import Lookup
from tidemill.core.store.artifact import ATTACHED
from tidemill.core.worker.perform import perform
from tidemill.core.worker.request import BuildRequest
from tidemill.products.classifier import EVALUATE, PACKAGES, gates
from tidemill.products.classifier.settings import ClassifierSettings

SENTENCES = (resources.files("tidemill.products.classifier") / "examples.txt").read_text(encoding="utf-8").splitlines()
# With the libraries' own 0.02 every text gets the same probabilities, and any package would agree.
_TINY = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "initializer_range": 0.2}
_WORDS = (
    "( ) : a b sentiment positive negative topic money travel food health sport software arts news tone angry polite "
    "joking worried form question request opinion fact urgent yes no team billing delivery security support sales"
)


def save_sequence_classifier(folder, architecture="bert", **config):
    import torch
    from transformers import AutoConfig, AutoModelForSequenceClassification

    tokenizer = word_tokenizer([*SENTENCES, _WORDS])
    torch.manual_seed(0)
    sizes = _TINY | {"vocab_size": len(tokenizer), "intermediate_size": 64, "pad_token_id": 0}
    config = AutoConfig.for_model(architecture, **sizes | {"id2label": {0: "Cold", 1: "Mild", 2: "Warm"}} | config)
    AutoModelForSequenceClassification.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def tiny_extractor(vocabulary=0, **encoder):
    sizes = _TINY | {"intermediate_size": 64, "position_buckets": 16}
    return new_extractor(word_tokenizer([*SENTENCES, _WORDS], vocabulary), **sizes | encoder)


def save_extractor(folder, **encoder):
    tiny_extractor(**encoder).save_pretrained(str(folder))
    return folder


def build_packages(folder, preset="laptop", **classifier):
    """The packages as they would be released, with the metrics that the gates judge. No Dagster or worker runs."""
    project = Project(folder).configure(preset=preset, products=["classifier"], classifier=classifier).load()

    def run(build, **inputs):
        settings = build.settings.pick(project.settings.classifier)
        resolved = build.resolve(settings, Lookup(project.store, None, print))
        return perform(BuildRequest.of(build, settings, resolved, inputs, project.store, project.settings.s3))

    packages = run(PACKAGES)
    evaluation = run(EVALUATE, candidate=packages)
    released = Path(tempfile.mkdtemp(dir=folder))
    for part in (packages.path, evaluation.path / ATTACHED):
        shutil.copytree(part, released, copy_function=shutil.copyfile, dirs_exist_ok=True)
        released.chmod(0o700)
    return SimpleNamespace(path=released, metrics=packages.metrics | evaluation.metrics)


def failed_gates(metrics, **thresholds):
    verdicts = (gate.verdict(metrics, ClassifierSettings(**thresholds)) for gate in gates.ALL)
    return {each.gate: each.text for each in verdicts if each.status == "failed"}


def write_examples(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
