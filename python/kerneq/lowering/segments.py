"""Reductions over the elements that an index assigns to each cell. Sums are scatters, and the others look at all."""

import math
from typing import Any

import torch

from ..errors import Undecided
from ..internals import private_aten
from .indexing import as_scatter, in_range
from .registry import aten, rewrite
from .values import computed_in

_SUM, _MEAN, _MAX = range(3)
"""The modes of `embedding_bag`."""


def _neutral(reduce: str, dtype: torch.dtype) -> float:
    if reduce in ("sum", "mean", "prod") or dtype == torch.bool:
        return reduce in ("prod", "amin")
    limits = (-math.inf, math.inf) if dtype.is_floating_point else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)
    return limits[reduce == "amin"]


@rewrite(aten.scatter_reduce.two)
def scatter_reduce(
    x: torch.Tensor, dim: int, positions: torch.Tensor, source: torch.Tensor, reduce: str, include_self: bool = True
) -> torch.Tensor:
    if positions.numel() == 0:
        return x
    shape, reduce = x.shape, {"add": "sum", "multiply": "prod", "max": "amax", "min": "amin"}.get(reduce, reduce)
    x, positions, source = torch.atleast_1d(x, positions, source)
    dim, neutral = dim % x.dim(), _neutral(reduce, x.dtype)
    counts = torch.zeros_like(x, dtype=torch.int32)
    counts = counts.scatter_add(dim, positions, torch.ones_like(positions, dtype=torch.int32))
    start = x if include_self else x.masked_fill(counts > 0, neutral)
    if reduce in ("sum", "mean"):
        total = start.scatter_add(dim, positions, source)
        if reduce == "mean":
            total = total.div(
                (counts + include_self).clamp_min(1), rounding_mode=None if x.is_floating_point() else "floor"
            )
        return total.view(shape)

    # The last two axes are a cell's own position, and that of an element that may go there.
    own = torch.arange(x.shape[dim], device=x.device)[:, None]
    goes_here = in_range(positions, x.shape[dim]).movedim(dim, -1)[..., None, :] == own
    offered = source[tuple(map(slice, positions.shape))].movedim(dim, -1)[..., None, :].where(goes_here, neutral)
    combine = {"prod": torch.mul, "amax": torch.maximum, "amin": torch.minimum}[reduce]
    out = start.clone()
    reached = out[tuple(slice(None if axis == dim else extent) for axis, extent in enumerate(positions.shape))]
    reached.copy_(combine(reached, getattr(offered, reduce)(-1).movedim(-1, dim).to(x.dtype)))
    return out.view(shape)


@rewrite(aten.index_reduce.default)
def index_reduce(
    x: torch.Tensor, dim: int, positions: torch.Tensor, source: torch.Tensor, *how: str, **named: Any
) -> Any:
    return aten.scatter_reduce(*as_scatter(x, dim, positions, source), *how, **named).view(x.shape)


@rewrite(aten.bincount.default)
def bincount(x: torch.Tensor, weights: torch.Tensor | None = None, minlength: int = 0) -> Any:
    """A larger element would make the result longer."""
    if minlength == 0 or weights is not None:
        return NotImplemented
    x = x.long()
    private_aten.assert_async((x >= 0) & (x < minlength))
    return x.new_zeros(minlength).scatter_add(0, x.clamp(0, minlength - 1), torch.ones_like(x))


@rewrite(private_aten.embedding_bag.default, private_aten.embedding_bag_forward_only.default)
def embedding_bag(table: torch.Tensor, rows: torch.Tensor, offsets: torch.Tensor, *settings: Any) -> Any:
    """With each row's bag, each bag's size and the rows of the maxima, which only the backward pass reads."""
    defaults: tuple[Any, ...] = False, _SUM, False, None, False, -1
    _, mode, _, weights, has_end, padding = settings + defaults[len(settings) :]
    count, is_real = len(offsets) - has_end, rows != padding
    private_aten.assert_async((offsets[:1] == 0).all() & (offsets[:-1] <= offsets[1:]).all())
    private_aten.assert_async(offsets[-1:] == len(rows) if has_end else offsets[-1:] <= len(rows))
    bags = (offsets[1:count] <= torch.arange(len(rows), device=rows.device)[:, None]).sum(1)
    sizes = bags.new_zeros(len(offsets)).index_add(0, bags, is_real.long())
    vectors = table.index_select(0, rows).to(computed_in(table.dtype))
    zeros = vectors.new_zeros(count, table.shape[1])
    if mode != _MAX or len(rows) == 0:
        scaled = vectors if weights is None else vectors * weights[:, None]
        total = zeros.index_add(0, bags, scaled.where(is_real[:, None], 0))
        total = total / sizes[:count, None].clamp_min(1) if mode == _MEAN else total
        return total, bags, sizes, torch.full_like(zeros, -1, dtype=rows.dtype) if mode == _MAX else rows[:0]
    # PyTorch's search passes over a NaN unless it comes first.
    private_aten.assert_async((vectors > -math.inf) | ~is_real[:, None])
    belongs = (bags == torch.arange(count, device=rows.device)[:, None]) & is_real
    best, places = vectors.where(belongs[..., None], -math.inf).max(1)
    is_filled = sizes[:count, None] > 0
    return best.where(is_filled, 0), bags, sizes, rows[places].where(is_filled, -1)


@rewrite(private_aten.embedding_bag_backward.default)
def embedding_bag_backward(grad: torch.Tensor, rows: torch.Tensor, _: torch.Tensor, *settings: Any) -> torch.Tensor:
    bags, sizes, best, count, by_frequency, mode, is_sparse, weights, padding = (*settings, -1)[:9]
    if is_sparse or by_frequency:
        raise Undecided("the gradient of embedding_bag with sparse or scale_grad_by_freq is not modelled")
    zeros = grad.new_zeros(count, grad.shape[1])
    if mode == _MAX:
        return zeros.scatter_add(0, best.long().clamp_min(0), grad.where(best >= 0, 0))
    parts = grad[bags] / sizes[bags, None].clamp_min(1) if mode == _MEAN else grad[bags]
    parts = parts if weights is None else parts * weights[:, None]
    return zeros.index_add(0, rows, parts.where(rows[:, None] != padding, 0))


@rewrite(private_aten.embedding_bag_per_sample_weights_backward.default)
def embedding_bag_weights_backward(grad: torch.Tensor, table: torch.Tensor, rows: torch.Tensor, *settings: Any) -> Any:
    _, bags, _, padding = (*settings, -1)[:4]
    return (grad[bags] * table[rows]).sum(1).where(rows != padding, 0)
