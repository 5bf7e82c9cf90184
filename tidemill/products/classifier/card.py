"""The folder's card: the packages, their input contract, and how to call them."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from tidemill.classifier.buckets import Bucket
from tidemill.classifier.package import Contract, Package
from tidemill.core.errors import Outage
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import CARD
from tidemill.core.views import markdown_table

_CARD = """\
---
{front_matter}library_name: coreml
pipeline_tag: text-classification
tags: [coreml, tidemill]
---

# Core ML packages of {name}

Converted from `{name}` at revision `{revision}`, for {target} or later. {scope}
{caution}
{packages}

Each `conversion-*.json` says how its package was checked against the native model, and by which runtime.
A check by the MIL evaluator says nothing of the Neural Engine's rounding or speed.
On a Mac, `tidemill verify-coreml FOLDER` repeats it with Core ML.

## Input contract

{features}

Pad `input_ids` on the right with {pad_id}. The tokenizer is `tokenizer.json`.

{contract}

## Swift

The token ids come from `tokenizer.json`, for example through the swift-transformers package.

```swift
import CoreML

func loadClassifier(package: URL) async throws -> MLModel {{  // {package}
    let configuration = MLModelConfiguration(){function}
    let compiled = try await MLModel.compileModel(at: package)
    return try MLModel(contentsOf: compiled, configuration: configuration)
}}

func classify(_ model: MLModel, {parameters}) throws -> {returns} {{
    let length = {length}
    precondition(ids.count <= length, "the input is too long for this bucket")
    let padding = length - ids.count
    let padded = ids + [Int32](repeating: {pad_id}, count: padding)
    let mask = [Int32](repeating: 1, count: ids.count) + [Int32](repeating: 0, count: padding)
    {binding} inputs = [
        "input_ids": MLMultiArray(MLShapedArray(scalars: padded, shape: [1, length])),
        "attention_mask": MLMultiArray(MLShapedArray(scalars: mask, shape: [1, length])),
    ]
{swift}}}
```

## Python

```python
from tidemill.classifier.runtime import Classifier

classifier = Classifier("path/to/this/folder")
result = classifier.classify("My card has not arrived."{python_tasks})
print(result.labels)
```
"""

_SEQUENCE = """\
Encode the text with the tokenizer's special tokens. `probabilities` is the {activation} of `logits`.
The labels are in the package's metadata, under `labels`, in this order:

{labels}"""

_SEQUENCE_SWIFT = """\
    let output = try model.prediction(from: MLDictionaryFeatureProvider(dictionary: inputs))
    return MLShapedArray<Float>(output.featureValue(for: "probabilities")!.multiArrayValue!).scalars
"""

_EXTRACTOR = """\
Tokenise each of these pieces on its own, with no special tokens added, and join the ids:

1. For each head: `(`, `[P]`, its name, `(`, then `[L]` and the label for each label, then `)`, `)`.
   Between two heads: `[SEP_STRUCT]`. A prompt follows the name as `name: prompt`, and each description
   as ` [DESCRIPTION] label: text`, all in the name's piece.
2. `[SEP_TEXT]`.
3. The words of the text, in lower case, with `.` added unless it ends in `.`, `!` or `?`. A word is a URL, an
   e-mail address, an @handle, a run of letters and digits with inner `-` or `_`, or any other single character
   that is not a space.

`marker_indices` has the position of each `[L]`. `probabilities` is the softmax of each head's `logits`, and 0
where unused; a single-label head takes the largest. A multi-label head takes each label whose logit's sigmoid
reaches the threshold, or else the likeliest."""

_EXTRACTOR_SWIFT = """\
    let heads = {heads}, options = {options}
    precondition(markers.count <= heads && markers.allSatisfy {{ $0.count <= options }}, "too many heads or labels")
    var indices = MLShapedArray<Int32>(repeating: 0, shape: [1, heads, options])
    var used = MLShapedArray<Float>(repeating: 0, shape: [1, heads, options])
    for (head, positions) in markers.enumerated() {{
        for (option, position) in positions.enumerated() {{
            indices[scalarAt: 0, head, option] = position
            used[scalarAt: 0, head, option] = 1
        }}
    }}
    inputs["marker_indices"] = MLMultiArray(indices)
    inputs["marker_mask"] = MLMultiArray(used)
    let output = try model.prediction(from: MLDictionaryFeatureProvider(dictionary: inputs))
    let scores = MLShapedArray<Float>(output.featureValue(for: "probabilities")!.multiArrayValue!)
    return markers.indices.map {{ head in markers[head].indices.map {{ scores[scalarAt: 0, head, $0] }} }}
