"""Descriptions of the tensors that a check is for."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .errors import InputError, Line, user_line
from .program import TYPES, row_major


@dataclass(frozen=True, eq=False)
class Input:
    """What `kerneq.tensor` gives. Passed twice, it is one tensor."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    strides: tuple[int, ...]
    offset: int
    limits: dict[str, Any]
    """The keys of a check file that bound it."""
    values: torch.Tensor | None
    name: str | None
    requires_grad: bool
    line: Line


def tensor(
    *shape: int | Sequence[int] | torch.Tensor,
    dtype: torch.dtype | None = None,
    min: float | None = None,
    max: float | None = None,
    above: float | None = None,
    below: float | None = None,
    may_be_minus_inf: bool = False,
    may_be_nan: bool = False,
    values: Any = None,
    strides: Sequence[int] | None = None,
    offset: int | None = None,
    name: str | None = None,
    requires_grad: bool = True,
) -> Input:
    """A symbolic tensor: it stands for every finite tensor of this shape within the bounds.

    `shape` is some integers, or an example tensor, whose type, strides and alignment are taken but not its values.
    `min` and `max` are inclusive, and `above` and `below` exclusive. `may_be_minus_inf` and `may_be_nan` admit those
    values as well. `values` (a number, nested lists or a tensor) makes it concrete. `offset` puts it that many
    elements into its allocation. `requires_grad=False` leaves its gradient out of a check with `backward=True`.
    """
    line = user_line()
    example = shape[0] if len(shape) == 1 and isinstance(shape[0], torch.Tensor) else None
    if example is not None:
        extents: Any = example.shape
        dtype = dtype or example.dtype
        strides = example.stride() if strides is None else strides
        offset = int(example.storage_offset()) % (256 // example.element_size()) if offset is None else offset
    else:
        extents = shape[0] if len(shape) == 1 and isinstance(shape[0], Sequence) else shape
    if not all(isinstance(extent, int) and extent >= 0 for extent in extents):
        raise InputError(f"{line}: a shape is integers that are not negative, or an example tensor, and not {shape!r}")
    if values is not None:
        values = _concrete(values, tuple(extents) if shape else None, dtype, line)
        extents, dtype = values.shape, values.dtype
    dtype = dtype or torch.float32
    if dtype not in TYPES:
        raise InputError(f"{line}: the type {dtype!r} is none of {', '.join(map(str, TYPES))}")
    strides = row_major(extents) if strides is None else tuple(strides)
    if len(strides) != len(extents) or any(step < 0 for step in (*strides, offset or 0)):
        raise InputError(f"{line}: there must be one stride for each dimension, and no stride or offset below 0")
    bounds = {"min": min, "max": max, "above": above, "below": below}
    bounds |= {"may_be_minus_inf": may_be_minus_inf or None, "may_be_nan": may_be_nan or None}
    limits = {key: bound for key, bound in bounds.items() if bound is not None}
    if limits and values is not None:
        raise InputError(f"{line}: a tensor with values takes no bounds")
    return Input(tuple(extents), dtype, strides, offset or 0, limits, values, name, requires_grad, line)


def _concrete(values: Any, shape: tuple[int, ...] | None, dtype: torch.dtype | None, line: Line) -> torch.Tensor:
    given = torch.as_tensor(values, dtype=dtype).detach().cpu().clone()
    if shape is None:
        return given
    if given.numel() == 1:
        return given.reshape(()).expand(shape)
    if given.numel() != math.prod(shape):
        raise InputError(f"{line}: the shape {list(shape)} has {math.prod(shape)} elements, and values {given.numel()}")
    return given.reshape(shape)
