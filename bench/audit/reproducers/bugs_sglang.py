"""SGLang. Its files are in `sglang/kernels/ops`."""

from ..suites.test_sglang import OPERATIONS
from . import at_scale, reproducers

OVERFLOW = {
    "gelu_and_mul_triton.py gelu_and_mul_kernel": at_scale(OPERATIONS["gelu_and_mul"]),
    "fused_rmsnorm.py fused_dual_residual_rmsnorm_kernel": at_scale(OPERATIONS["fused_dual_residual_rmsnorm"]),
    "rmsnorm_fp32.py _rmsnorm_fp32_kernel": at_scale(OPERATIONS["rmsnorm_fp32"]),
    "merge_state.py merge_state_kernel": at_scale(OPERATIONS["merge_state"]),
    "elementwise.py _sigmoid_gate_mul_broadcast_kernel": at_scale(OPERATIONS["sigmoid_gate_mul_broadcast"]),
}

test_bug = reproducers(overflow=OVERFLOW)