"""


def license_of(pin: PinnedModel) -> str:
    """Return the licence that the model's own card states, or "unknown"."""
    try:
        card = pin.fetch(weights=False, also=[CARD]) / CARD
        text = card.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, Outage):
        return "unknown"
    stated = re.match(r"---\n(?:(?!---).*\n)*?license:[\s\-\"']*(\w[\w.+-]*)", text)
    return stated[1] if stated else "unknown"


def write_card(out: Path, packages: Sequence[Package], pin: PinnedModel, license: str) -> None:
    """Write the folder's README: its packages, their inputs and outputs, and Swift and Python examples."""
    shown = max(packages, key=lambda package: max(package.contract.buckets.values()))
    function, bucket = max(shown.contract.buckets.items(), key=lambda each: each[1])
    rows = [
        (package.path.name, name, package.contract.precision, each.name, round(package.size / 1e6, 1))
        for package in packages
        for name, each in package.contract.buckets.items()
    ]
    header = ("package", "function", "precision", "length" + (", heads, options" if bucket.heads else ""), "MB")
    # The Hub refuses a card whose licence is not one of its own identifiers, which are in lower case.
    front_matter = f"license: {license}\n" if re.fullmatch(r"[a-z0-9.-]+", license) else ""
    card = _CARD.format(
        front_matter=front_matter + pin.front_matter,
        name=re.sub(r"[^\w ./-]", "_", pin.name),
        revision=pin.revision,
        caution=pin.caution and f"{pin.caution}\n`onnx/` has the same model in INT8, for servers.\n",
        target="iOS 17 and macOS 14" if function == "main" else "iOS 18 and macOS 15",
        scope=shown.contract.scope,
        packages=markdown_table(header, rows),
        features=markdown_table(("name", "direction", "type", "shape"), _features(shown.contract)),
        pad_id=shown.contract.pad_token_id,
        package=shown.path.name,
        function="" if function == "main" else f"\n    configuration.functionName = {json.dumps(function)}",
        length=bucket.length,
        **(_for_extractor(bucket) if bucket.heads else _for_sequence_classifier(shown.contract)),
    )
    (out / CARD).write_text(card, encoding="utf-8")


def _features(contract: Contract) -> list[tuple[str, ...]]:
    scores = f"1 × {len(contract.labels)}" if contract.fixed_task else "1 × heads × options"
    markers = [("marker_indices", "in", "int32", scores), ("marker_mask", "in", "float32", scores)]
    return [
        *((name, "in", "int32", "1 × length") for name in ("input_ids", "attention_mask")),
        *([] if contract.fixed_task else markers),
        *((name, "out", "float32", scores) for name in ("logits", "probabilities")),
    ]


def _for_sequence_classifier(contract: Contract) -> dict[str, str]:
    labels = markdown_table(("index", "label"), enumerate(contract.labels))
    return {
        "contract": _SEQUENCE.format(activation="sigmoid" if contract.multi_label else "softmax", labels=labels),
        "parameters": "ids: [Int32]",
        "returns": "[Float]",
        "binding": "let",
        "swift": _SEQUENCE_SWIFT,
        "python_tasks": "",
    }


def _for_extractor(bucket: Bucket) -> dict[str, str]:
    return {
        "contract": _EXTRACTOR,
        "parameters": "ids: [Int32], markers: [[Int32]]",
        "returns": "[[Float]]",
        "binding": "var",
        "swift": _EXTRACTOR_SWIFT.format(heads=bucket.heads, options=bucket.options),
        "python_tasks": ', {"team": ["billing", "delivery"]}',
    }
