"""The gradient of an embedding by atomics, for any token ids.

The fault leaves out id 0.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"tokens": 8192, "width": 4096, "words": 32000}
SMALL = {"tokens": 4, "width": 128, "words": 5}


def inputs(tokens: int, width: int, words: int) -> Sequence[object]:
    return [((words, width), torch.float32), ((tokens, width), torch.float32), ((tokens,), torch.int64, 0, words - 1)]


def reference(total: Tensor, gradient: Tensor, ids: Tensor) -> Tensor:
    return total.index_add(0, ids, gradient)


@triton.jit
def scatter(total: Value, gradient: Value, ids: Value, D: Value, B: tl.constexpr, BUG: tl.constexpr) -> None:
    token, d = tl.program_id(0), tl.program_id(1) * B + tl.arange(0, B)
    word = tl.load(ids + token)
    tl.atomic_add(total + word * D + d, tl.load(gradient + token * D + d), word > 0 if BUG else None, sem="relaxed")


def candidate(total: Tensor, gradient: Tensor, ids: Tensor, bug: bool) -> Tensor:
    tokens, width = gradient.shape
    total = total.clone()
    scatter[(tokens, width // 128)](total, gradient, ids, width, 128, bug)
    return total
