"""Some of vLLM's Triton kernels, against the operators of PyTorch that they replace, or the formulas in their docs."""

from functools import partial
from unittest.mock import MagicMock

import torch
import triton
import triton.language as tl
from torch.nn import functional as F

from ..cases import Operation, suite
from ..importing import skip_init, stub
from .references import EPS, layer_norm, matrices, rms

PARTS = "model_executor v1 v1.attention v1.attention.ops model_executor.determinism model_executor.layers"
LAYERS = "fused_moe mamba mamba.ops"
skip_init("vllm", *(f"vllm.{each}" for each in PARTS.split()))
skip_init(*(f"vllm.model_executor.layers.{each}" for each in LAYERS.split()))
A100 = MagicMock(**{f"is_{name}.return_value": name == "cuda" for name in ("cuda", "rocm", "xpu", "cpu")})
A100.get_device_capability.return_value, A100.fp8_dtype.return_value = (8, 0), torch.float8_e4m3fn
stub("vllm.platforms", "vllm.platforms.interface", current_platform=A100)
stub("vllm.triton_utils", triton=triton, tl=tl)
stub("vllm.utils.mem_utils", "vllm.utils.nccl", "vllm.logger", get_max_shared_memory_bytes=lambda: 166912)
stub("vllm.utils.platform_utils", num_compute_units=lambda _=0: 108)

from vllm.model_executor.determinism import batch_invariant
from vllm.model_executor.layers.fused_moe.moe_fused_mul_sum import moe_fused_mul_sum
from vllm.model_executor.layers.mamba.ops.layernorm_gated import rms_norm_gated
from vllm.v1.attention.ops.triton_merge_attn_states import merge_attn_states


def merge(a, a_lse, b, b_lse):
    merge_attn_states(out := a.new_empty(a.shape), a, a_lse, b, b_lse)
    return out


def merged(a, a_lse, b, b_lse):
    weights = torch.stack([a_lse.T, b_lse.T]).softmax(0)[..., None]
    return a * weights[0] + b * weights[1]


def states(v):
    return [each for _ in "ab" for each in (v(v.rows, 2, v.columns // 2), v(2, v.rows).float())]


OPERATIONS = {
    "softmax": Operation(batch_invariant.softmax, partial(torch.softmax, dim=-1), matrices(1)),
    "log_softmax": Operation(batch_invariant.log_softmax, partial(torch.log_softmax, dim=-1), matrices(1)),
    "mean": Operation(partial(batch_invariant.mean_dim, dim=1), partial(torch.mean, dim=1), matrices(1)),
    "rms_norm": Operation(partial(batch_invariant.rms_norm_batch_invariant, eps=EPS), rms, matrices(1, 1)),
    "layer_norm": Operation(
        lambda x, w, b: batch_invariant.native_layer_norm_batch_invariant(x, w.shape, w, b, EPS),
        layer_norm,
        matrices(1, 2),
    ),
    "bmm": Operation(
        batch_invariant.bmm_batch_invariant,
        torch.bmm,
        lambda v: [v(2, v.rows, v.columns), v(2, v.columns, 5)],
        0,
        False,
    ),
    "rms_norm_gated": Operation(
        lambda x, z, w: rms_norm_gated(x, w, None, z, EPS), lambda x, z, w: rms(x, w) * F.silu(z), matrices(2, 1)
    ),
    "moe_fused_mul_sum": Operation(
        moe_fused_mul_sum,
        lambda x, w: (x * w[..., None]).sum(1),
        lambda v: [v(v.rows, 2, v.columns // 2), v(v.rows, 2)],
    ),
    "merge_attn_states": Operation(merge, merged, states),
}

test_operation = suite(OPERATIONS)
