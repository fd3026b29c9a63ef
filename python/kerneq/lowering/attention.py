"""Softmax and attention by their definitions.

PyTorch shifts a softmax by the maximum of its row, and scales queries and keys each by a root. Over the reals neither
changes the result, and both make the terms larger.
"""

import math

import torch

from .registry import aten, rewrite


@rewrite(aten._softmax.default)
def softmax(x: torch.Tensor, dim: int, half_to_float: bool = False) -> torch.Tensor:
    weights = (x.float() if half_to_float else x).exp()
    return weights / weights.sum(dim, keepdim=True)


@rewrite(aten._log_softmax.default)
def log_softmax(x: torch.Tensor, dim: int, half_to_float: bool = False) -> torch.Tensor:
    x = x.float() if half_to_float else x
    return x - x.logsumexp(dim, keepdim=True)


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
    if enable_gqa:
        key, value = (each.repeat_interleave(query.shape[-3] // each.shape[-3], -3) for each in (key, value))
    scores = query @ key.transpose(-2, -1) * (1 / math.sqrt(query.shape[-1]) if scale is None else scale)
    if is_causal:
        rows, columns = (torch.arange(extent, device=query.device) for extent in scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    if attn_mask is None:
        weights = scores.softmax(-1)
    else:
        is_boolean = attn_mask.dtype == torch.bool
        weights = aten._safe_softmax(
            scores.masked_fill(~attn_mask, -math.inf) if is_boolean else scores + attn_mask, -1
        )
    out = torch.dropout(weights.to(value.dtype), dropout_p, train=True) @ value
    return out.transpose(1, 2).contiguous().transpose(1, 2) if _has_heads_inside(query, enable_gqa) else out


def _has_heads_inside(query: torch.Tensor, is_grouped: bool) -> bool:
    """Whether a GPU stores the result as batch, position, head.

    The fused kernel for float32 always does, and those for 16 bits follow the query.
    """
    if query.dim() != 4 or query.shape[-1] * query.element_size() % 16:
        return False
    if query.dtype == torch.float32:
        return not is_grouped
    return query.element_size() == 2 and query.stride(1) < query.stride(2)
