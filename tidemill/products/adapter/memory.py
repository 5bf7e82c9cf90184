"""Estimating the memory that training will need on each device, from the base model's config.json alone."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

from tidemill.core.build import Estimate, EstimateInputs
from tidemill.core.execution.gpus import GB
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.models.precision import dtype_name
from tidemill.data.instructions.settings import InstructionSettings
from tidemill.products.adapter.layout import obstacles, processes_on, samples_in_a_step
from tidemill.products.adapter.settings import TrainingSettings
from tidemill.products.adapter.shape import Linear, Shape, shape_of, stays_unpacked

_GPU_RUNTIME, _CPU_RUNTIME = 1.0 * GB, 0.6 * GB
_SLACK = 0.2
"""The share that an allocator holds beyond the activations and logits themselves."""
_LOGIT_CHUNK = 4096 * 32768
"""The most logits (tokens times vocabulary entries) that TRL's loss holds at once on a GPU."""
_MAPPED = "checkpoint"
"""The name of the part that is the memory-mapped model file. The kernel takes its pages back when it needs them."""
_FRAME_TOKENS = 64
"""The tokens that the chat template, the system line and the request add to a passage."""
# Where other families fuse layers, or call them otherwise.
_ATTENTION_INPUTS = ("q_proj", "k_proj", "v_proj")
_PLACES = {
    **dict.fromkeys(("qkv_proj", "query_key_value", "c_attn", "Wqkv"), _ATTENTION_INPUTS),
    **dict.fromkeys(("dense", "out_proj"), ("o_proj",)),
    **dict.fromkeys(("gate_up_proj", "fc1", "c_fc", "fc_in", "dense_h_to_4h"), ("gate_proj", "up_proj")),
    **dict.fromkeys(("fc2", "fc_out", "dense_4h_to_h"), ("down_proj",)),
    "c_proj": ("o_proj", "down_proj"),
}


class Sizing(TrainingSettings, InstructionSettings):
    """The settings that the memory estimate reads: those of training, and those that decide a sample's length."""


def estimate(settings: Sizing, known: EstimateInputs) -> Estimate:
    """Estimate training's peak memory on each device, with a refusal and remedies if the placement has too little."""
    model = PinnedModel(**known.resolved["base_model"])
    config = model.config()
    refusal = next(obstacles(settings, config, known.gpus), "")
    no_disk = model.disk_shortage() if known.local else ""
    shape = shape_of(config)
    if not shape:
        text = f"no estimate of memory: the config.json of {model.name} does not give its dimensions"
        return Estimate(text=text, refusal=refusal or no_disk)
    sizes, sharded = _placed(shape, settings, known.gpus, known.memory_gb)
    total, room = sum(sizes.values()), known.memory_gb
    device = {0: "of memory", 1: "on its GPU"}.get(known.gpus, "on each GPU")
    shown = ", ".join(f"{name} {size:.1f}" for name, size in sizes.items())
    figures = {"memory_gb": total} | {f"{name}_gb": size for name, size in sizes.items()}
    counts = {"parameters": shape.parameters, "shards": known.gpus if sharded else 1}
    needed = _needed(sizes)
    if not refusal and 0 < room < needed:
        remedies = _remedies(shape, settings, known.gpus, room, needed)
        refusal = (
            f"Training {model.name} needs about {needed:.1f} GB {device}, {sizes['weights']:.1f} GB of it for the "
            f"weights, and there are {room:.4g} GB. It would fit with {'; or with '.join(remedies)}."
        )
    return Estimate(
        text=f"about {total:.1f} GB {device}{', sharded by FSDP' if sharded else ''} ({shown})",
        figures={name: round(size, 3) for name, size in figures.items()} | counts,
        refusal=refusal or no_disk,
    )


