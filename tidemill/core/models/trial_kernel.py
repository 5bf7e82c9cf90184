"""Run as a program, this compiles one Triton kernel, runs it on the GPU, and fails unless its result is right."""

import torch
import triton
import triton.language as tl


@triton.jit
def double(values):  # type: ignore[no-untyped-def]  # Triton would read an annotation as a type of its own
    """Double each number of a tensor in place, on the GPU."""
    place = values + tl.program_id(0)
    tl.store(place, tl.load(place) * 2)


if __name__ == "__main__":
    numbers = torch.arange(16, dtype=torch.float32, device="cuda")
    double[(len(numbers),)](numbers)
    if numbers.tolist() != list(range(0, 32, 2)):
        raise RuntimeError("the kernel's result is wrong")
