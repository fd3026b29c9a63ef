"""The losses whose decompositions part from PyTorch's kernels: at NaN, or in what they refuse."""

from typing import Any

import torch

from ..internals import private_aten
from .registry import aten, rewrite, widened


def _reduced(losses: torch.Tensor, reduction: int) -> torch.Tensor:
    return losses if reduction == 0 else losses.mean() if reduction == 1 else losses.sum()


@rewrite(aten.binary_cross_entropy.default)
def binary_cross_entropy(x: torch.Tensor, target: torch.Tensor, *_: Any, **__: Any) -> Any:
    """Adds the kernel's assertions to the decomposition."""
    for probabilities in (x, target):
        private_aten.assert_async((probabilities >= 0) & (probabilities <= 1))
    return NotImplemented


@rewrite(aten.multi_margin_loss.default)
@widened
def multi_margin_loss(
    x: torch.Tensor,
    target: torch.Tensor,
    p: float = 1,
    margin: float = 1,
    weight: torch.Tensor | None = None,
    reduction: int = 1,
) -> torch.Tensor:
    rows, classes = torch.atleast_2d(x), target.reshape(-1, 1)
    excess = margin - rows.gather(1, classes) + rows
    terms = excess**p if weight is None else excess**p * weight.index_select(0, classes[:, 0])[:, None]
    counts = (excess > 0) & (torch.arange(rows.shape[1], device=x.device) != classes)
    losses = terms.where(counts, 0).mean(1)
    return _reduced(losses.view(target.shape), reduction)


@rewrite(aten.multilabel_margin_loss_forward.default)
@widened
def multilabel_margin_loss(x: torch.Tensor, target: torch.Tensor, reduction: int) -> Any:
    """A row of `target` lists classes, up to its first -1."""
    rows, classes = torch.atleast_2d(x), torch.atleast_2d(target)
    private_aten.assert_async((classes >= -1) & (classes < rows.shape[1]))
    is_listed = (classes < 0).cumsum(1) == 0
    is_target = ((classes[..., None] == torch.arange(rows.shape[1], device=x.device)) & is_listed[..., None]).any(1)
    excess = 1 - rows.gather(1, classes.where(is_listed, 0))[..., None] + rows[:, None]
    losses = excess.where((excess > 0) & is_listed[..., None] & ~is_target[:, None], 0).sum((1, 2)) / rows.shape[1]
    return _reduced(losses.view(x.shape[:-1]), reduction), is_target.view(target.shape)
