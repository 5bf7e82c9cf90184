"""The fixed input shapes that a package is converted for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Encoded:
    """A tokenised text with its tasks, before it is padded to a bucket."""

    ids: list[int]
    markers: list[list[int]]
    """For each of GLiNER2's tasks, the position among the ids of each label's marker token."""


@dataclass(frozen=True, order=True)
class Bucket:
    """A fixed input shape of a Core ML model: its tokens and, for GLiNER2, its tasks (heads) and labels (options).

    Smaller buckets sort first.
    """

    length: int
    heads: int = 0
    options: int = 0

    @property
    def name(self) -> str:
        return f"L{self.length}" + (f"_H{self.heads}_K{self.options}" if self.heads else "")

    @classmethod
    def around(cls, encoded: Encoded) -> Self:
        """Return the smallest bucket that holds the input."""
        return cls(len(encoded.ids), len(encoded.markers), max(map(len, encoded.markers), default=0))

    def fits(self, encoded: Encoded) -> bool:
        """Return whether the input is small enough for this bucket."""
        least = self.around(encoded)
        return least.length <= self.length and least.heads <= self.heads and least.options <= self.options

    def inputs(self, encoded: Encoded, pad_id: int) -> Arrays:
        """Return the arrays that the package is called with: the input padded to this bucket's shape."""
        ids, used = np.full((1, self.length), pad_id, np.int32), len(encoded.ids)
        ids[0, :used] = encoded.ids
        inputs: Arrays = {"input_ids": ids, "attention_mask": (np.arange(self.length) < used)[None].astype(np.int32)}
        if self.heads:
            shape = (1, self.heads, self.options)
            inputs |= {"marker_indices": np.zeros(shape, np.int32), "marker_mask": np.zeros(shape, np.float32)}
            for head, positions in enumerate(encoded.markers):
                inputs["marker_indices"][0, head, : len(positions)] = positions
                inputs["marker_mask"][0, head, : len(positions)] = 1
        return inputs
