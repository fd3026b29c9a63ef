"""Sorting, and the operations that pick elements by their rank. NaN is the greatest value, as it is in PyTorch.

The helpers work along the last axis, and put equal elements in the order of their positions.
"""

import math
from typing import Any

import torch

from ..errors import Undecided
from . import choices
from .registry import aten, rewrite

Ranked = tuple[torch.Tensor, torch.Tensor]
"""Values, and their positions."""

_MOST_SEARCHES = 32


def _places(x: torch.Tensor) -> torch.Tensor:
    return torch.arange(x.shape[-1], device=x.device)


def _are_same(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a == b) | (a.isnan() & b.isnan())


def _by_searching(x: torch.Tensor, count: int, descending: bool) -> Ranked:
    """Finds the best element, hides it, and goes on. It hides behind the worst, since an infinity is slow to check."""
    numbers, taken = x.masked_fill(x.isnan(), math.inf), torch.zeros_like(x, dtype=torch.bool)
    worst = numbers.amin(-1, True) if descending else numbers.amax(-1, True)
    values, positions = [], []
    for rank in range(count):
        if descending:
            best = worst.where(taken, x).amax(-1, True)
        else:
            best = worst.where(taken, numbers).amin(-1, True).masked_fill((~x.isnan()).sum(-1, True) <= rank, math.nan)
        # The first position and the second value are written as in kernels, and then recognised in any order.
        values.append(x.masked_fill(taken, -math.inf).amax(-1, True) if descending and rank == 1 else best)
        scores = x if descending and rank == 0 else (_are_same(x, best) & ~taken).int()
        place = scores.argmax(-1, True)
        taken = taken | (_places(x) == place)
        positions.append(place)
    return torch.cat(values, -1), torch.cat(positions, -1)


def _by_counting(x: torch.Tensor, descending: bool) -> Ranked:
    """An element's rank is the number of those that come before it."""
    own, other, places = x[..., None], x[..., None, :], _places(x)
    high, low = (other, own) if descending else (own, other)
    precedes = (high > low) | (high.isnan() & ~low.isnan()) | (_are_same(own, other) & (places < places[:, None]))
    positions = (places * (precedes.sum(-1)[..., None, :] == places[:, None])).sum(-1)
    return x.gather(-1, positions), positions


def _can_search(x: torch.Tensor, count: int) -> bool:
    return x.is_floating_point() and count <= _MOST_SEARCHES


def _leading(x: torch.Tensor, count: int, descending: bool) -> Ranked:
    if _can_search(x, count):
        return _by_searching(x, count, descending)
    values, positions = x.sort(stable=True, descending=descending)
    return values[..., :count], positions[..., :count]


def _chosen(name: str, given: torch.Tensor, dim: int, ranks: range, descending: bool, is_sorted: bool = True) -> Ranked:
    """The elements of these ranks, where PyTorch does not say which of equal ones it takes."""
    x = _lines(given, dim)
    values, positions = (each[..., ranks.start :] for each in _leading(x, ranks.stop, descending))
    share = choices.current().share(choices.Kind.ORDER, name, positions.shape, given.requires_grad)
    if share is None:
        return values, positions
    if isinstance(share, torch.Tensor) and not share.is_floating_point():
        offered = share.clamp(0, x.shape[-1] - 1)
        picked = x.gather(-1, offered)
        in_order = picked if is_sorted else _leading(picked, len(ranks), descending)[0]
        repeats = (offered[..., None] == offered[..., None, :]).tril(-1).any(-1)
        is_right = (_are_same(in_order, values) & ~repeats).all(-1, True)
        return values if is_sorted else picked.where(is_right, values), offered.where(is_right, positions)
    from_the_end = x.shape[-1] - 1 - _leading(x.flip(-1), ranks.stop, descending)[1][..., ranks.start :]
    if isinstance(share, torch.Tensor):
        return values, from_the_end.where(share > 0.5, positions)
    return values, from_the_end if share > 0.5 else positions


def _lines(x: torch.Tensor, dim: int) -> torch.Tensor:
    return (x if x.dim() else x[None]).movedim(dim, -1)


def _put_back(ranked: Ranked, x: torch.Tensor, dim: int, keepdim: bool = True) -> Any:
    return tuple(each.movedim(-1, dim) if keepdim and x.dim() else each.squeeze(-1) for each in ranked)


def _nothing(x: torch.Tensor) -> Ranked:
    return x, torch.empty_like(x, dtype=torch.int64)


@rewrite(aten.sort.default, aten.sort.stable)
def sort(x: torch.Tensor, dim: int = -1, descending: bool = False, stable: bool | None = None) -> Any:
    lines = _lines(x, dim)
    length = lines.shape[-1]
    if x.numel() == 0:
        return _nothing(x)
    if not stable:
        return _put_back(_chosen("sort", x, dim, range(length), descending), x, dim)
    ranked = _by_searching(lines, length, descending) if _can_search(x, length) else _by_counting(lines, descending)
    return _put_back(ranked, x, dim)


@rewrite(aten.topk.default)
def topk(x: torch.Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    lines = _lines(x, dim)
    if x.dtype == torch.bool:
        raise Undecided("PyTorch has no topk of booleans")
    if k == 0 or x.numel() == 0:
        return _put_back(_nothing(lines[..., :k]), x, dim)
    return _put_back(_chosen("topk", x, dim, range(k), largest, sorted), x, dim)


@rewrite(aten.kthvalue.default)
def kthvalue(x: torch.Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    return _put_back(_chosen("kthvalue", x, dim, range(k - 1, k), False), x, dim, keepdim)


@rewrite(aten.median.default)
def median(x: torch.Tensor) -> torch.Tensor:
    """The lower of the middle two, or NaN if there is one."""
    if x.numel() == 0:
        raise Undecided("the median of no elements is not modelled")
    top = x.amax()
    return top.where(top.isnan(), _leading(x.flatten(), (x.numel() + 1) // 2, False)[0][-1])


@rewrite(aten.median.dim)
def median_along(x: torch.Tensor, dim: int, keepdim: bool = False) -> Any:
    lines = _lines(x, dim)
    middle = (lines.shape[-1] - 1) // 2
    top, place = lines.max(-1, True)
    values, positions = _chosen("median", x, dim, range(middle, middle + 1), False)
    return _put_back((top.where(top.isnan(), values), place.where(top.isnan(), positions)), x, dim, keepdim)
