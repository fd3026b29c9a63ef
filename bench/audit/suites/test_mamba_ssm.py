"""The Triton kernels of mamba-ssm, against the references that stand beside them."""

from ..cases import Operation, suite
from ..importing import skip_init
from .references import matrices, packed, swiglu

skip_init("mamba_ssm")

from mamba_ssm.ops.triton import k_activations, layernorm_gated, ssd_chunk_state, ssd_state_passing
from mamba_ssm.ops.triton import layer_norm as norms
from mamba_ssm.ops.triton import selective_state_update as update


def gated(function):
    return lambda x, z, weight, bias: function(x, weight, bias, z)


def update_inputs(v):
    """The state, x, dt, A, B, C, D, z and the bias of dt."""
    width = v.columns // 2
    vectors = [v(v.rows, width), v.between(0, 1, v.rows, width), v.between(-1, 0, width, 2)]
    return [v(v.rows, width, 2), *vectors, v(v.rows, 2), v(v.rows, 2), v(width), v(v.rows, width), v(width)]


def chunk_inputs(v):
    """B, x, dt and the sums of the decays, for one chunk."""
    return [v(1, v.rows, 1, 4), v(1, v.rows, 2, v.columns // 4), v(1, 2, 1, 16), v.between(-1, 0, 1, 2, 1, 16)]


OPERATIONS = {
    "layer_norm": Operation(norms.layer_norm_fn, norms.layer_norm_ref, matrices(1, 2), 3),
    "rms_norm": Operation(norms.rms_norm_fn, norms.rms_norm_ref, matrices(1, 2), 3),
    "gated_rms_norm": Operation(
        gated(layernorm_gated.rmsnorm_fn), gated(layernorm_gated.rms_norm_ref), matrices(2, 2), 4
    ),
    "swiglu": Operation(k_activations.swiglu, packed(swiglu), matrices(1), 1),
    "selective_state_update": Operation(
        update.selective_state_update, update.selective_state_update_ref, update_inputs
    ),
    "state_passing": Operation(
        ssd_state_passing.state_passing,
        ssd_state_passing.state_passing_ref,
        lambda v: [v(v.rows, 2, 1, v.columns // 2), v.between(-1, 0, v.rows, 1, 2)],
        2,
        scales=False,
    ),
    "chunk_state": Operation(ssd_chunk_state.chunk_state, ssd_chunk_state.chunk_state_ref, chunk_inputs, scales=False),
}

test_operation = suite(OPERATIONS)
