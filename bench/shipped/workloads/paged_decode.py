"""Decoding over a paged cache, for any block table.

The fault reads the last page's values from the page before it.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"batch": 32, "heads": 8, "pages": 128, "pool": 4096}
SMALL = {"batch": 2, "heads": 1, "pages": 2, "pool": 3}
PAGE, GROUP, WIDTH = 16, 16, 128


def inputs(batch: int, heads: int, pages: int, pool: int) -> Sequence[object]:
    cache = (pool, heads, PAGE, WIDTH), torch.bfloat16
    return [((batch, heads, GROUP, WIDTH), torch.bfloat16), cache, cache, ((batch, pages), torch.int64, 0, pool - 1)]


def reference(q: Tensor, k: Tensor, v: Tensor, table: Tensor) -> Tensor:
    k, v = (cache[table].transpose(1, 2).flatten(2, 3) for cache in (k, v))
    return F.scaled_dot_product_attention(q, k, v, scale=0.125)


@triton.jit
def decode(
    q: Value,
    k: Value,
    v: Value,
    table: Value,
    o: Value,
    pages: Value,
    P: tl.constexpr,
    G: tl.constexpr,
    D: tl.constexpr,
    BUG: tl.constexpr,
) -> None:
    sequence, head, heads = tl.program_id(0), tl.program_id(1), tl.num_programs(1)
    d = tl.arange(0, D)
    mine = ((sequence * heads + head) * G + tl.arange(0, G))[:, None] * D + d
    within = (head * P + tl.arange(0, P))[:, None] * D + d
    query = tl.load(q + mine)
    top, mass, total = (
        tl.full((G,), float("-inf"), tl.float32),
        tl.zeros((G,), tl.float32),
        tl.zeros((G, D), tl.float32),
    )
    for j in range(pages):
        keys = tl.load(table + sequence * pages + j)
        values = tl.load(table + sequence * pages + tl.minimum(j, pages - 2)) if BUG else keys
        s = tl.dot(query, tl.trans(tl.load(k + keys * heads * P * D + within))) * 0.125
        new = tl.maximum(top, tl.max(s, 1))
        p, fade = tl.exp(s - new[:, None]), tl.exp(top - new)
        total = total * fade[:, None] + tl.dot(p.to(tl.bfloat16), tl.load(v + values * heads * P * D + within))
        top, mass = new, mass * fade + tl.sum(p, 1)
    tl.store(o + mine, total / mass[:, None])


def candidate(q: Tensor, k: Tensor, v: Tensor, table: Tensor, bug: bool) -> Tensor:
    o = torch.empty_like(q)
    decode[q.shape[:2]](q, k, v, table, o, table.shape[1], PAGE, GROUP, WIDTH, bug)
    return o
