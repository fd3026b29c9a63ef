"""Liger-Kernel. Its files are in `liger_kernel/ops`, and its functions replace PyTorch's."""

import torch

from ..cases import assert_same
from ..suites.test_liger_kernel import OPERATIONS
from . import at_scale, exactly, reproducers


def variance():
    """E[x²] - E[x]² is rounded to less than 0."""
    x = 76.3084 + torch.rand(1, 4, 64, device="cuda") / 8192
    inputs = x, exactly(1.0, 1.0, 1.0, 1.0), exactly(0.0, 0.0, 0.0, 0.0)
    assert_same(OPERATIONS["group_norm"].kernel(*inputs), OPERATIONS["group_norm"].reference(*inputs))


test_bug = reproducers(
    rounding={"group_norm.py _group_norm_forward_kernel": variance},
    overflow={"group_norm.py _group_norm_forward_kernel": at_scale(OPERATIONS["group_norm"])},
)
