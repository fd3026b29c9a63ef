"""The recurrence h = a * h + x of a gated linear RNN, scanned in chunks.

The fault drops the carry into the last chunk of a row.
"""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import tensor as Value

SHIPPED = {"rows": 8192, "length": 2048}
SMALL = {"rows": 3, "length": 32}


def inputs(rows: int, length: int) -> Sequence[object]:
    return [((rows, length), torch.float32, 0, 1), ((rows, length), torch.float32)]


def reference(a: Tensor, x: Tensor) -> Tensor:
    states = [x[:, 0]]
    for t in range(1, x.shape[1]):
        states.append(a[:, t] * states[-1] + x[:, t])
    return torch.stack(states, 1)


@triton.jit
def compose(a_first: Value, x_first: Value, a_then: Value, x_then: Value) -> tuple[Value, ...]:
    return a_first * a_then, a_then * x_first + x_then


@triton.jit
def scan(a: Value, x: Value, h: Value, T: Value, B: tl.constexpr, BUG: tl.constexpr) -> None:
    row, i = tl.program_id(0), tl.arange(0, B)
    carry = 0.0
    for start in range(0, T, B):
        at = row * T + start + i
        if BUG:
            carry = tl.where((row == 1) & (start == T - B), 0.0, carry)
        gain, state = tl.associative_scan((tl.load(a + at), tl.load(x + at)), 0, compose)
        state += gain * carry
        tl.store(h + at, state)
        carry = tl.sum(tl.where(i == B - 1, state, 0.0), 0)


def candidate(a: Tensor, x: Tensor, bug: bool) -> Tensor:
    rows, length = x.shape
    h = torch.empty_like(x)
    scan[(rows,)](a, x, h, length, min(256, length // 2), bug)
    return h
