"""PyTorch's operations as terms of a cell's index, and those as launches that are checked like any other.

An operation has a *rule*, which writes it with a `Kernel`, or a *rewrite* into other operations. What has neither goes
through PyTorch's own decompositions. Once a side is recorded, `fusion` joins its operations, and `assembly` makes
launches of them.
"""

from . import (
    attention,
    distances,
    elementwise,
    indexing,
    losses,
    movement,
    ordering,
    products,
    quantised,
    reductions,
    resizing,
    segments,
    windows,
)
from .registry import LAYOUTS, REWRITES, RULES

__all__ = [
    "LAYOUTS",
    "REWRITES",
    "RULES",
    "attention",
    "distances",
    "elementwise",
    "indexing",
    "losses",
    "movement",
    "ordering",
    "products",
    "quantised",
    "reductions",
    "resizing",
    "segments",
    "windows",
]
