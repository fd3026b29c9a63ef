"""Interpolation, where PyTorch's decompositions part from its kernels."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch

from ..errors import Undecided
from ..internals import private_aten
from .kernel import Index, Kernel
from .registry import aten, cell_rule, rewrite
from .values import Value, computed_in, convert


def _to_the_same_size(rank: int, x: torch.Tensor, size: Sequence[int], *settings: Any, **named: Any) -> Any:
    """A scale such as 1.1 may leave an axis its size. The kernels then copy it, though not all under one condition."""
    scales = [each for each in (*settings, *named.values()) if not isinstance(each, bool)]
    kept = [old == new for old, new in zip(x.shape[2:], size, strict=True)]
    if all(kept) and (rank == 2 or all(scale in (None, 1) for scale in scales)):
        return x
    if any(is_kept and scale not in (None, 1) for is_kept, scale in zip(kept, scales, strict=False)):
        raise Undecided("resizing an axis to its own size with a scale other than 1 is not modelled")
    return NotImplemented


def linear(k: Kernel, x: torch.Tensor, size: Sequence[int], align_corners: bool, *scales: float | None) -> Value:
    """A weighted sum of neighbours. The decomposition takes their difference, which is NaN beside an infinity."""
    if not x.is_floating_point():
        raise Undecided("interpolating integers is not modelled")
    dtype = computed_in(x.dtype)

    def position(axis: int) -> Value:
        old, new, own = x.shape[2 + axis], size[axis], convert(k.index[2 + axis], dtype)
        if align_corners:
            return own * (own.like(old - 1) / (new - 1) if new > 1 else 0)
        scale = scales[axis] if axis < len(scales) else None
        return own.like(-0.5).plus_product(own + 0.5, 1 / scale if scale else own.like(old) / new).maximum(0)

    positions = [position(axis) for axis in range(len(size))]

    def blend(index: Index) -> Value:
        if len(index) == x.dim():
            return k.load(x, index).to(dtype)
        at, last = positions[len(index) - 2], x.shape[len(index)] - 1
        low = at.to(torch.int64).minimum(last)
        share = at - low
        return (1 - share) * blend([*index, low]) + share * blend([*index, (low + 1).minimum(last)])

    return blend(k.index[:2])


@rewrite(aten.grid_sampler_2d.default)
def sample_grid(x: torch.Tensor, grid: torch.Tensor, *_: Any) -> Any:
    """The decomposition gives what lies outside a weight of 0, which hides it only if it is finite."""
    for each in (x, grid):
        private_aten.assert_async(~(each.isinf() | each.isnan()))
    return NotImplemented


for _rank, _linear in enumerate(("linear", "bilinear", "trilinear"), 1):
    cell_rule(getattr(aten, f"upsample_{_linear}{_rank}d").default)(linear)
    for _operation in (
        getattr(aten, f"upsample_{_linear}{_rank}d"),
        getattr(aten, f"upsample_nearest{_rank}d"),
        getattr(private_aten, f"upsample_nearest_exact{_rank}d"),
    ):
        rewrite(_operation.default)(partial(_to_the_same_size, _rank))
