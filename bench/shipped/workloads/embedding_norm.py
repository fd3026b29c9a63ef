"""Looks up embeddings, for any token ids, and applies an RMS norm.

The fault gives the last token another epsilon.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"tokens": 16384, "width": 4096, "words": 32000}
SMALL = {"tokens": 3, "width": 24, "words": 5}


def inputs(tokens: int, width: int, words: int) -> Sequence[object]:
    return [((words, width), torch.bfloat16), ((width,), torch.bfloat16), ((tokens,), torch.int64, 0, words - 1)]


def reference(table: Tensor, weight: Tensor, ids: Tensor) -> Tensor:
    return F.rms_norm(F.embedding(ids, table), weight.shape, weight, 1e-5)


@triton.jit
def embed(table: Value, weight: Value, ids: Value, y: Value, n: Value, N: tl.constexpr, BUG: tl.constexpr) -> None:
    token, i = tl.program_id(0), tl.arange(0, N)
    v = tl.load(table + tl.load(ids + token) * n + i, i < n, 0.0).to(tl.float32)
    epsilon = tl.where(token == tl.num_programs(0) - 1, 1e-3, 1e-5) if BUG else 1e-5
    scale = tl.rsqrt(tl.sum(v * v, 0) / n + epsilon)
    tl.store(y + token * n + i, v * scale * tl.load(weight + i, i < n, 0.0), i < n)


def candidate(table: Tensor, weight: Tensor, ids: Tensor, bug: bool) -> Tensor:
    tokens, width = len(ids), len(weight)
    y = table.new_empty(tokens, width)
    embed[(tokens,)](table, weight, ids, y, width, triton.next_power_of_2(width), bug, num_warps=8)
    return y
