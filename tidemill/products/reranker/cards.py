"""The model cards."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import CARD
from tidemill.core.views import counted

_CARD = """\
---
{front_matter}library_name: onnx
pipeline_tag: text-ranking
tags: [onnx, cross-encoder, tidemill]
---

# {name} as {precision} ONNX

Made from `{name}` at revision `{revision}`, whose licence applies.
{caution}
{about}

```python
import onnxruntime
from transformers import AutoTokenizer

folder = "path/to/this/folder"
tokenizer = AutoTokenizer.from_pretrained(folder)
session = onnxruntime.InferenceSession(f"{{folder}}/model.onnx")

query = "How does a tide mill work?"
passages = ["A tide mill lets the ebb out through a wheel.", "Salt is sodium chloride."]
batch = tokenizer([query] * len(passages), passages, padding=True, truncation=True, {length}return_tensors="np")
logits = session.run(None, {{each.name: batch[each.name] for each in session.get_inputs()}})[0]
scores = logits[:, 0] if logits.shape[1] == 1 else logits[:, 1] - logits[:, 0]  # higher is more relevant
```
"""


def write_fp32(out: Path, source: PinnedModel) -> None:
    """Write the README of the fp32 export."""
    _write(out, source, precision="fp32", about="Batch size and length are free.", length="")


def write_int8(out: Path, source: PinnedModel, record: Mapping[str, Any], max_length: int, *, needs_vnni: bool) -> None:
    """Write the README of the INT8 model, which says how it was quantised and which CPUs may serve it."""
    about = [
        "Quantised dynamically, so a pair's score depends a little on its batch."
        if record["method"] == "dynamic"
        else f"Quantised statically, with {record['method']} ranges from {record['calibration_pairs']:,} pairs.",
        "**Serve it on x86 with VNNI or on ARM64.** On AVX2 alone its 8-bit weights saturate and scores are wrong, "
        "unless the session has `session.x64quantprecision` set to `1`."
        if needs_vnni
        else "It is right on any CPU: AVX2, VNNI or ARM64.",
    ]
    if record["float_layers"]:
        layers = counted(len(record["float_layers"]), "layer")
        about.append(f"To keep the ranking, it computes {layers} in floating point.")
    if record["streamlined"]:
        about.append("The graph skips padding, so there is no need to sort pairs by length.")
    about.append("`quantization.json` has every setting.")
    _write(out, source, precision="INT8", about="\n".join(about), length=f"max_length={max_length}, ")


def _write(out: Path, source: PinnedModel, **parts: str) -> None:
    about = {name: getattr(source, name) for name in ("front_matter", "name", "revision", "caution")}
    card = _CARD.format(**about, **parts)
    (out / CARD).write_text(card, encoding="utf-8")
