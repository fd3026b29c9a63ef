"""Causal linear attention in chunks, with a running state.

The fault forgets the state in one head's last chunk.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"heads": 16, "length": 4096, "width": 64}
SMALL = {"heads": 2, "length": 128, "width": 16}


def inputs(heads: int, length: int, width: int) -> Sequence[object]:
    return [((heads, length, width), torch.bfloat16)] * 3


def reference(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return (q @ k.mT).tril() @ v


@triton.jit
def chunks(
    q: Value, k: Value, v: Value, o: Value, S: Value, D: tl.constexpr, B: tl.constexpr, BUG: tl.constexpr
) -> None:
    i, d = tl.arange(0, B), tl.arange(0, D)
    state = tl.zeros((D, D), tl.float32)
    for start in range(0, S, B):
        at = (tl.program_id(0) * S + start + i)[:, None] * D + d
        query, key, value = tl.load(q + at), tl.load(k + at), tl.load(v + at)
        if BUG:
            state = tl.where((tl.program_id(0) == 1) & (start == S - B), 0.0, state)
        near = tl.where(i[:, None] >= i, tl.dot(query, tl.trans(key)), 0.0)
        tl.store(o + at, tl.dot(near.to(tl.bfloat16), value) + tl.dot(query, state.to(tl.bfloat16)))
        state += tl.dot(tl.trans(key), value)


def candidate(q: Tensor, k: Tensor, v: Tensor, bug: bool) -> Tensor:
    heads, length, width = q.shape
    o = torch.empty_like(q)
    chunks[(heads,)](q, k, v, o, length, width, 64, bug)
    return o
