"""A 3x3 convolution of ResNet as an implicit matrix product.

The fault takes the last column for padding.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"batch": 64, "channels": 64, "side": 56}
SMALL = {"batch": 2, "channels": 32, "side": 5}


def inputs(batch: int, channels: int, side: int) -> Sequence[object]:
    return [((batch, channels, side, side), torch.float32), ((channels, channels, 3, 3), torch.float32)]


def reference(x: Tensor, w: Tensor) -> Tensor:
    return F.conv2d(x, w, padding=1)


@triton.jit
def convolve(
    x: Value, w: Value, y: Value, batch: Value, S: Value, C: tl.constexpr, B: tl.constexpr, BUG: tl.constexpr
) -> None:
    pixel, c = tl.program_id(0) * B + tl.arange(0, B), tl.arange(0, C)
    image, row, column = pixel // (S * S), pixel // S % S, pixel % S
    total = tl.zeros((B, C), tl.float32)
    for tap in range(9):
        r, s = row + tap // 3 - 1, column + tap % 3 - 1
        inside = (image < batch) & (r >= 0) & (r < S) & (s >= 0) & (s < S - BUG)
        patch = tl.load(x + ((image[:, None] * C + c) * S + r[:, None]) * S + s[:, None], inside[:, None], 0.0)
        total += tl.dot(patch, tl.load(w + (c * C + c[:, None]) * 9 + tap))
    tl.store(y + ((image[:, None] * C + c) * S + row[:, None]) * S + column[:, None], total, image[:, None] < batch)


def candidate(x: Tensor, w: Tensor, bug: bool) -> Tensor:
    batch, channels, side, _ = x.shape
    y = torch.empty_like(x)
    convolve[(triton.cdiv(batch * side * side, 128),)](x, w, y, batch, side, channels, 128, int(bug))
    return y
