"""Online cross-entropy over Llama 3's vocabulary, for any labels.

The fault takes the last class for the one before it.
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"rows": 2048, "classes": 128256}
SMALL = {"rows": 3, "classes": 300}


def inputs(rows: int, classes: int) -> Sequence[object]:
    return [((rows, classes), torch.bfloat16), ((rows,), torch.int64, 0, classes - 1)]


def reference(x: Tensor, labels: Tensor) -> Tensor:
    return F.cross_entropy(x.float(), labels, reduction="none")


@triton.jit
def loss(x: Value, labels: Value, y: Value, V: Value, B: tl.constexpr, BUG: tl.constexpr) -> None:
    r = tl.program_id(0).to(tl.int64)
    top, mass = float("-inf"), 0.0
    for start in range(0, V, B):
        i = start + tl.arange(0, B)
        v = tl.load(x + r * V + i, i < V, float("-inf")).to(tl.float32)
        new = tl.maximum(top, tl.max(v, 0))
        top, mass = new, mass * tl.exp(top - new) + tl.sum(tl.exp(v - new), 0)
    label = tl.load(labels + r)
    if BUG:
        label = tl.minimum(label, V - 2)
    tl.store(y + r, top + tl.log(mass) - tl.load(x + r * V + label).to(tl.float32))


def candidate(x: Tensor, labels: Tensor, bug: bool) -> Tensor:
    rows, classes = x.shape
    y = x.new_empty(rows, dtype=torch.float32)
    loss[(rows,)](x, labels, y, classes, 8192 if classes > 8192 else 128, bug, num_warps=8)
    return y
