"""Softmax and attention by their definitions.

The shift by a row's maximum changes nothing over the reals. It keeps them finite on the machine, as PyTorch's are.
"""

import math
from functools import partial
from typing import Any

import torch

from ..internals import arguments_by_name, private_aten, unrecorded
from ..program import map_tensors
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
    scores = _scores(query.to(wide), key.to(wide), None, is_causal, _scale(query, scale))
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


# The fused kernels that compiled code calls. The gradient is computed from what the forward call has saved.


def _scale(query: torch.Tensor, given: float | None) -> float:
    return 1 / math.sqrt(query.shape[-1] or 1) if given is None else given


def _scores(query: torch.Tensor, key: torch.Tensor, bias: Any, is_causal: bool, scale: float) -> torch.Tensor:
    scores = (query @ key.transpose(-2, -1)) * scale
    if is_causal:
        rows, columns = (torch.arange(extent, device=query.device) for extent in scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    return scores if bias is None else scores + bias


def _for_each_head(query: torch.Tensor, *tensors: torch.Tensor) -> list[torch.Tensor]:
    """Widened, and repeated for each group of the query's heads."""
    heads, wide = query.shape[1], computed_in(query.dtype)
    return [(x if x.shape[1] == heads else x.repeat_interleave(heads // x.shape[1], 1)).to(wide) for x in tensors]


def fused_attention(op: Any, *args: Any, **named: Any) -> Any:
    given = arguments_by_name(op, args, named)
    query, bias, is_causal = given["query"], given.get("attn_bias"), given.get("is_causal", False)
    if given.get("dropout_p") or (is_causal and query.shape[2] != given["key"].shape[2] and "attn_bias" not in given):
        return NotImplemented
    q, k, v = _for_each_head(query, query, given["key"], given["value"])
    scores = _scores(q, k, bias, is_causal, _scale(query, given.get("scale")))
    out = private_aten.safe_softmax(scores, -1).to(query.dtype) @ v.to(query.dtype)
    with unrecorded():
        models = op(*args, **named)
    unused = map_tensors(lambda model: torch.zeros(model.shape, dtype=model.dtype, device="meta"), models[1:])
    if models[1].numel() > 0:
        unused[0][..., : query.shape[2]] = scores.logsumexp(-1)
    return out, *unused


def fused_attention_backward(op: Any, *args: Any, **named: Any) -> Any:
    given = arguments_by_name(op, args, named)
    query, key, is_causal = given["query"], given["key"], given.get("is_causal", False)
    if given["dropout_p"] or (is_causal and query.shape[2] != key.shape[2] and "attn_bias" not in given):
        return NotImplemented
    incoming, q, k, v, out = _for_each_head(query, args[0], query, key, given["value"], given["out"])
    scale = _scale(query, given.get("scale"))
    scores = _scores(q, k, given.get("attn_bias"), is_causal, scale)
    weights = (scores - given["logsumexp"][..., : query.shape[2], None]).exp().masked_fill(scores == -math.inf, 0)
    of_scores = weights * (incoming @ v.mT - (incoming * out).sum(-1, keepdim=True))
    of_groups = (
        each.unflatten(1, (key.shape[1], -1)).sum(2) for each in (of_scores.mT @ q * scale, weights.mT @ incoming)
    )
    gradients = of_scores @ k * scale, *of_groups
    if "attn_bias" not in given:
        return gradients
    return *gradients, of_scores if given["attn_bias"] is not None and given["grad_input_mask"][3] else None


for _op in (private_aten.scaled_dot_product_efficient_attention, private_aten.scaled_dot_product_flash_attention):
    rewrite(_op.default)(partial(fused_attention, _op.default))
for _op in (
    private_aten.scaled_dot_product_efficient_attention_backward,
    private_aten.scaled_dot_product_flash_attention_backward,
):
    rewrite(_op.default)(partial(fused_attention_backward, _op.default))
