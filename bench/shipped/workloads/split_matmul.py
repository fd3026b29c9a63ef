"""A linear layer in grouped order, with K split among CTAs by atomics.

The fault adds the bias twice in the last row.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"m": 2000, "n": 4096, "k": 11008}
SMALL = {"m": 200, "n": 256, "k": 128}


def inputs(m: int, n: int, k: int) -> Sequence[object]:
    return [(shape, torch.float16) for shape in ((m, k), (n, k), (n,))]


def reference(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return F.linear(x.float(), w.float(), bias.float())


@triton.jit
def linear(
    x: Value,
    w: Value,
    bias: Value,
    y: Value,
    M: Value,
    N: Value,
    K: Value,
    B: tl.constexpr,
    GROUP: tl.constexpr,
    SPLIT: tl.constexpr,
    BUG: tl.constexpr,
) -> None:
    tile, part, in_group = tl.program_id(0), tl.program_id(1), GROUP * (N // B)
    first = tile // in_group * GROUP
    height = tl.minimum(tl.cdiv(M, B) - first, GROUP)
    r = (first + tile % in_group % height) * B + tl.arange(0, B)
    s = tile % in_group // height * B + tl.arange(0, B)
    j = part * 32 + tl.arange(0, 32)
    left, right = x + (r % M)[:, None] * K + j, w + s * K + j[:, None]
    total = tl.zeros((B, B), tl.float32)
    for _ in range(K // (32 * SPLIT)):
        total = tl.dot(tl.load(left), tl.load(right), total)
        left, right = left + 32 * SPLIT, right + 32 * SPLIT
    adds_bias = (part == 0) | ((part == 1) & (r[:, None] == M - 1)) if BUG else part == 0
    total += tl.where(adds_bias, tl.load(bias + s).to(tl.float32)[None, :], 0.0)
    tl.atomic_add(y + r[:, None] * N + s, total, r[:, None] < M, sem="relaxed")


def candidate(x: Tensor, w: Tensor, bias: Tensor, bug: bool) -> Tensor:
    (m, k), n = x.shape, len(w)
    y = x.new_zeros(m, n, dtype=torch.float32)
    linear[(triton.cdiv(m, 128) * (n // 128), 4)](x, w, bias, y, m, n, k, 128, 8, 4, bug)
    return y
