"""A persistent matmul on 108 CTAs, at the size of an MLP.

The fault drops the last tile's last step.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"m": 4096, "n": 14336, "k": 4096}
SMALL = {"m": 256, "n": 256, "k": 64}


def inputs(m: int, n: int, k: int) -> Sequence[object]:
    return [((m, k), torch.bfloat16), ((k, n), torch.bfloat16)]


def reference(a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@triton.jit
def matmul(a: Value, b: Value, c: Value, M: Value, N: Value, K: Value, B: tl.constexpr, BUG: tl.constexpr) -> None:
    i, j, tiles = tl.arange(0, B), tl.arange(0, 32), (M // B) * (N // B)
    for tile in range(tl.program_id(0), tiles, tl.num_programs(0)):
        r, s = tile // (N // B) * B + i, tile % (N // B) * B + i
        total = tl.zeros((B, B), tl.float32)
        for k in range(0, K - 32 * (BUG and tile == tiles - 1), 32):
            total += tl.dot(tl.load(a + r[:, None] * K + k + j), tl.load(b + (k + j[:, None]) * N + s))
        tl.store(c + r[:, None] * N + s, total)


def candidate(a: Tensor, b: Tensor, bug: bool) -> Tensor:
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    matmul[(108,)](a, b, c, m, n, k, 128, bug)
    return c
