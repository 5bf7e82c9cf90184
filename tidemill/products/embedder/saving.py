"""The checkpoint's folder: weights, config, serving files and card."""

import json
from pathlib import Path
from typing import Any

from compressed_tensors import __version__ as compressed_tensors_version
from compressed_tensors.quantization import QuantizationConfig
from huggingface_hub import split_torch_state_dict_into_shards
from safetensors.torch import save_file

from tidemill.core.files import write_json
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.store import CARD
from tidemill.products.embedder import layers
from tidemill.products.embedder.calibrate import Packed, nvfp4
from tidemill.products.embedder.encoder import prompt_of
from tidemill.products.embedder.serving import is_decoder, read_json, write_serving_files
from tidemill.products.embedder.settings import ModelSettings, QuantizationSettings
from tidemill.products.embedder.structure import FORMAT, weight_prefix

_LARGEST_SHARD = "2GB"
_CARD = """\
---
{front_matter}library_name: sentence-transformers
pipeline_tag: sentence-similarity
tags: [nvfp4, compressed-tensors, vllm, tidemill]
---

# {name} in NVFP4

`{name}` at revision `{revision}`, with 4-bit weights and activations in {quantised_layers} linear layers and
bfloat16 elsewhere. The licence of the original applies.
{caution}
Quantised by {method} with the `{observer}` observer, on {calibration_samples:,} texts ({calibration_tokens:,} tokens).
{kept}
## Serving

```sh
vllm serve path/to/this/folder --runner pooling{remote_flag}
```

It needs vLLM 0.14 or later: earlier versions reject the `scale_dtype` in `config.json`. 4-bit activations need a
Blackwell GPU; on earlier ones vLLM runs the weights alone in 4 bits.
{prompts}
Without vLLM the 4-bit arithmetic is simulated, which is slower than the original:

```python
from sentence_transformers import SentenceTransformer
from transformers import CompressedTensorsConfig

unpacked = {{"quantization_config": CompressedTensorsConfig(dequantize=True)}}
model = SentenceTransformer("path/to/this/folder", model_kwargs=unpacked{remote_argument})
scores = model.similarity(model.encode_query(["a question"]), model.encode_document(["a passage"]))
```
{outputs}"""
_OUTPUTS = {
    "bf16": """
## In 16 bits

`bf16/` is the model before it was quantised. It loads with `SentenceTransformer("path/to/this/folder/bf16")`, and vLLM
serves it on any GPU.
""",
    "onnx": """
## On a CPU

`int8/` is the unquantised model as INT8 ONNX. It takes one text a call, and returns a unit vector.

```python
import json

import onnxruntime
from tokenizers import Tokenizer

folder = "path/to/this/folder/int8"
session = onnxruntime.InferenceSession(f"{folder}/model.onnx")
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
with open(f"{folder}/prompts.json") as file:
    prompts = json.load(file)  # for a "query" and for a "document"
vector = session.run(None, {"input_ids": [tokenizer.encode(prompts["query"] + "a question").ids]})[0][0]
```
""",
}


def save(out: Path, original: Path, encoder: Any, packed: Packed, settings: QuantizationSettings) -> int:
    """Write the checkpoint, with the packed tensors in place of their layers' weights, and return the weights' size."""
    model, config = encoder[0].auto_model, read_json(original / "config.json")
    write_serving_files(original, config, settings, out)
    config = {key: value for key, value in config.items() if key not in ("_name_or_path", "torch_dtype")}
    if "auto_map" not in config:
        # vLLM knows Qwen3ForCausalLM but no Qwen3Model, and an encoder's task head is not saved.
        base = type(model).__name__
        config["architectures"] = [base.removesuffix("Model") + "ForCausalLM" if is_decoder(config) else base]
    quantization = QuantizationConfig(
        config_groups={"group_0": nvfp4().model_copy(update={"format": FORMAT})},
        format=FORMAT,
        quantization_status="compressed",
        ignore=layers.ignore_list(layers.linear_layers(model), packed),
    )
    stated = json.loads(json.dumps(quantization.model_dump(), default=str)) | {"version": compressed_tensors_version}
    write_json(
        out / "config.json", config | {"dtype": "bfloat16", "torch_dtype": "bfloat16", "quantization_config": stated}
    )

    tensors = {name: each for name, each in model.state_dict().items() if name.removesuffix(".weight") not in packed}
    tensors |= {f"{layer}.{kind}": each for layer, kinds in packed.items() for kind, each in kinds.items()}
    tensors = {weight_prefix(config) + name: tensors[name] for name in sorted(tensors)}
    split = split_torch_state_dict_into_shards(tensors, max_shard_size=_LARGEST_SHARD)
    for file, names in split.filename_to_tensors.items():
        save_file({name: tensors[name].cpu().contiguous() for name in names}, out / file, {"format": "pt"})
    if split.is_sharded:
        index = {"metadata": split.metadata, "weight_map": split.tensor_to_filename}
        write_json(out / "model.safetensors.index.json", index)
    return sum((out / file).stat().st_size for file in split.filename_to_tensors)


def save_unquantised(out: Path, original: Path, encoder: Any, settings: ModelSettings) -> None:
    """Write the encoder's weights as they are now, beside the tokenizer, pooling and prompts of the original."""
    out.mkdir(exist_ok=True)
    write_serving_files(original, read_json(original / "config.json"), settings, out)
    encoder[0].auto_model.save_pretrained(out)


def write_card(
    out: Path, model: PinnedModel, encoder: Any, settings: QuantizationSettings, facts: dict[str, Any]
) -> None:
    """Write the checkpoint's README: how it was quantised, and how to serve it."""
    prompts = {"query": prompt_of(encoder, "query"), "passage": prompt_of(encoder, "document")}
    shown = json.dumps({role: prompt for role, prompt in prompts.items() if prompt}, ensure_ascii=False)
    kept = ", ".join(f"`{name}`" for name in facts["kept_layers"])
    card = _CARD.format(
        **facts,
        name=model.name,
        revision=model.revision,
        caution=model.caution,
        outputs="".join(text for name, text in _OUTPUTS.items() if name in settings.outputs),
        front_matter=model.front_matter and f"{model.front_matter}base_model_relation: quantized\n",
        method={"gptq": "GPTQ", "rtn": "rounding to nearest"}[settings.method],
        observer=settings.observer,
        kept=f"The most sensitive layers stay in bfloat16: {kept}.\n" if kept else "",
        prompts=f"\nvLLM adds no prompt, so put these before your texts:\n\n    {shown}\n" if shown != "{}" else "",
        remote_flag=" --trust-remote-code" if settings.trust_remote_code else "",
        remote_argument=", trust_remote_code=True" if settings.trust_remote_code else "",
    )
    (out / CARD).write_text(card, encoding="utf-8")
