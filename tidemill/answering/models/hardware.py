"""Choosing between the CPU and a GPU, without importing torch where there is no GPU."""

from tidemill.core.execution.gpus import find_gpus


def on_gpu(device: str) -> bool:
    """Return whether models run on a GPU, given `answering.device`."""
    if device == "cpu" or (device == "auto" and not find_gpus()):
        return False
    from tidemill.core.models.devices import device_for

    return device_for("answering.device", device) == "cuda"
