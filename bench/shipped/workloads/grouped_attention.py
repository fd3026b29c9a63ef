"""Causal attention with grouped keys, in two stages and base 2.

The fault gives one tile the keys of another group.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"heads": 32, "groups": 8, "length": 2048, "width": 128}
SMALL = {"heads": 4, "groups": 2, "length": 256, "width": 16}


def inputs(heads: int, groups: int, length: int, width: int) -> Sequence[object]:
    return [((1, count, length, width), torch.float16) for count in (heads, groups, groups)]


def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)


@triton.jit
def attend(
    total: Value,
    mass: Value,
    top: Value,
    mine: Value,
    k: Value,
    v: Value,
    scale: Value,
    rows: Value,
    low: Value,
    high: Value,
    D: tl.constexpr,
    MASKED: tl.constexpr,
) -> tuple[Value, ...]:
    j, d = tl.arange(0, 64), tl.arange(0, D)
    for start in range(low, high, 64):
        at = (start + j)[:, None] * D + d
        s = tl.dot(mine, tl.trans(tl.load(k + at))) * scale
        if MASKED:
            s = tl.where(rows[:, None] >= start + j, s, float("-inf"))
        new = tl.maximum(top, tl.max(s, 1))
        p, fade = tl.exp2(s - new[:, None]), tl.exp2(top - new)
        total = tl.dot(p.to(tl.float16), tl.load(v + at), total * fade[:, None])
        top, mass = new, mass * fade + tl.sum(p, 1)
    return total, mass, top


@triton.jit
def flash(
    q: Value,
    k: Value,
    v: Value,
    o: Value,
    scale: Value,
    S: Value,
    G: tl.constexpr,
    D: tl.constexpr,
    B: tl.constexpr,
    BUG: tl.constexpr,
) -> None:
    first, head = tl.program_id(0) * B, tl.program_id(1)
    group = head // G
    if BUG:
        group = tl.where((head == G) & (first == S - B), 0, group)
    rows = first + tl.arange(0, B)
    at = (head * S + rows)[:, None] * D + tl.arange(0, D)
    mine, k, v, scale = tl.load(q + at), k + group * S * D, v + group * S * D, scale * 1.44269504
    top, mass, total = (
        tl.full((B,), float("-inf"), tl.float32),
        tl.zeros((B,), tl.float32),
        tl.zeros((B, D), tl.float32),
    )
    total, mass, top = attend(total, mass, top, mine, k, v, scale, rows, 0, first, D, False)
    total, mass, top = attend(total, mass, top, mine, k, v, scale, rows, first, first + B, D, True)
    tl.store(o + at, total / mass[:, None])


def candidate(q: Tensor, k: Tensor, v: Tensor, bug: bool) -> Tensor:
    _, heads, length, width = q.shape
    o = torch.empty_like(q)
    flash[(length // 128, heads)](q, k, v, o, width**-0.5, length, heads // k.shape[1], width, 128, bug, num_warps=8)
    return o
