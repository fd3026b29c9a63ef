"""A layer norm by Welford's method, then GELU, as compilers emit it.

The fault divides the last row's variance by n - 1.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"rows": 16384, "width": 5120}
SMALL = {"rows": 3, "width": 7}


def inputs(rows: int, width: int) -> Sequence[object]:
    return [((rows, width), torch.bfloat16)]


def reference(x: Tensor) -> Tensor:
    return F.gelu(F.layer_norm(x, x.shape[1:]))


@triton.jit
def merge(mean_a: Value, m2_a: Value, n_a: Value, mean_b: Value, m2_b: Value, n_b: Value) -> tuple[Value, ...]:
    n, step = n_a + n_b, mean_b - mean_a
    share = tl.where(n == 0, 0.0, n_b / n)
    return mean_a + step * share, m2_a + m2_b + step * step * n_a * share, n


@triton.jit
def normalise(x: Value, y: Value, n: Value, N: tl.constexpr, BUG: tl.constexpr) -> None:
    row, i = tl.program_id(0), tl.arange(0, N)
    v = tl.load(x + row * n + i, i < n, 0.0).to(tl.float32)
    mean, m2, _ = tl.reduce((v, tl.zeros_like(v), (i < n).to(tl.float32)), 0, merge)
    z = (v - mean) * tl.rsqrt(m2 / (n - 1 if BUG and row == tl.num_programs(0) - 1 else n) + 1e-5)
    tl.store(y + row * n + i, 0.5 * z * (1 + tl.erf(z * 0.7071067811865476)), i < n)


def candidate(x: Tensor, bug: bool) -> Tensor:
    y = torch.empty_like(x)
    normalise[(len(x),)](x, y, x.shape[1], triton.next_power_of_2(x.shape[1]), bug, num_warps=8)
    return y
