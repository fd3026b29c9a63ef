"""Softmax and attention by their definitions.

The shift by a row's maximum changes nothing over the reals. It keeps them finite on the machine, as PyTorch's are.
"""

import math

import torch

from ..internals import private_aten
from .registry import rewrite, widened
from .values import computed_in


def _top(x: torch.Tensor, dim: int) -> torch.Tensor:
    return x.amax(dim, keepdim=True) if x.numel() else x


def _normalised(shifted: torch.Tensor, dim: int) -> torch.Tensor:
    weights = shifted.exp()
    return weights / weights.sum(dim, keepdim=True)


@rewrite(private_aten.softmax.default)
@widened
def softmax(x: torch.Tensor, dim: int, half_to_float: bool = False) -> torch.Tensor:
    return _normalised(x - _top(x, dim), dim)


@rewrite(private_aten.safe_softmax.default)
def safe_softmax(x: torch.Tensor, dim: int, dtype: torch.dtype | None = None) -> torch.Tensor:
    """A row with nothing but -inf gives zeros."""
    x = x.to(dtype or x.dtype)
    x = x.to(computed_in(x.dtype))
    top = _top(x, dim)
    return _normalised(x - top, dim).masked_fill(top == -math.inf, 0)


@rewrite(private_aten.log_softmax.default)
@widened
def log_softmax(x: torch.Tensor, dim: int, half_to_float: bool = False) -> torch.Tensor:
    shifted = x - _top(x, dim)
    return shifted - shifted.exp().sum(dim, keepdim=True).log()


def scaled_dot_product_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """Stands for `torch.nn.functional`'s, above autograd, which therefore differentiates it."""
    has_heads_inside = _has_heads_inside(query, enable_gqa)
    if enable_gqa:
        key, value = (each.repeat_interleave(query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    wide = computed_in(query.dtype)
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    scores = (query.to(wide) @ key.to(wide).transpose(-2, -1)) * scale
    if is_causal:
        rows, columns = (torch.arange(extent, device=query.device) for extent in scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
    weights = private_aten.safe_softmax(scores, -1).to(value.dtype)
    out = torch.dropout(weights, dropout_p, train=True) @ value
    return out.transpose(1, 2).contiguous().transpose(1, 2) if has_heads_inside else out


def _has_heads_inside(query: torch.Tensor, is_grouped: bool) -> bool:
    """Whether a GPU stores the result as batch, position, head.

    The fused kernel for float32 always does, and those for 16 bits follow the query.
    """
    if query.dim() != 4 or query.shape[-1] * query.element_size() % 16:
        return False
    if query.dtype == torch.float32:
        return not is_grouped
    return query.element_size() == 2 and query.stride(1) < query.stride(2)
