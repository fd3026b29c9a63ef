"""Conch. Its files are in `conch/kernels`, and its docs give only the shapes of the tensors."""

from ..suites.test_conch_triton_kernels import OPERATIONS
from . import at_scale, on_views, reproducers

OVERFLOW = {
    "silu_and_mul.py _silu_and_mul_kernel": at_scale(OPERATIONS["silu_and_mul"]),
    "rms_norm.py _rms_norm_kernel": at_scale(OPERATIONS["rms_norm"]),
    "gemma_rms_norm.py _gemma_rms_norm_inplace_kernel": at_scale(OPERATIONS["gemma_rms_norm"]),
    "int8.py _static_scaled_int8_quant_kernel": at_scale(OPERATIONS["scaled_int8_quant"]),
}
STRIDES = {
    "gemma_rms_norm.py gemma_rms_norm_inplace_launcher": on_views(OPERATIONS["gemma_rms_norm"]),
    "int8.py static_scaled_int8_quant_launcher": on_views(OPERATIONS["scaled_int8_quant"]),
}

test_bug = reproducers(overflow=OVERFLOW, strides=STRIDES)
