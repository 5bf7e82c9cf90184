"""Writing `conversion-*.json`, which is published, and the tables that stay with the user."""

import platform
from collections.abc import Iterator, Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

from tidemill.classifier.package import Package, runtime
from tidemill.core.files import write_json
from tidemill.core.views import Cell
from tidemill.products.classifier.parity import BucketResult, ComparedDecision, finite

_LIBRARIES = ("coremltools", "torch", "transformers", "gliner2", "tokenizers", "numpy", "tidemill")


def versions() -> dict[str, str]:
    """Return the versions of Python and of the libraries that a conversion depends on."""
    return {"python": platform.python_version()} | {name: metadata.version(name) for name in _LIBRARIES}


def write_report(out: Path, package: Package, results: Sequence[BucketResult], facts: Mapping[str, Any]) -> None:
    """Write one package's `conversion-*.json`. It names examples by number, and quotes no text or label."""
    functions = {bucket: function for function, bucket in package.contract.buckets.items()}
    own = [result for result in results if result.package == package]
    errors = {result.bucket.name: facts["wrapper_errors"][result.bucket.name] for result in own}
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
                "function": functions[result.bucket],
                **vars(result.bucket),
                **result.metrics(),
                "cases": [_case(number, heads) for number, heads in result.cases.items()],
            }
            for result in own
        ],
    }
    write_json(out / f"conversion-{package.name}.json", report)


def overview(results: Sequence[BucketResult]) -> Iterator[dict[str, Cell]]:
    """Yield a table's row for each bucket, with its size and its agreement with the native model."""
    for result in results:
        metrics = result.metrics()
        shown = ("fitting", "decisions", "changed", "confidence_error", "accuracy", "native_accuracy")
        figures = {
            name.replace("_", " "): metrics[name] for name in shown if metrics["labelled"] or "accuracy" not in name
        }
        yield {"bucket": result.name, "package MB": round(result.package.size / 1e6, 1), **figures}


def furthest_from_native(results: Sequence[BucketResult], most: int = 20) -> Iterator[dict[str, Cell]]:
    """Yield rows for the decisions that changed, then those whose confidence moved most.

    They quote the examples, so they are not published.
    """
    heads = [(result, head) for result in results for head in result.heads]
    for result, head in sorted(heads, key=lambda each: (each[1].changed, each[1].error), reverse=True)[:most]:
        yield {
            "bucket": result.name,
            "example": head.example.number,
            "text": head.example.text,
            "task": head.task.name,
            "native": ", ".join(sorted(head.native)),
            "package": ", ".join(sorted(head.chosen)),
            "confidence error": finite(head.error),
        }


def _case(number: int, heads: Sequence[ComparedDecision]) -> dict[str, Any]:
    return {
        "example": number,
        "labels_agree": not any(head.changed for head in heads),
        "max_confidence_error": finite(max(head.error for head in heads)),
    }
