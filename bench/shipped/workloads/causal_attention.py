"""Causal flash attention on tensor cores.

The fault lets the last row of one head miss its own key.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"heads": 32, "length": 4096, "width": 128}
SMALL = {"heads": 2, "length": 128, "width": 32}


def inputs(heads: int, length: int, width: int) -> Sequence[object]:
    return [((1, heads, length, width), torch.bfloat16)] * 3


def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


@triton.jit
def flash(
    q: Value, k: Value, v: Value, o: Value, scale: Value, S: Value, D: tl.constexpr, B: tl.constexpr, BUG: tl.constexpr
) -> None:
    base, i, d = tl.program_id(1) * S * D, tl.arange(0, B), tl.arange(0, D)
    rows = tl.program_id(0) * B + i
    last = rows
    if BUG:
        last = tl.where((rows == S - 1) & (tl.program_id(1) == 1), rows - 1, rows)
    mine = tl.load(q + base + rows[:, None] * D + d)
    top, mass, total = (
        tl.full((B,), float("-inf"), tl.float32),
        tl.zeros((B,), tl.float32),
        tl.zeros((B, D), tl.float32),
    )
    for start in range(0, (tl.program_id(0) + 1) * B, B):
        at = base + (start + i)[:, None] * D + d
        s = tl.where(last[:, None] >= start + i, tl.dot(mine, tl.trans(tl.load(k + at))) * scale, float("-inf"))
        new = tl.maximum(top, tl.max(s, 1))
        p, fade = tl.exp(s - new[:, None]), tl.exp(top - new)
        total = total * fade[:, None] + tl.dot(p.to(tl.bfloat16), tl.load(v + at))
        top, mass = new, mass * fade + tl.sum(p, 1)
    tl.store(o + base + rows[:, None] * D + d, total / mass[:, None])


def candidate(q: Tensor, k: Tensor, v: Tensor, bug: bool) -> Tensor:
    _, heads, length, width = q.shape
    o = torch.empty_like(q)
    flash[(length // 64, heads)](q, k, v, o, width**-0.5, length, width, 64, bug)
    return o
