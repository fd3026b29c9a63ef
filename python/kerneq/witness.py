"""A witness as tensors."""

from collections.abc import Mapping, Sequence

import torch

from . import _native
from .program import DTYPES

Sparse = Mapping[str, tuple[float, Mapping[int, float]]]
"""For each tensor: the value of most of its elements, and the others by flat index."""


def tensors(spec: _native.Spec, values: Sparse, shapes: Mapping[str, Sequence[int]]) -> dict[str, torch.Tensor]:
    """`shapes` outrank those of the check file, which has none without dimensions."""
    witness = {}
    for declared in spec.tensors:
        if declared.name in values:
            rest, elements = values[declared.name]
            shape, dtype = tuple(shapes.get(declared.name, declared.shape)), DTYPES[declared.type]
            tensor = torch.full(shape, rest, dtype=dtype, device="cpu")
            for index, value in elements.items():
                tensor.view(-1)[index] = value
            witness[declared.name] = tensor
    return witness
