"""A 3x3 depthwise convolution of MobileNet, with stride 2 and a bias.

The fault drops a tap in the last plane's top row.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"batch": 64, "channels": 144, "side": 56}
SMALL = {"batch": 2, "channels": 3, "side": 14}


def inputs(batch: int, channels: int, side: int) -> Sequence[object]:
    return [(shape, torch.float32) for shape in ((batch, channels, side, side), (channels, 1, 3, 3), (channels,))]


def reference(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.conv2d(x, w, bias, stride=2, padding=1, groups=len(w))


@triton.jit
def convolve(
    x: Value,
    w: Value,
    bias: Value,
    y: Value,
    count: Value,
    C: Value,
    S: Value,
    T: Value,
    B: tl.constexpr,
    BUG: tl.constexpr,
) -> None:
    cell = tl.program_id(0) * B + tl.arange(0, B)
    plane, row, column, exists = cell // (T * T), cell // T % T, cell % T, cell < count
    total = tl.load(bias + plane % C, exists, 0.0)
    for tap in tl.static_range(9):
        r, s = 2 * row + tap // 3 - 1, 2 * column + tap % 3 - 1
        inside = exists & (r >= 0) & (r < S) & (s >= 0) & (s < S)
        if BUG and tap == 3:
            inside &= (cell < count - T * T) | (row > 0)
        total += tl.load(x + (plane * S + r) * S + s, inside, 0.0) * tl.load(w + plane % C * 9 + tap, exists, 0.0)
    tl.store(y + cell, total, exists)


def candidate(x: Tensor, w: Tensor, bias: Tensor, bug: bool) -> Tensor:
    batch, channels, side, _ = x.shape
    y = x.new_empty(batch, channels, side // 2, side // 2)
    convolve[(triton.cdiv(y.numel(), 256),)](x, w, bias, y, y.numel(), channels, side, side // 2, 256, bug)
    return y
