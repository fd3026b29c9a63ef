"""Liger-Kernel's functions, in layouts and sizes that its own tests leave out."""

from functools import partial

import torch
from liger_kernel.ops import LigerEmbeddingFunction
from liger_kernel.transformers import functional as liger
from torch.nn import functional as F

from ..cases import Operation, suite
from .references import EPS, labelled, layer_norm, matrices, rms, rotated, swiglu, tanh_geglu


def rope(q, k, cos, sin):
    return liger.liger_rope(q, k, torch.cat([cos, cos], -1), torch.cat([sin, sin], -1))


def rope_inputs(v):
    return [v(1, 3, v.rows, v.columns), v(1, 2, v.rows, v.columns), *(v(1, v.rows, v.columns // 2) for _ in "cs")]


def jsd(student, teacher):
    p, q = teacher.float().exp(), student.float().exp()
    mixture = ((p + q) / 2).log()
    return (p * (teacher - mixture) + q * (student - mixture)).sum() / 2 / len(student)


def poly_norm(x, w, b):
    return w[0] * rms(x.float() ** 3) + w[1] * rms(x.float() ** 2) + w[2] * rms(x.float()) + b


def multi_token_attention(scores, weight):
    future = torch.ones(scores.shape[-2:], dtype=torch.bool, device="cuda").triu(1)
    weights = scores.masked_fill(future, -torch.inf).softmax(-1)
    return F.conv2d(F.pad(weights, (1, 1, 2, 0)), weight).masked_fill(future, 0)


def cross_entropy(**settings):
    return Operation(partial(liger.liger_cross_entropy, **settings), partial(F.cross_entropy, **settings), labelled, 1)


OPERATIONS = {
    "rms_norm": Operation(partial(liger.liger_rms_norm, eps=EPS), rms, matrices(1, 1), 2),
    "gemma_rms_norm": Operation(
        lambda x, w: liger.liger_rms_norm(x, w, EPS, 1.0, "gemma"), lambda x, w: rms(x, 1 + w), matrices(1, 1), 2
    ),
    "fused_add_rms_norm": Operation(
        partial(liger.liger_fused_add_rms_norm, eps=EPS), lambda x, r, w: (rms(x + r, w), x + r), matrices(2, 1), 3
    ),
    "modulated_rms_norm": Operation(
        lambda x, scale, shift, w: liger.liger_modulated_rms_norm(x, w, scale, shift, EPS),
        lambda x, scale, shift, w: rms(x, w) * (1 + scale) + shift,
        matrices(3, 1),
        4,
    ),
    "layer_norm": Operation(partial(liger.liger_layer_norm, eps=EPS), layer_norm, matrices(1, 2), 3),
    "group_norm": Operation(
        lambda x, w, b: liger.liger_group_norm(x, w, b, 4, 2, EPS),
        lambda x, w, b: F.group_norm(x, 2, w, b, EPS),
        lambda v: [v(v.rows, 4, v.columns // 4), v(4), v(4)],
        3,
    ),
    "poly_norm": Operation(partial(liger.liger_poly_norm, eps=EPS), poly_norm, lambda v: [v(), v(3), v(1)[0]], 3),
    "dyt": Operation(
        liger.liger_dyt, lambda x, a, w, b: w * torch.tanh(a * x) + b, lambda v: [v(), v(1), v.row(), v.row()], 4
    ),
    "softmax": Operation(liger.liger_softmax, partial(torch.softmax, dim=-1), matrices(1), 1),
    "swiglu": Operation(liger.liger_swiglu, swiglu, matrices(2), 2),
    "geglu": Operation(liger.liger_geglu, tanh_geglu, matrices(2), 2),
    "relu_squared": Operation(liger.liger_relu_squared, lambda x: x.relu().square(), matrices(1), 1),
    "rope": Operation(rope, lambda q, k, *turn: [rotated(x, *turn) for x in (q, k)], rope_inputs, 1, scales=False),
    "cross_entropy": cross_entropy(),
    "smoothed_cross_entropy": cross_entropy(label_smoothing=0.125, reduction="sum"),
    "weighted_cross_entropy": Operation(
        liger.liger_cross_entropy, F.cross_entropy, lambda v: [*labelled(v), v.between(0.5, 1, v.columns)], 1, False
    ),
    "kl_div": Operation(
        partial(liger.liger_kl_div, reduction="batchmean"),
        partial(F.kl_div, reduction="batchmean"),
        lambda v: [v(), v.between(0.125, 1)],
        1,
    ),
    "jsd": Operation(liger.liger_jsd, jsd, matrices(2), 1),
    "tvd": Operation(liger.liger_tvd, lambda p, q: (p - q).abs().mean() / 2, matrices(2), 1),
    "embedding": Operation(
        LigerEmbeddingFunction.apply, lambda table, rows: table[rows], lambda v: [v(6, v.columns), v.indices(6)], 1
    ),
    "multi_token_attention": Operation(
        partial(liger.liger_multi_token_attention, padding=1),
        multi_token_attention,
        lambda v: [v(1, 2, 2 * v.rows, 2 * v.rows), v(2, 2, 3, 3)],
        2,
        scales=False,
    ),
    "mhc_pre": Operation(
        liger.liger_mhc_pre,
        lambda x, h: (x * h[..., None]).sum(-2),
        lambda v: [v(1, v.rows, 2, v.columns // 2), v(1, v.rows, 2)],
        2,
    ),
}

test_operation = suite(OPERATIONS)