def training_gb(config: Mapping[str, Any], settings: TrainingSettings, *, gpus: int, sharded: bool) -> float:
    """Return training's peak gigabytes on each GPU, or in the process if `gpus` is 0.

    It is 0 if the config does not give the model's dimensions.
    """
    shape = shape_of(config)
    return sum(parts(shape, settings, gpus=gpus, sharded=sharded).values()) if shape else 0.0


def parts(
    shape: Shape, settings: TrainingSettings, *, gpus: int, sharded: bool, labelled: float = 1
) -> dict[str, float]:
    """Return the gigabytes that training needs on each device, by what fills them: weights, activations and so on.

    `labelled` is the share of the tokens that the loss is computed on.
    """
    gpu, shards = gpus > 0, max(gpus, 1) if sharded else 1
    dtype = "bfloat16" if gpu and settings.compute_dtype == "auto" else dtype_name(settings.compute_dtype, gpu)
    size = 4 if dtype == "float32" else 2
    adapted = _adapted(shape, settings.target_modules)
    tokens = settings.batch_size * min(settings.max_length, shape.positions or settings.max_length)

    # Each block of 64 weights has a scale: four bytes, or one when the scales are quantised too.
    quantised = shape.linear_weights * (1 / 2 + (1 + 4 / 256 if settings.double_quantization else 4) / 64)
    if not (gpu or sharded) and stays_unpacked(shape):
        quantised = shape.linear_weights * size
    blocks, embeddings = quantised + shape.experts * size, shape.embeddings * size
    gathered = 2 * blocks / shape.layers + embeddings if shards > 1 else 0

    lora = settings.lora_rank * sum((each.inputs + each.outputs) * each.count for each in adapted)
    eight_bit = settings.optimizer.endswith("8bit") or (gpu and shards == 1 and settings.optimizer == "auto")
    # In float32, with its gradient and AdamW's two moments; and autocast's copy.
    lora_size = 4 + 4 + 2 * (1 if eight_bit else 4) + (2 if size == 2 else 0)

    layer = tokens * _saved_per_token(shape, settings, adapted, size, gpu)
    saved = layer * shape.layers
    if settings.gradient_checkpointing:
        saved = tokens * shape.width * size * shape.layers + layer
    logits = min(tokens * shape.vocabulary, _LOGIT_CHUNK) if gpu else tokens * labelled * shape.vocabulary
    logits *= 3 * 4  # the log-probabilities and two gradients, in float32
    largest = max(each.weights for each in shape.linears)
    working = largest * (size + 4)  # one layer whole, as it is quantised or unpacked

    sizes = {
        "weights": (blocks + embeddings) / shards + gathered,
        "adapter": lora * lora_size / shards,
        "activations": saved,
        "logits": logits,
        "working": working + (saved + logits) * _SLACK,
        "runtime": _GPU_RUNTIME if gpu else _CPU_RUNTIME,
    }
    if not gpu and dtype == shape.saved_as:  # the embeddings are then used in place, which keeps all of it mapped
        sizes[_MAPPED] = shape.linear_weights * size
    elif not gpu:  # it is let go before the first step
        checkpoint = shape.parameters * (4 if shape.saved_as == "float32" else 2)
        sizes[_MAPPED] = max(checkpoint - sizes["adapter"] - saved - logits, 0)
    return {name: each / GB for name, each in sizes.items()}


def _placed(shape: Shape, settings: Sizing, gpus: int, room: float) -> tuple[dict[str, float], bool]:
    """Return the gigabytes of each part as training would lay the model out, and whether it would be sharded."""
    gpus = gpus and min(gpus, processes_on(settings, gpus))
    sharded = gpus > 1 and settings.parallelism == "fsdp"
    if gpus > 1 and settings.parallelism == "auto":
        sharded = 0 < room < sum(parts(shape, settings, gpus=gpus, sharded=False).values())
    longest = settings.passage_tokens + settings.overlap_tokens + _FRAME_TOKENS
    labelled = 1 if settings.loss_on == "all" else settings.passage_tokens / longest
    if not (settings.packing or settings.chats or settings.general or "grounded" in settings.shares):
        settings = settings.model_copy(update={"max_length": min(settings.max_length, longest)})
    copies = 1 if gpus else settings.processes or 1  # on a CPU they share one memory
    sizes = parts(shape, settings, gpus=gpus, sharded=sharded, labelled=labelled)
    return {name: size * copies for name, size in sizes.items()}, sharded


