"""Running a saved package without Core ML: its MIL program and weights, read back from disk.

Each operation accumulates in float32, and its result is rounded to the type that the program declares.
So an fp16 package rounds, and overflows, between any two operations.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tidemill.classifier.buckets import Arrays
from tidemill.classifier.operations import OPERATIONS, REARRANGING
from tidemill.classifier.package import WEIGHTS, read_spec
from tidemill.classifier.quiet import quietly
from tidemill.core.errors import TidemillError, first_line

_TYPES = {"fp16": torch.float16, "fp32": torch.float32}


@dataclass(frozen=True)
class _Step:
    """One operation of a MIL program, with the names of its arguments and of the values that can be freed after it."""

    kind: str
    arguments: dict[str, str | tuple[str, ...]]
    results: dict[str, tuple[Any, tuple[int, ...]]]
    """The declared type and shape of each result, by its name."""
    last_use_of: frozenset[str]


class Evaluator:
    """Runs one function of a Core ML package in PyTorch, for machines that have no Core ML."""

    def __init__(self, package: Path, function: str = "main") -> None:
        self.name = package.name
        program = _read_function(package, function)
        operations = list(program.operations)
        computed = [each for each in operations if not each.op_type.startswith("const")]
        if unknown := sorted({each.op_type for each in computed} - OPERATIONS.keys()):
            raise TidemillError(
                f"{self.name} uses operations that the MIL evaluator does not know: {', '.join(unknown)}. "
                "Build on a Mac, where Core ML runs the check."
            )
        self.inputs = {name: tuple(variable.shape) for name, variable in program.inputs.items()}
        self.outputs = [variable.name for variable in program.outputs]
        last_use = {variable: each for each in computed for variable in each.get_flattened_inputs()}
        self.steps = [_step(each, last_use, self.outputs) for each in computed]
        self.constants = {
            variable.name: _constant(variable.op)
            for variable in {*last_use, *program.outputs}
            if variable.op and variable.op.op_type.startswith("const")
        }

    def __call__(self, inputs: Arrays) -> Arrays:
        return self._run(inputs, lambda *_: None)

    def first_overflow(self, inputs: Arrays) -> str | None:
        """Return the kind of the first operation that gives NaN or infinity on these inputs, or None.

        A later operation may hide it from the outputs.
        """
        found = []

        def watch(step: _Step, value: Any) -> None:
            if not value.isfinite().all():
                found.append(step.kind)

        self._run(inputs, watch)
        return next(iter(found), None)

    @torch.inference_mode()
    def _run(self, inputs: Arrays, watch: Callable[[_Step, Any], None]) -> Arrays:
        given = {name: array.shape for name, array in inputs.items()}
        if given != self.inputs:
            raise TidemillError(f"{self.name} takes {self.inputs}, and was given {given}.")
        values = self.constants | {name: _widened(torch.tensor(array)) for name, array in inputs.items()}
        for step in self.steps:
            arguments = {
                name: values[source] if isinstance(source, str) else [values[each] for each in source]
                for name, source in step.arguments.items()
            }
            try:
                results = OPERATIONS[step.kind](**arguments)
            except (RuntimeError, IndexError, TypeError, ValueError) as error:
                raise TidemillError(f"{self.name}: its {step.kind} cannot be evaluated: {first_line(error)}") from error
            several = results if isinstance(results, tuple) else [results]
            for (name, (dtype, shape)), result in zip(step.results.items(), several, strict=True):
                if result.shape != shape:
                    raise TidemillError(f"{self.name}: its {step.kind} gives {tuple(result.shape)}, not {shape}.")
                values[name] = result if step.kind in REARRANGING else _widened(result.to(dtype))
                watch(step, values[name])
            for name in step.last_use_of:
                del values[name]
        return {name: values[name].numpy() for name in self.outputs}


def _read_function(package: Path, function: str) -> Any:
    spec = read_spec(package)
    from coremltools.converters.mil.frontend.milproto.load import load

    # The loader would read the shared weights once for each function.
    for other in set(spec.mlProgram.functions) - {function}:
        del spec.mlProgram.functions[other]
    try:
        with quietly():
            return load(spec, spec.specificationVersion, str(package / WEIGHTS)).functions[function]
    except (RuntimeError, ValueError, KeyError, AssertionError, MemoryError) as error:
        raise TidemillError(
            f"{package.name}: its graph or weights cannot be read ({first_line(error)}). Copy it, or build it, again."
        ) from error


def _step(operation: Any, last_use: dict[Any, Any], outputs: list[str]) -> _Step:
    from coremltools.converters.mil.mil.types import builtin_to_string

    def declared(variable: Any) -> tuple[Any, tuple[int, ...]]:
        name = builtin_to_string(variable.dtype)
        return _TYPES.get(name) or getattr(torch, name), tuple(variable.shape)

    arguments = {
        name: tuple(each.name for each in source) if isinstance(source, list | tuple) else source.name
        for name, source in operation.inputs.items()
    }
    spent = {each.name for each in operation.get_flattened_inputs() if last_use[each] is operation}
    results = {variable.name: declared(variable) for variable in operation.outputs}
    return _Step(operation.op_type, arguments, results, frozenset(spent - set(outputs)))


def _constant(operation: Any) -> Any:
    # Compressed weights are unpacked by Apple's own code.
    value = operation.outputs[0].val if operation.op_type == "const" else operation.materialized_val_inference()
    return value if isinstance(value, str) else _widened(torch.from_numpy(np.array(value)))


def _widened(value: Any) -> Any:
    if value.dtype == torch.bool:
        return value
    return value.float() if value.is_floating_point() else value.long()
