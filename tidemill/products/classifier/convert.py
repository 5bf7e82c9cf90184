"""Converting either kind of source model to Core ML: trace it, check the trace, convert, compress and save."""

import json
import shutil
import tempfile
import uuid
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch

from tidemill.classifier.buckets import Arrays, Bucket
from tidemill.classifier.package import SPEC, Contract, Precision, read_spec
from tidemill.classifier.quiet import quietly
from tidemill.core.build import Work
from tidemill.core.errors import TidemillError, first_line
from tidemill.core.models.pinned import PinnedModel
from tidemill.products.classifier import tracing
from tidemill.products.classifier.reference import Answer
from tidemill.products.classifier.settings import ConversionSettings
from tidemill.products.classifier.source_model import SourceModel

TOLERANCE = 1e-4
Probe = tuple[Arrays, list[Answer]]
"""An input for the wrapper, with the native model's answers that it must reproduce."""
_FEATURES = {
    "input_ids": "Token ids, padded on the right.",
    "attention_mask": "1 for a token, 0 for padding.",
    "marker_indices": "For each head and label, the position of its [L] marker; 0 where unused.",
    "marker_mask": "1 for a label, 0 where unused.",
    "logits": "One score for each label.",
    "probabilities": "The scores as probabilities.",
}


def buckets_of(settings: ConversionSettings, source: SourceModel) -> list[Bucket]:
    """Return every input shape that the settings ask for, or raise if one is too long for the model."""
    if source.max_length and max(settings.lengths) > source.max_length:
        raise TidemillError(
            f"classifier.lengths: {max(settings.lengths)} is more than the {source.max_length} tokens "
            "that the model has positions for. Use that or less."
        )
    sizes = [settings.lengths] if source.fixed_task else [settings.lengths, settings.heads, settings.options]
    return sorted({Bucket(*each) for each in product(*sizes)})


def trace(source: SourceModel, bucket: Bucket, probes: Sequence[Probe]) -> tuple[Any, dict[str, float]]:
    """Trace the wrapper for one bucket, and return it with its largest logit errors before and after tracing."""
    with torch.no_grad():
        errors = {"before_changes": _distance(source.wrapper, probes, bucket, "wrapper")}
        with quietly(), tracing.traceable(source.wrapper, bucket.length):
            traced = torch.jit.trace(source.wrapper, _tensors(probes[0][0]), check_trace=False)
        return traced, errors | {"traced": _distance(traced, probes, bucket, "traced wrapper")}


def convert(
    source: SourceModel,
    pin: PinnedModel,
    settings: ConversionSettings,
    probes: dict[Bucket, list[Probe]],
    work: Work,
) -> dict[str, dict[str, float]]:
    """Write every package into the artifact, and return the wrapper's errors by bucket."""
    out, scratch, progress = work.out, work.scratch, work.progress
    precisions = list(dict.fromkeys(settings.precisions))
    errors, total, done = {}, len(probes) * len(precisions), 0

    def part(precision: str, bucket: Bucket) -> Path:
        return (scratch if settings.multifunction else out) / f"classifier_{precision}_{bucket.name}.mlpackage"

    # coremltools drafts each package in the system's temporary folder, which may be small.
    with patch.object(tempfile, "tempdir", str(scratch)):
        for bucket, own in probes.items():
            progress("Converting", done, total)
            try:
                traced, errors[bucket.name] = trace(source, bucket, own)
                programs: dict[bool, Any] = {}
                for precision in precisions:
                    with quietly():
                        half = precision != "fp32"
                        if half not in programs:
                            programs[half] = _program(traced, own[0][0], half, settings.multifunction)
                        _compressed(programs[half], precision).save(str(part(precision, bucket)))
                    done += 1
                    progress("Converting", done, total)
            except (RuntimeError, ValueError, TypeError) as error:
                raise TidemillError(f"{pin.name} cannot be converted to Core ML: {first_line(error)}") from error
        for precision in precisions:
            if settings.multifunction:
                path = out / f"classifier_{precision}.mlpackage"
                _merge({bucket.name: part(precision, bucket) for bucket in probes}, path)
                functions = {path: {bucket.name: bucket for bucket in probes}}
            else:
                functions = {part(precision, bucket): {"main": bucket} for bucket in probes}
            for path, buckets in functions.items():
                _describe(path, _contract(source, pin, precision, buckets), settings)
    return errors


