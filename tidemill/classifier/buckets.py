"""The fixed input shapes that a package is converted for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

Arrays = dict[str, np.ndarray]


@dataclass(frozen=True)
class Encoded:
    ids: list[int]
    markers: list[list[int]]
    """GLiNER2: for each head, where the marker of each of its labels is among the ids."""


@dataclass(frozen=True, order=True)
class Bucket:
    """Smaller buckets sort first. A sequence classifier's have no heads and no options."""

    length: int
    heads: int = 0
    options: int = 0

    @property
    def name(self) -> str:
        return f"L{self.length}" + (f"_H{self.heads}_K{self.options}" if self.heads else "")

    @classmethod
    def around(cls, encoded: Encoded) -> Self:
        return cls(len(encoded.ids), len(encoded.markers), max(map(len, encoded.markers), default=0))

    def fits(self, encoded: Encoded) -> bool:
        least = self.around(encoded)
        return least.length <= self.length and least.heads <= self.heads and least.options <= self.options

    def inputs(self, encoded: Encoded, pad_id: int) -> Arrays:
        """What the package is called with."""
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
