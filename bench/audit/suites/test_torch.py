"""What Inductor generates for `torch.compile`, against the same function run eagerly."""

import torch
from torch.nn import functional as F

from ..cases import Operation, suite
from .references import labelled, layer_norm, losses, matrices, packed, rms, rotated, swiglu, tanh_geglu

FUNCTIONS = {
    "rms_norm": (rms, matrices(1, 1), 2),
    "layer_norm": (layer_norm, matrices(1, 2), 3),
    "swiglu": (packed(swiglu), matrices(1), 1),
    "geglu": (tanh_geglu, matrices(2), 2),
    "softmax": (lambda x: x.softmax(-1), matrices(1), 1),
    "column_mean": (lambda x: x.mean(0), matrices(1), 1),
    "cumsum": (lambda x: x.cumsum(-1), matrices(1), 1),
    "cross_entropy": (losses, labelled, 1),
    "rotary": (rotated, lambda v: [v(), v(v.columns // 2), v(v.columns // 2)], 3),
    "roll_and_pad": (lambda x: F.pad(x.roll(1, 1).flip(0), (1, 2)), matrices(1), 1),
    "average_pool": (lambda x: F.avg_pool1d(x, 3, 2, 1, ceil_mode=True), matrices(1), 1),
    "embedding": (lambda table, rows: table[rows], lambda v: [v(6, v.columns), v.indices(6)], 1),
}

test_operation = suite(
    {
        name: Operation(lambda *inputs, function=function: torch.compile(function)(*inputs), function, *rest)
        for name, (function, *rest) in FUNCTIONS.items()
    }
)
