"""xformers. Its files are in `xformers/ops/_triton`."""

from ..suites.test_xformers import OPERATIONS
from . import at_scale, reproducers

OVERFLOW = {
    "rmsnorm_kernels.py _rms_norm_add_kernel": at_scale(OPERATIONS["rms_norm_add"]),
}

test_bug = reproducers(overflow=OVERFLOW)
