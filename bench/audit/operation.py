"""What the audit knows of one operation."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

import kerneq
from kerneq import tensor as t

Function = Callable[..., Any]
Inputs = Callable[[int, int], Sequence[Any]]
"""From the numbers of rows and columns."""

SHAPES = {"round": (4, 64), "ragged": (3, 37)}
EPS = 1e-5


@dataclass(frozen=True)
class Pass:
    reference: Function
    candidate: Function
    inputs: Inputs
    options: Mapping[str, Any] = field(default_factory=dict)


Operation = dict[str, Pass]
"""Has "forward", and "backward" if the library has one."""


def with_autograd(reference: Function, candidate: Function, inputs: Inputs, **options: Any) -> Operation:
    return {
        "forward": Pass(reference, candidate, inputs, options),
        "backward": Pass(reference, candidate, inputs, options | {"backward": True}),
    }


def forward(reference: Function, candidate: Function, inputs: Inputs, **options: Any) -> Operation:
    return {"forward": Pass(reference, candidate, inputs, options)}


def matrices(count: int, vectors: int = 0, **keys: Any) -> Inputs:
    """Some matrices, and then some vectors of the length of a row."""
    return lambda r, c: [t(r, c, **keys) for _ in range(count)] + [t(c, **keys) for _ in range(vectors)]


def labels(rows: int, classes: int) -> kerneq.Input:
    """Concrete, with one that is ignored: the wrappers count them on the host."""
    return t(values=[-100, *((7 * row) % classes for row in range(1, rows))])


def positions(*shape: int, below: int) -> kerneq.Input:
    return t(*shape, dtype=torch.int64, min=0, max=below - 1)


def rms(x: torch.Tensor, weight: Any = 1.0) -> Any:
    return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + EPS) * weight


def rotated(x: torch.Tensor) -> torch.Tensor:
    low, high = x.chunk(2, -1)
    return torch.cat([-high, low], -1)