def _tensors(inputs: Arrays) -> tuple[Any, ...]:
    return tuple(map(torch.from_numpy, inputs.values()))


def _distance(module: Any, probes: Sequence[Probe], bucket: Bucket, what: str) -> float:
    """Return the module's largest difference from the native logits on the probes, or raise if it is too large."""
    gaps = []
    for inputs, answers in probes:
        logits = module(*_tensors(inputs))[0].flatten(0, -2).numpy()
        gaps += [
            np.abs(row[: len(each.logits)] - each.logits).max() for row, each in zip(logits, answers, strict=False)
        ]
    error = float(np.max(gaps))
    if not error <= TOLERANCE:
        raise TidemillError(
            f"{bucket.name}: the {what} is {error:.2g} away from the native logits, and may be {TOLERANCE:g}. "
            "This model's weights are not finite, or its architecture is not supported."
        )
    return error


def _program(traced: Any, inputs: Arrays, half: bool, multifunction: bool) -> Any:
    import coremltools as ct

    with tracing.convertible():
        return ct.convert(
            traced,
            convert_to="mlprogram",
            inputs=[ct.TensorType(name, array.shape, dtype=array.dtype.type) for name, array in inputs.items()],
            outputs=[ct.TensorType(name, dtype=np.float32) for name in ("logits", "probabilities")],
            minimum_deployment_target=ct.target.iOS18 if multifunction else ct.target.iOS17,
            compute_precision=ct.precision.FLOAT16 if half else ct.precision.FLOAT32,
            skip_model_load=True,
        )


def _compressed(model: Any, precision: Precision) -> Any:
    from coremltools.optimize import coreml as optimize

    if precision == "int8":
        config = optimize.OpLinearQuantizerConfig(mode="linear_symmetric", dtype="int8")
        return optimize.linear_quantize_weights(model, optimize.OptimizationConfig(config))
    if precision == "lut6":
        config = optimize.OpPalettizerConfig(mode="kmeans", nbits=6)
        return optimize.palettize_weights(model, optimize.OptimizationConfig(config))
    return model


def _merge(parts: dict[str, Path], path: Path) -> None:
    from coremltools.models import utils

    with quietly():
        functions = utils.MultiFunctionDescriptor()
        for name, part in parts.items():
            functions.add_function(str(part), "main", name)
        functions.default_function_name = list(parts)[-1]
        utils.save_multifunction(functions, str(path))
    for part in parts.values():
        shutil.rmtree(part)


def _contract(source: SourceModel, pin: PinnedModel, precision: Precision, buckets: dict[str, Bucket]) -> Contract:
    task = source.fixed_task
    return Contract(
        kind=source.kind,
        source_model=pin.name,
        source_revision=pin.revision,
        scope=source.scope,
        precision=precision,
        buckets=buckets,
        pad_token_id=source.pad_id,
        labels=list(task.labels) if task else [],
        multi_label=bool(task and task.multi_label),
    )


def _describe(path: Path, contract: Contract, settings: ConversionSettings) -> None:
    """Write the metadata, and take out the date and the random ids, so that the same model gives the same bytes."""
    spec = read_spec(path)
    metadata = spec.description.metadata
    metadata.shortDescription = f"{contract.source_model} in {contract.precision}. {contract.scope}"
    metadata.author, metadata.license = settings.author, settings.license
    metadata.versionString = contract.source_revision[:12]
    metadata.userDefined.update(contract.as_metadata())
    metadata.userDefined.pop("com.github.apple.coremltools.conversion_date", None)
    for function in (spec.description, *spec.description.functions):
        for feature in (*function.input, *function.output):
            feature.shortDescription = _FEATURES[feature.name]
    (path / SPEC).write_bytes(spec.SerializeToString(deterministic=True))

    index = json.loads((path / "Manifest.json").read_bytes())
    items = index["itemInfoEntries"]
    ids = {old: str(uuid.uuid5(uuid.NAMESPACE_URL, item["path"])) for old, item in items.items()}
    index["itemInfoEntries"] = {ids[old]: item for old, item in items.items()}
    index["rootModelIdentifier"] = ids[index["rootModelIdentifier"]]
    (path / "Manifest.json").write_text(json.dumps(index, indent=4, sort_keys=True) + "\n")
