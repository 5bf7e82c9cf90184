"""The adapter's folder: weights, config, tokenizer, metadata and card."""

import json
import shlex
import shutil
from pathlib import Path
from typing import Any

from tidemill.core.files import write_json
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.settings import identity
from tidemill.core.store import CARD
from tidemill.data.instructions.chat import Chat
from tidemill.products.adapter.settings import TrainingSettings
from tidemill.products.adapter.shape import shape_of

_CARD = """\
---
{front_matter}library_name: peft
pipeline_tag: text-generation
tags: [lora, qlora, tidemill]
---

# QLoRA adapter for {name}

Base model: `{name}` at revision `{revision}`, in {quantization}.

Trained on {train_samples:,} samples from {documents:,} documents, with {validation_samples:,} more held out:
{steps:,} steps ({epochs} epochs, {training_tokens:,} tokens) at rank {lora_rank}, alpha {lora_alpha} and
learning rate {learning_rate:g}. These are the weights of step {best_step:,}.
{lineage}`training_metadata.json` has every setting.

An adapter can repeat its training text word for word. Share it only with people who may read the documents.

```python
from peft import PeftModel
from transformers import AutoModelForCausalLM, AutoTokenizer

base = AutoModelForCausalLM.from_pretrained({arguments})
model = PeftModel.from_pretrained(base, "path/to/this/folder")
tokenizer = AutoTokenizer.from_pretrained("path/to/this/folder")
```

Ask it through this folder's `chat_template.jinja`, which ends each prompt as training did, with thinking turned off.

With vLLM, ask for the model `adapter`. The number of GPUs is for cards of 80 GB:

```sh
vllm serve {served} --enable-lora --max-lora-rank {vllm_rank} --lora-modules adapter=path/to/this/folder \\
    --chat-template path/to/this/folder/chat_template.jinja {vllm_options}
```
{outputs}"""
_OUTPUTS = {
    "merged": "\n`merged/` is the whole model with the adapter in it: "
    "`vllm serve path/to/this/folder/merged {vllm_options}`.\n",
    "gguf": "\nWith a GGUF of the same base model: `llama-server --model base.gguf --lora adapter.gguf "
    "--chat-template-file chat_template.jinja`.\n",
    "ollama": "\n`ollama/` is the merged model in Q8_0, which llama.cpp reads too: "
    "`ollama create my-model --file path/to/this/folder/ollama/Modelfile`.\n",
}
_VLLM_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
_BYTES_FOR_WEIGHTS = 0.7 * 72 * 2**30
"""The bytes of weights that fit an 80 GB card: vLLM takes 72 GB, and needs some 30% of that as cache."""


def save(
    out: Path,
    checkpoint: Path,
    base: PinnedModel,
    chat: Chat,
    settings: TrainingSettings,
    results: dict[str, Any],
) -> None:
    """Write the adapter's folder from a checkpoint: weights, config, tokenizer, training metadata and card."""
    shutil.copyfile(checkpoint / "adapter_model.safetensors", out / "adapter_model.safetensors")
    config = json.loads((checkpoint / "adapter_config.json").read_bytes())
    config |= {
        "base_model_name_or_path": base.name,  # PEFT records the local folder
        "revision": None if base.folder else base.revision,
        "target_modules": sorted(config["target_modules"]),  # PEFT writes them in no fixed order
    }
    write_json(out / "adapter_config.json", config)
    chat.tokenizer.save_pretrained(out)
    chosen = identity(settings)
    pin = {"base_model": base.name, "base_model_revision": base.revision}
    # The metrics call it selection_loss, since validation_loss is the evaluation's figure there.
    figures = {name.replace("selection_loss", "validation_loss"): value for name, value in results.items()}
    write_json(out / "training_metadata.json", {"format": 1, **pin, "settings": chosen, **figures})
    options = vllm_options(base, settings)
    outputs = "".join(text for name, text in _OUTPUTS.items() if name in settings.outputs)
    card = _CARD.format_map(
        chosen
        | results
        | identity(base)
        | {
            "front_matter": base.front_matter,
            "arguments": json.dumps(base.name) + ("" if base.folder else f', revision="{base.revision}"'),
            "lineage": "It went on from an earlier release, and these figures are of that last run.\n"
            if results["increments"]
            else "",
            "served": shlex.join([base.name, *(() if base.folder else ("--revision", base.revision))]),
            "vllm_rank": next((rank for rank in _VLLM_RANKS if rank >= settings.lora_rank), settings.lora_rank),
            "vllm_options": options,
            "outputs": outputs.format(vllm_options=options),
        }
    )
    (out / CARD).write_text(card, encoding="utf-8")


def vllm_options(base: PinnedModel, settings: TrainingSettings) -> str:
    """Return the flags that vLLM needs to serve the base model in 16 bits on cards of 80 GB."""
    shape = shape_of(base.config())
    gpus = 1
    while shape and 2 * shape.parameters > gpus * _BYTES_FOR_WEIGHTS:
        gpus *= 2
    return f"--tensor-parallel-size {gpus}" + (" --trust-remote-code" if settings.trust_remote_code else "")
