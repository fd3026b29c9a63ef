"""Distances between the rows of matrices."""

import math
from typing import Any

import torch

from ..errors import Undecided
from ..internals import private_aten
from .registry import rewrite


def _length(gaps: torch.Tensor, p: float) -> torch.Tensor:
    """Along the last axis."""
    if gaps.itemsize < 4:
        raise Undecided(f"PyTorch has no distances in {gaps.dtype}")
    if gaps.shape[-1] == 0:
        return gaps.sum(-1)
    if p == math.inf:
        private_aten.assert_async(~gaps.isnan())  # Some of PyTorch's kernels pass over it.
        return gaps.abs().amax(-1)
    if p == 0:
        return gaps.where(gaps.isnan(), gaps != 0).sum(-1)
    return (gaps * gaps).sum(-1).sqrt() if p == 2 else (gaps.abs() ** p).sum(-1) ** (1 / p)


@rewrite(private_aten.cdist_forward.default)
def cdist(a: torch.Tensor, b: torch.Tensor, p: float, _: Any) -> torch.Tensor:
    return _length(a[..., None, :] - b[..., None, :, :], p)


@rewrite(private_aten.pdist_forward.default)
def pdist(x: torch.Tensor, p: float = 2) -> torch.Tensor:
    return torch.cat([x.new_empty(0), *(_length(x[row] - x[row + 1 :], p) for row in range(len(x) - 1))])
