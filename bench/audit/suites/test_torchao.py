"""torchao's kernels for block-wise fp8, against the formulas in their docs."""

import torch
from torchao.kernel import blockwise_quantization as blockwise

from ..cases import Operation, suite

BLOCK = 16


def quantised(v):
    return [v().to(torch.float8_e4m3fn), v(-(-v.rows // BLOCK), -(-v.columns // BLOCK)).float()]


def dequantised(x, scales):
    return x.float() * scales.repeat_interleave(BLOCK, 0).repeat_interleave(BLOCK, 1)[: len(x), : x.shape[1]]


OPERATIONS = {
    "weight_dequant": Operation(
        lambda x, scales: blockwise.fp8_blockwise_weight_dequant(x, scales, BLOCK), dequantised, quantised
    ),
    "act_quant": Operation(
        lambda x: blockwise.fp8_blockwise_act_quant(x, x.shape[1] // 2)[1],
        lambda x: x.unflatten(1, (2, -1)).float().abs().amax(-1) / 448,
        lambda v: [v(v.rows, max(v.columns, 32))],
    ),
}

test_operation = suite(OPERATIONS)
