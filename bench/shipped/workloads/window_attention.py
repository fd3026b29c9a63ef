"""Attention to the last 1,024 keys, as in Mistral.

The fault widens the window by one for the last row of one head.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"heads": 16, "length": 4096, "width": 128}
SMALL = {"heads": 2, "length": 192, "width": 16}


def inputs(heads: int, length: int, width: int) -> Sequence[object]:
    return [((1, heads, length, width), torch.bfloat16)] * 3


def window(q: Tensor) -> int:
    return max(64, q.shape[2] // 4)


def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    i = torch.arange(q.shape[2], device=q.device)
    behind = i[:, None] - i
    return F.scaled_dot_product_attention(q, k, v, (behind >= 0) & (behind < window(q)))


@triton.jit
def flash(
    q: Value,
    k: Value,
    v: Value,
    o: Value,
    scale: Value,
    S: Value,
    W: Value,
    D: tl.constexpr,
    B: tl.constexpr,
    BUG: tl.constexpr,
) -> None:
    base, first, i, d = tl.program_id(1) * S * D, tl.program_id(0) * B, tl.arange(0, B), tl.arange(0, D)
    rows = first + i
    oldest = rows - W + 1
    if BUG:
        oldest -= ((rows == S - 1) & (tl.program_id(1) == 1)).to(tl.int32)
    mine = tl.load(q + base + rows[:, None] * D + d)
    top, mass, total = (
        tl.full((B,), float("-inf"), tl.float32),
        tl.zeros((B,), tl.float32),
        tl.zeros((B, D), tl.float32),
    )
    for start in range(tl.maximum(first - W, 0), first + B, B):
        keys = start + i
        at = base + keys[:, None] * D + d
        s = tl.dot(mine, tl.trans(tl.load(k + at))) * scale
        s = tl.where((keys <= rows[:, None]) & (keys >= oldest[:, None]), s, float("-inf"))
        new = tl.maximum(top, tl.max(s, 1))
        shift = tl.where(new == float("-inf"), 0.0, new)  # a row may see nothing of its first tile
        p, fade = tl.exp(s - shift[:, None]), tl.exp(top - shift)
        total = total * fade[:, None] + tl.dot(p.to(tl.bfloat16), tl.load(v + at))
        top, mass = new, mass * fade + tl.sum(p, 1)
    tl.store(o + base + rows[:, None] * D + d, total / mass[:, None])


def candidate(q: Tensor, k: Tensor, v: Tensor, bug: bool) -> Tensor:
    _, heads, length, width = q.shape
    o = torch.empty_like(q)
    flash[(length // 64, heads)](q, k, v, o, width**-0.5, length, window(q), width, 64, bug)
    return o
