"""Rotary embeddings of all heads of a token at once.

The fault turns each sequence's last token as the one before it.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"batch": 8, "length": 4096, "heads": 28, "width": 128}
SMALL = {"batch": 2, "length": 5, "heads": 3, "width": 16}


def inputs(batch: int, length: int, heads: int, width: int) -> Sequence[object]:
    return [((batch, length, heads, width), torch.bfloat16)] + [((length, width // 2), torch.float32)] * 2


def reference(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    low, high = x.chunk(2, -1)
    cos, sin = (torch.cat((table, table), -1)[:, None] for table in (cos, sin))
    return (x * cos + torch.cat((-high, low), -1) * sin).to(x.dtype)


@triton.jit
def rotate(
    x: Value,
    cos: Value,
    sin: Value,
    y: Value,
    S: Value,
    heads: Value,
    H: tl.constexpr,
    HALF: tl.constexpr,
    BUG: tl.constexpr,
) -> None:
    token, head, d = tl.program_id(0), tl.arange(0, H)[:, None], tl.arange(0, HALF)[None, :]
    position = tl.minimum(token % S, S - 2) if BUG else token % S
    c, s = tl.load(cos + position * HALF + d), tl.load(sin + position * HALF + d)
    at = (token * heads + head) * 2 * HALF + d
    low, high = tl.load(x + at, head < heads, 0.0), tl.load(x + at + HALF, head < heads, 0.0)
    tl.store(y + at, low * c - high * s, head < heads)
    tl.store(y + at + HALF, high * c + low * s, head < heads)


def candidate(x: Tensor, cos: Tensor, sin: Tensor, bug: bool) -> Tensor:
    batch, length, heads, width = x.shape
    y = torch.empty_like(x)
    rotate[(batch * length,)](x, cos, sin, y, length, heads, triton.next_power_of_2(heads), width // 2, bug)
    return y
