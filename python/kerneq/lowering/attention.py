"""Softmax and attention by their definitions.

The shift by a row's maximum changes nothing over the reals. It keeps them finite on the machine, as PyTorch's are.
"""

import math
from collections.abc import Iterator
from typing import Any

import torch

from ..internals import private_aten
from ..program import Step
from .kernel import Kernel
from .registry import rewrite, rule, widened
from .values import Value, computed_in

_LIBRARY = torch.library.Library("kerneq", "FRAGMENT")
_LIBRARY.define("attention_weights(Tensor scores, ScalarType dtype) -> Tensor")
_attention_weights: Any = torch.ops.kerneq.attention_weights.default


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


def _weights_in_steps(scores: torch.Tensor, dtype: torch.dtype) -> Any:
    return private_aten.safe_softmax(scores, -1).to(dtype)


_LIBRARY.impl(_attention_weights, _weights_in_steps, "CompositeExplicitAutograd")


@rule(_attention_weights)
def _weights_by_rows(out: torch.Tensor, scores: torch.Tensor, _: torch.dtype) -> Iterator[Step]:
    """The same arithmetic in one kernel, with a thread for each row.

    Under a mask few rows are alike, and each step would copy the terms of every one of them again. Other softmaxes
    keep their steps: these cells share no template, which is cheap only for a reader of whole rows.
    """
    if out.numel() == 0:
        return
    *rows, length = scores.shape
    k = Kernel([*rows, 1], computed_in(scores.dtype))

    def score(column: Value | int) -> Value:
        return k.load(scores, [*k.index[:-1], column]).to(k.dtype)

    def weight(column: Value | int) -> Value:
        return (score(column) - top).call("exp")

    top = k.fold([length], score(0), lambda top, at: top.maximum(score(*at)))
    total = k.fold([length], k.read(0), lambda total, at: total + weight(*at))
    is_empty = top.compare("eq", -math.inf)
    with k.loop(length) as column:
        k.store(out, [*k.index[:-1], column], is_empty.select(0, weight(column) / total))
    yield k.step(fills=out)


def _wide_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """In float32 at least. Widened copies would cost more to check than the product, but only they have a gradient."""
    dtype = computed_in(a.dtype)
    if dtype == a.dtype or a.requires_grad or b.requires_grad or a.shape[:-2] != b.shape[:-2]:
        return a.to(dtype) @ b.to(dtype)
    left, right = (each.reshape(math.prod(a.shape[:-2]), *each.shape[-2:]) for each in (a, b))
    return torch.bmm(left, right, dtype).view(*a.shape[:-1], b.shape[-1])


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
    scores = _wide_product(query, key.transpose(-2, -1)) * (
        1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    )
    if is_causal:
        rows, columns = (torch.arange(extent, device=query.device) for extent in scores.shape[-2:])
        scores = scores.masked_fill(columns > rows[:, None], -math.inf)
    if attn_mask is not None:
        scores = scores.masked_fill(~attn_mask, -math.inf) if attn_mask.dtype == torch.bool else scores + attn_mask
    has_gradient = scores.requires_grad or value.requires_grad
    weights = (_weights_in_steps if has_gradient else _attention_weights)(scores, value.dtype)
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
