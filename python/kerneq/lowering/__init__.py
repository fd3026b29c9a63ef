"""PyTorch's operations as naive kernels, so that they become the same terms as any other launch.

An operation has a *rule*, which makes kernels for it, or a *rewrite* into other operations. What has neither goes
through PyTorch's own decompositions.
"""

from . import attention, elementwise, indexing, losses, movement, products, reductions, resizing, windows
from .registry import LAYOUTS, REWRITES, RULES

__all__ = [
    "LAYOUTS",
    "REWRITES",
    "RULES",
    "attention",
    "elementwise",
    "indexing",
    "losses",
    "movement",
    "products",
    "reductions",
    "resizing",
    "windows",
]
