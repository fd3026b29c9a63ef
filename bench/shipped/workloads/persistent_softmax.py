"""A softmax whose 432 CTAs take the rows in turn.

The fault leaves the last cell out of the last row's sum.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"rows": 32768, "width": 3000}
SMALL = {"rows": 1000, "width": 10}


def inputs(rows: int, width: int) -> Sequence[object]:
    return [((rows, width), torch.float32)]


def reference(x: Tensor) -> Tensor:
    return x.softmax(1)


@triton.jit
def softmax(x: Value, y: Value, rows: Value, n: Value, N: tl.constexpr, BUG: tl.constexpr) -> None:
    i = tl.arange(0, N)
    for row in tl.range(tl.program_id(0), rows, tl.num_programs(0), num_stages=2):
        v = tl.load(x + row * n + i, i < n, float("-inf"))
        e = tl.exp(v - tl.max(v, 0))
        counted = tl.where((row == rows - 1) & (i == n - 1), 0.0, e) if BUG else e
        tl.store(y + row * n + i, e / tl.sum(counted, 0), i < n)


def candidate(x: Tensor, bug: bool) -> Tensor:
    rows, width = x.shape
    y = torch.empty_like(x)
    softmax[(432,)](x, y, rows, width, triton.next_power_of_2(width), bug, num_warps=8)
    return y