def _needed(sizes: Mapping[str, float]) -> float:
    return sum(size for name, size in sizes.items() if name != _MAPPED)


def _remedies(shape: Shape, settings: Sizing, gpus: int, room: float, total: float) -> Iterator[str]:
    """Yield the changes of settings or hardware that would each make training fit, by the same estimate."""

    def need(changes: Mapping[str, Any], gpus: int = gpus) -> float:
        return _needed(_placed(shape, settings.model_copy(update=changes), gpus, room)[0])

    def written(changes: Mapping[str, Any]) -> list[str]:
        return [f"adapter.{name} = {json.dumps(value)}" for name, value in changes.items()]

    changes: dict[str, Any] = {}
    for name, value in _savings(settings, gpus):
        if need(changes) > room and need(changes | {name: value}) < need(changes):
            changes[name] = value
    if need(changes) <= room:
        yield " and ".join(written(changes))
    if gpus:
        sharding: dict[str, Any] = {"parallelism": "fsdp"} if settings.parallelism == "ddp" else {}
        sharding |= {"processes": 0} if settings.processes else {}
        counts = [count for count in range(max(gpus, 2), 65) if samples_in_a_step(settings) % count == 0]
        if more := next((count for count in counts if need(sharding, count) <= room), None):
            yield " and ".join([*([f"execution.adapter.gpus = {more}"] if more > gpus else []), *written(sharding)])
    yield f"{math.ceil(total)} GB (execution.adapter.{'gpu_' if gpus else ''}memory_gb)"
    yield "a smaller adapter.base_model"


def _savings(settings: Sizing, gpus: int) -> Iterator[tuple[str, Any]]:
    """Yield settings and values that save memory, beginning with those that cost only time."""
    yield "gradient_checkpointing", True
    yield "double_quantization", True
    if gpus:
        yield "compute_dtype", "auto"
        yield "optimizer", "auto"
    for name, least in (("batch_size", 1), ("lora_rank", 8), ("max_length", 256)):
        value = getattr(settings, name)
        while value // 2 >= least:
            value //= 2
            yield name, value


def _adapted(shape: Shape, targets: list[str]) -> list[Linear]:
    """Return the linear layers that get an adapter. An unknown name counts as all layers, which overestimates."""
    names = [target.rpartition(".")[2] for target in targets]
    places = {place for name in names for place in _PLACES.get(name, (name,))}
    known = {*_ATTENTION_INPUTS, "o_proj", "gate_proj", "up_proj", "down_proj"}
    return [each for each in shape.linears if each.name in places or not places <= known]


def _saved_per_token(shape: Shape, settings: TrainingSettings, adapted: list[Linear], size: int, gpu: bool) -> float:
    """Return the bytes that one layer keeps of one token for the backward pass."""
    norms = 2 * shape.width * 4
    attention = shape.attention * (size if gpu else 4)
    feed_forward = (3 if shape.gated else 1) * shape.inner * size
    if settings.lora_dropout:
        inputs = sum(each.inputs * each.count for each in adapted) * (size + (1 if gpu else size))
    else:  # layers side by side then share their input
        shared = {"k_proj": "q_proj", "v_proj": "q_proj", "gate_proj": "up_proj"}
        distinct = {shared.get(each.name, each.name): each for each in adapted}
        inputs = sum(each.inputs * each.count for each in distinct.values()) * size
    inputs += settings.lora_rank * sum(each.count for each in adapted) * size
    return norms + attention + feed_forward + inputs / shape.layers
