"""The Triton kernels of flash-attn: its norms and its rotary embedding against its own references, and its loss."""

from functools import partial

from ..cases import Operation, suite
from ..importing import skip_init
from .references import labelled, losses, matrices

skip_init("flash_attn")

from flash_attn.layers import rotary
from flash_attn.ops.triton import layer_norm as norms
from flash_attn.ops.triton.cross_entropy import cross_entropy_loss


def with_residual(function):
    return lambda x, residual, weight, bias: function(x, weight, bias, residual=residual, prenorm=True)


OPERATIONS = {
    "layer_norm": Operation(norms.layer_norm_fn, norms.layer_norm_ref, matrices(1, 2), 3),
    "rms_norm": Operation(with_residual(norms.rms_norm_fn), with_residual(norms.rms_norm_ref), matrices(2, 2), 4),
    "cross_entropy": Operation(lambda x, y: cross_entropy_loss(x, y)[0], losses, labelled, 1),
    "smoothed_cross_entropy": Operation(
        lambda x, y: cross_entropy_loss(x, y, label_smoothing=0.125)[0],
        partial(losses, label_smoothing=0.125),
        labelled,
        1,
    ),
    "rotary": Operation(
        rotary.apply_rotary_emb,
        rotary.apply_rotary_emb_torch,
        lambda v: [v(1, v.rows, v.columns // 8, 8), v(v.rows, 4), v(v.rows, 4)],
        1,
    ),
}

test_operation = suite(OPERATIONS)
