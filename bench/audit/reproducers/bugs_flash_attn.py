"""flash-attn. Its files are in `flash_attn/ops/triton`."""

from ..suites.test_flash_attn import OPERATIONS
from . import at_scale, reproducers

OVERFLOW = {
    "layer_norm.py _layer_norm_fwd_1pass_kernel": at_scale(OPERATIONS["layer_norm"]),
}

test_bug = reproducers(overflow=OVERFLOW)
