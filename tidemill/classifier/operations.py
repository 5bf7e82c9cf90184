"""MIL operations in PyTorch, under the names that MIL gives them and their arguments.

Every float arrives as float32 and every integer as int64; the evaluator rounds each result to its declared type.
"""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from tidemill.core.errors import TidemillError

Tensor = Any


def _unknown(variant: str) -> TidemillError:
    return TidemillError(f"The MIL evaluator does not know {variant}. Build on a Mac, where Core ML runs the check.")


def _binary(function: Callable[[Tensor, Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda x, y: function(x, y)


def _unary(function: Callable[[Tensor], Tensor]) -> Callable[..., Tensor]:
    return lambda x: function(x)


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def reduce(x: Tensor, axes: Tensor = None, keep_dims: Tensor = False) -> Tensor:
        return function(x, dim=list(range(x.ndim)) if axes is None else axes.tolist(), keepdim=bool(keep_dims))

    return reduce


def _concat(values: Sequence[Tensor], axis: Tensor, interleave: Tensor = False) -> Tensor:
    if interleave:
        raise _unknown("interleaving")
    return torch.cat(values, int(axis))


def _conv(x: Tensor, weight: Tensor, strides: Tensor, pad_type: str, pad: Tensor, **rest: Tensor) -> Tensor:
    if x.ndim != 3 or pad_type not in ("custom", "valid"):
        raise _unknown("a convolution in two dimensions, or with automatic padding")
    padded = functional.pad(x, pad.tolist()) if pad_type == "custom" else x
    dilation, groups = rest["dilations"].tolist(), int(rest["groups"])
    return functional.conv1d(padded, weight, rest.get("bias"), strides.tolist(), 0, dilation, groups)


def _cumsum(x: Tensor, axis: Tensor, exclusive: Tensor = False, reverse: Tensor = False) -> Tensor:
    along = int(axis)
    sums = x.flip(along).cumsum(along).flip(along) if reverse else x.cumsum(along)
    return sums - x if exclusive else sums


def _expand_dims(x: Tensor, axes: Tensor) -> Tensor:
    rank = x.ndim + len(axes)
    for axis in sorted(axis % rank for axis in axes.tolist()):
        x = x.unsqueeze(axis)
    return x


def _gather(
    x: Tensor, indices: Tensor, axis: Tensor, batch_dims: Tensor = 0, validate_indices: Tensor = None
) -> Tensor:
    if batch_dims:
        raise _unknown("a gather with batch dimensions")
    along = int(axis) % x.ndim
    # Since iOS 17 a negative index is undefined, and `index_select` refuses one.
    return x.index_select(along, indices.flatten()).reshape(*x.shape[:along], *indices.shape, *x.shape[along + 1 :])


def _gelu(x: Tensor, mode: str = "EXACT") -> Tensor:
    if mode == "SIGMOID_APPROXIMATION":
        return x * torch.sigmoid(1.702 * x)
    return functional.gelu(x, approximate={"EXACT": "none", "TANH_APPROXIMATION": "tanh"}[mode])


def _layer_norm(x: Tensor, axes: Tensor, epsilon: Tensor, gamma: Tensor = None, beta: Tensor = None) -> Tensor:
    over = sorted(axis % x.ndim for axis in axes.tolist())
    if over != list(range(x.ndim - len(over), x.ndim)):
        raise _unknown("a layer norm over axes other than the last")
    return functional.layer_norm(x, x.shape[over[0] :], gamma, beta, float(epsilon))


def _matmul(x: Tensor, y: Tensor, transpose_x: Tensor = False, transpose_y: Tensor = False) -> Tensor:
    return (x.mT if transpose_x else x) @ (y.mT if transpose_y else y)


def _pad(x: Tensor, pad: Tensor, mode: str, constant_val: Tensor = 0) -> Tensor:
    if mode != "constant":
        raise _unknown(f"padding in {mode} mode")
    return functional.pad(x, pad.view(-1, 2).flip(0).flatten().tolist(), value=float(constant_val))


def _reshape(x: Tensor, shape: Tensor) -> Tensor:
    # A 0 keeps the input's size, counting the axes from the right.
    return x.reshape([size or x.shape[axis - len(shape)] for axis, size in enumerate(shape.tolist())])


def _slice_by_index(x: Tensor, begin: Tensor, end: Tensor, stride: Tensor = None, **masks: Tensor) -> Tensor:
    def masked(name: str, axis: int) -> bool:
        return name in masks and bool(masks[name][axis])

    def index(axis: int) -> int | slice:
        start = None if masked("begin_mask", axis) else int(begin[axis])
        if masked("squeeze_mask", axis):
            return start or 0
        stop = None if masked("end_mask", axis) else int(end[axis])
        return slice(start, stop, None if stride is None else int(stride[axis]))

    return x[tuple(map(index, range(x.ndim)))]


def _split(x: Tensor, axis: Tensor, num_splits: Tensor = None, split_sizes: Tensor = None) -> tuple[Tensor, ...]:
    return tuple(
        x.chunk(int(num_splits), int(axis)) if split_sizes is None else x.split(split_sizes.tolist(), int(axis))
    )


REARRANGING: dict[str, Callable[..., Any]] = {
    "concat": _concat,
    "expand_dims": _expand_dims,
    "gather": _gather,
    "gather_along_axis": lambda x, indices, axis, validate_indices=None: x.gather(int(axis), indices),
    "identity": lambda x: x,
    "reshape": _reshape,
    "select": lambda cond, a, b: torch.where(cond, a, b),
    "slice_by_index": _slice_by_index,
    "split": _split,
    "squeeze": lambda x, axes=None: x.squeeze() if axes is None else x.squeeze(axes.tolist()),
    "stack": lambda values, axis: torch.stack(values, int(axis)),
    "tile": lambda x, reps: x.repeat(reps.tolist()),
    "transpose": lambda x, perm: x.permute(perm.tolist()),
}
"""The operations that only move or select values, so that their results need no rounding."""

OPERATIONS: dict[str, Callable[..., Any]] = REARRANGING | {
    "abs": _unary(torch.abs),
    "add": _binary(torch.add),
    "cast": lambda x, dtype: x,
    "clip": lambda x, alpha, beta: x.clamp(alpha, beta),
    "conv": _conv,
    "cumsum": _cumsum,
    "equal": _binary(torch.eq),
    "erf": _unary(torch.erf),
    "exp": _unary(torch.exp),
    "gelu": _gelu,
    "greater": _binary(torch.gt),
    "greater_equal": _binary(torch.ge),
    "layer_norm": _layer_norm,
    "less": _binary(torch.lt),
    "less_equal": _binary(torch.le),
    "linear": lambda x, weight, bias=None: functional.linear(x, weight, bias),
    "logical_and": _binary(torch.logical_and),
    "logical_not": _unary(torch.logical_not),
    "logical_or": _binary(torch.logical_or),
    "matmul": _matmul,
    "maximum": _binary(torch.maximum),
    "minimum": _binary(torch.minimum),
    "mul": _binary(torch.mul),
    "not_equal": _binary(torch.ne),
    "pad": _pad,
    "pow": _binary(torch.pow),
    "real_div": _binary(torch.div),
    "reduce_max": _reduction(torch.amax),
    "reduce_mean": _reduction(torch.mean),
    "reduce_sum": _reduction(torch.sum),
    "relu": _unary(torch.relu),
    "rsqrt": lambda x, epsilon=0: torch.rsqrt(x + epsilon),
    "sigmoid": _unary(torch.sigmoid),
    "silu": _unary(functional.silu),
    "softmax": lambda x, axis: x.softmax(int(axis)),
    "sqrt": _unary(torch.sqrt),
    "square": _unary(torch.square),
    "sub": _binary(torch.sub),
    "tanh": _unary(torch.tanh),
}
