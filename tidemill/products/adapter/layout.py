"""How training is shared among processes, and which settings rule it out. This imports no model library."""

from collections.abc import Iterator, Mapping
from typing import Any

from tidemill.products.adapter.settings import TrainingSettings

_TRAINABLE_QUANTIZATIONS = (None, "bitsandbytes", "mxfp4")


def processes_on(settings: TrainingSettings, gpus: int) -> int:
    """Return how many processes train on a worker with that many GPUs. Each takes one GPU, and others are idle."""
    return settings.processes or max(gpus, 1)


def samples_in_a_step(settings: TrainingSettings) -> int:
    """Return how many samples, or packs of them, one optimiser step trains on over all processes."""
    return settings.batch_size * settings.gradient_accumulation_steps


def shared_batch(settings: TrainingSettings, processes: int) -> tuple[int, int]:
    """Return each process's batch size and accumulation steps, so that a step's size does not depend on them."""
    share = samples_in_a_step(settings) // processes
    batch = max(size for size in range(1, settings.batch_size + 1) if share % size == 0)
    return batch, share // batch


def quantization_of(config: Mapping[str, Any]) -> str | None:
    """Return the method by which a model was quantised before it was published, or None if it was not."""
    method: str | None = (config.get("quantization_config") or {}).get("quant_method")
    return method


def obstacles(settings: TrainingSettings, config: Mapping[str, Any], gpus: int) -> Iterator[str]:
    """Yield each reason, with its remedy, why training with these settings would fail once the model had loaded."""
    processes, step = processes_on(settings, gpus), samples_in_a_step(settings)
    if 0 < gpus < processes:
        yield f"adapter.processes is {processes}, and the worker has {gpus} GPUs. Set execution.adapter.gpus."
    if step % processes:
        yield (
            f"adapter.batch_size: {processes} processes cannot share a step of {step} samples. Make batch_size times "
            f"gradient_accumulation_steps a multiple of {processes}."
        )
    if settings.parallelism == "fsdp" and processes > 1 and not gpus:
        yield 'adapter.parallelism: "fsdp" needs GPUs. On a CPU, use "ddp".'
    if any(target.rpartition(".")[2] == "lm_head" for target in settings.target_modules):
        yield "adapter.target_modules: the loss reads lm_head's own weights, so it cannot be adapted. Remove it."
    method = quantization_of(config)
    if method not in _TRAINABLE_QUANTIZATIONS:
        yield f"adapter.base_model is quantised already, by {method}. Name the model that it was made from."
