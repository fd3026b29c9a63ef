"""The 3x3 max pooling of ResNet, with stride 2, as compilers emit it.

The fault pads the last plane with zeros.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"batch": 64, "channels": 64, "side": 112}
SMALL = {"batch": 2, "channels": 3, "side": 14}


def inputs(batch: int, channels: int, side: int) -> Sequence[object]:
    return [((batch, channels, side, side), torch.float16)]


def reference(x: Tensor) -> Tensor:
    return F.max_pool2d(x, 3, stride=2, padding=1)


@triton.jit
def pool(
    x: Value, y: Value, count: Value, S: tl.constexpr, T: tl.constexpr, B: tl.constexpr, BUG: tl.constexpr
) -> None:
    cell = tl.program_id(0) * B + tl.arange(0, B)
    plane, row, column, exists = cell // (T * T), cell // T % T, cell % T, cell < count
    top, padding = tl.full((B,), float("-inf"), tl.float32), float("-inf")
    if BUG:
        padding = tl.where(cell >= count - T * T, 0.0, padding)
    for tap in tl.static_range(9):
        r, s = 2 * row + tap // 3 - 1, 2 * column + tap % 3 - 1
        inside = exists & (r >= 0) & (r < S) & (s >= 0) & (s < S)
        top = tl.maximum(top, tl.load(x + (plane * S + r) * S + s, inside, padding).to(tl.float32))
    tl.store(y + cell, top, exists)


def candidate(x: Tensor, bug: bool) -> Tensor:
    batch, channels, side, _ = x.shape
    y = x.new_empty(batch, channels, side // 2, side // 2)
    pool[(triton.cdiv(y.numel(), 512),)](x, y, y.numel(), side, side // 2, 512, bug)
    return y
