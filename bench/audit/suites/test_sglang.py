"""Some of SGLang's Triton kernels, against the formulas in their names and docs."""

from functools import partial

import torch
import triton

from ..cases import Operation, suite
from ..importing import skip_init, stub
from .references import EPS, geglu, matrices, packed, rms

PARTS = "activation attention elementwise layernorm memory sampling"
skip_init("sglang", "sglang.kernels", "sglang.kernels.ops", *(f"sglang.kernels.ops.{each}" for each in PARTS.split()))
stub("sglang.srt", "sglang.srt.utils", is_hip=lambda: False)
stub("sglang.srt.utils.triton_utils", next_power_of_2=triton.next_power_of_2)
stub("sglang.srt.batch_invariant_ops", is_batch_invariant_mode_enabled=lambda: False)
stub("sglang.kernels.jit.utils", is_arch_support_pdl=lambda: False)

from sglang.kernels.ops.activation import softcap
from sglang.kernels.ops.activation.gelu_and_mul_triton import gelu_and_mul_triton
from sglang.kernels.ops.attention.merge_state import merge_state_triton
from sglang.kernels.ops.elementwise import elementwise
from sglang.kernels.ops.layernorm.fused_rmsnorm import fused_dual_residual_rmsnorm, fused_rmsnorm
from sglang.kernels.ops.layernorm.rmsnorm_fp32 import rmsnorm_fp32
from sglang.kernels.ops.memory.interleave_rows import interleave_rows


def dual_norm(x, residual, first, second):
    middle = residual + rms(x, first)
    return rms(middle, second), middle


def merged(a, a_lse, b, b_lse):
    weights = torch.stack([a_lse, b_lse]).float().softmax(0)[..., None]
    return a * weights[0] + b * weights[1]


def states(v):
    return [each for _ in "ab" for each in (v(v.rows, 2, v.columns // 2), v(v.rows, 2).float())]


OPERATIONS = {
    "gelu_and_mul": Operation(gelu_and_mul_triton, packed(geglu), matrices(1)),
    "softcap": Operation(
        lambda x: softcap.softcap_to_float32_logits(x, 8.0, torch.empty(x.shape, device="cuda")),
        lambda x: 8 * (x / 8).tanh(),
        matrices(1),
    ),
    "fused_rmsnorm": Operation(partial(fused_rmsnorm, eps=EPS), rms, matrices(1, 1)),
    "fused_dual_residual_rmsnorm": Operation(partial(fused_dual_residual_rmsnorm, eps=EPS), dual_norm, matrices(2, 2)),
    "rmsnorm_fp32": Operation(partial(rmsnorm_fp32, eps=EPS), rms, matrices(1, 1), narrow=torch.bfloat16),
    "fused_sigmoid_mul": Operation(elementwise.fused_sigmoid_mul, lambda x, g: x * g.sigmoid(), matrices(2)),
    "sigmoid_gate_mul_broadcast": Operation(
        elementwise.sigmoid_gate_mul_broadcast, lambda x, g: x * g.sigmoid(), lambda v: [v(), v(v.rows, 1)]
    ),
    "fused_gate_sigmoid_mul": Operation(
        lambda x, y, w: elementwise.fused_gate_sigmoid_mul(x, w, y),
        lambda x, y, w: y * (x @ w).sigmoid()[:, None],
        matrices(2, 1),
    ),
    "merge_state": Operation(merge_state_triton, merged, states),
    "interleave_rows": Operation(lambda x: interleave_rows(x, 1, len(x)), torch.clone, matrices(1)),
}

test_operation = suite(OPERATIONS)
