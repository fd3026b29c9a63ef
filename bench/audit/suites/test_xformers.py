"""xformers' Triton kernels, against the formulas in their docs."""

from functools import partial

import torch
from triton.language.extra import libdevice
from xformers import ops
from xformers.ops._triton import rmsnorm_kernels
from xformers.ops.rmsnorm import rms_norm, rms_norm_add

from ..cases import Operation, suite
from .references import EPS, matrices, rms

rmsnorm_kernels.rsqrt = libdevice.rsqrt  # It loads its own copy of libdevice, which the interpreter cannot reach.


def backwards(v):
    return torch.arange(v.rows - 1, -1, -1, device="cuda")


OPERATIONS = {
    "rms_norm": Operation(partial(rms_norm, eps=EPS), rms, matrices(1, 1)),
    "rms_norm_add": Operation(partial(rms_norm_add, eps=EPS), lambda x, y, w: rms(x + y, w), matrices(2, 1)),
    "index_select_cat": Operation(
        lambda x, index: ops.index_select_cat([x], [index]),
        lambda x, index: x[index].flatten(),
        lambda v: [v(v.rows + 1, v.columns), backwards(v)],
        1,
        scales=False,
    ),
    "scaled_index_add": Operation(
        lambda source, scaling, x, index: ops.scaled_index_add(x, index, source, scaling, 2.0),
        lambda source, scaling, x, index: x.index_add(0, index, scaling * source, alpha=2.0),
        lambda v: [v(v.rows, 2, v.columns), v.row(), v(v.rows, 2, v.columns), backwards(v)],
        2,
        scales=False,
    ),
}

test_operation = suite(OPERATIONS)
