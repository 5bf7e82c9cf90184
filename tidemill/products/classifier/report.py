"""`conversion-*.json`, which is published, and the tables that stay with the user."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from tidemill.classifier.package import Package, runtime
from tidemill.core.files import write_json
from tidemill.core.views import Cell
from tidemill.products.classifier.proof import Head, Trial, finite

REPORTS = "conversion-*.json"
_LIBRARIES = ("coremltools", "torch", "transformers", "gliner2", "tokenizers", "numpy", "tidemill")


def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}


def write_report(out: Path, package: Package, trials: Sequence[Trial], facts: Mapping[str, Any]) -> None:
    """Examples go by number and labels by position: neither may be quoted."""
    functions = {bucket: function for function, bucket in package.contract.buckets.items()}
    own = [trial for trial in trials if trial.package == package]
    errors = {trial.bucket.name: facts["wrapper_errors"][trial.bucket.name] for trial in own}
    report = {
        "format": 1,
        "package": package.path.name,
        "package_bytes": package.size,
        **package.contract.model_dump(mode="json", include={"kind", "source_model", "source_revision", "precision"}),
        **facts,
        "wrapper_errors": errors,
        "wrapper_max_logit_error": max(error for each in errors.values() for error in each.values()),
        "runtime": runtime(),
        "platform": f"{platform.system()} {platform.machine()}",
        "buckets": [
            {
                "function": functions[trial.bucket],
                **vars(trial.bucket),
                **trial.metrics(),
                "cases": [_case(number, heads) for number, heads in trial.cases.items()],
            }
            for trial in own
        ],
    }
    write_json(out / REPORTS.replace("*", package.name), report)


def overview(trials: Sequence[Trial]) -> Iterator[dict[str, Cell]]:
    for trial in trials:
        metrics = trial.metrics()
        shown = ("fitting", "decisions", "changed", "confidence_error", "accuracy", "native_accuracy")
        figures = {
            name.replace("_", " "): metrics[name] for name in shown if metrics["labelled"] or "accuracy" not in name
        }
        yield {"bucket": trial.name, "package MB": round(trial.package.size / 1e6, 1), **figures}


def furthest(trials: Sequence[Trial], most: int = 20) -> Iterator[dict[str, Cell]]:
    """The decisions that changed, then those whose confidence moved most. This quotes the examples."""
    heads = [(trial, head) for trial in trials for head in trial.heads]
    for trial, head in sorted(heads, key=lambda each: (each[1].changed, each[1].error), reverse=True)[:most]:
        yield {
            "bucket": trial.name,
            "example": head.example.number,
            "text": head.example.text,
            "task": head.task.name,
            "native": ", ".join(sorted(head.native)),
            "package": ", ".join(sorted(head.chosen)),
            "confidence error": finite(head.error),
        }


def _case(number: int, heads: Sequence[Head]) -> dict[str, Any]:
    return {
        "example": number,
        "labels_agree": not any(head.changed for head in heads),
        "max_confidence_error": finite(max(head.error for head in heads)),
    }
