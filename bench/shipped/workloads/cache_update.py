"""Writes a batch of keys to their slots of a paged cache.

The fault puts the last token's second head over its first.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"tokens": 8192, "pages": 4096, "heads": 8}
SMALL = {"tokens": 5, "pages": 3, "heads": 2}
PAGE, WIDTH = 16, 128


def inputs(tokens: int, pages: int, heads: int) -> Sequence[object]:
    # Two tokens in one slot would race, so the slots are one scattered choice, and not any.
    slots = torch.randperm(pages * PAGE, generator=torch.Generator().manual_seed(0))[:tokens].clone()
    return [((pages, heads, PAGE, WIDTH), torch.bfloat16), ((tokens, heads, WIDTH), torch.bfloat16), slots]


def reference(cache: Tensor, keys: Tensor, slots: Tensor) -> Tensor:
    cache[slots // PAGE, :, slots % PAGE] = keys
    return cache


@triton.jit
def update(
    cache: Value, keys: Value, slots: Value, H: tl.constexpr, P: tl.constexpr, D: tl.constexpr, BUG: tl.constexpr
) -> None:
    token, head, d = tl.program_id(0), tl.arange(0, H)[:, None], tl.arange(0, D)
    slot = tl.load(slots + token)
    source = tl.where((token == tl.num_programs(0) - 1) & (head == 0), 1, head) if BUG else head
    tl.store(cache + ((slot // P * H + head) * P + slot % P) * D + d, tl.load(keys + (token * H + source) * D + d))


def candidate(cache: Tensor, keys: Tensor, slots: Tensor, bug: bool) -> Tensor:
    tokens, heads, _ = keys.shape
    update[(tokens,)](cache, keys, slots, heads, PAGE, WIDTH, bug)
    return cache
