"""Choosing the device that torch computes on. ROCm builds of torch answer to `cuda` too."""

import logging
import os
from typing import Literal

import torch

from tidemill.core.errors import TidemillError

log = logging.getLogger(__name__)


def device_for(setting: str, choice: str) -> Literal["cuda", "cpu"]:
    """Return the torch device for a `device` setting. Asking for "gpu" where there is none is an error."""
    if choice == "gpu" and not torch.cuda.is_available():
        raise TidemillError(
            f'{setting} is "gpu", but torch {torch.__version__} finds none. '
            'Install a CUDA or ROCm build of torch, or set it to "cpu".'
        )
    if choice == "auto" and os.environ.get("CUDA_VISIBLE_DEVICES") and not torch.cuda.is_available():
        log.warning(
            "Running on the CPU: torch %s cannot use this machine's GPU. Run `make install`.", torch.__version__
        )
    return "cuda" if choice != "cpu" and torch.cuda.is_available() else "cpu"
