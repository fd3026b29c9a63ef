"""mamba-ssm. Its files are in `mamba_ssm/ops/triton`."""

from ..suites.test_mamba_ssm import OPERATIONS
from . import at_scale, reproducers

OVERFLOW = {
    "layer_norm.py _layer_norm_fwd_1pass_kernel": at_scale(OPERATIONS["layer_norm"]),
    "layernorm_gated.py _layer_norm_fwd_1pass_kernel": at_scale(OPERATIONS["gated_rms_norm"]),
    "k_activations.py _swiglu_fwd_kernel": at_scale(OPERATIONS["swiglu"]),
}

test_bug = reproducers(overflow=OVERFLOW)
