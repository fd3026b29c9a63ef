"""The operations of liger-kernel."""

import math
from functools import partial
from typing import Any

import torch
from liger_kernel.ops import LigerEmbeddingFunction
from liger_kernel.transformers import functional as liger
from torch import Tensor
from torch.nn import functional as F

from kerneq import tensor as t

from .operation import EPS, Operation, labels, matrices, positions, rms, rotated, with_autograd


def _rope(q: Tensor, k: Tensor, cos: Tensor, sin: Tensor) -> Any:
    cos, sin = (torch.cat([each, each], -1)[:, None] for each in (cos, sin))
    return q * cos + rotated(q) * sin, k * cos + rotated(k) * sin


def _rope_inputs(rows: int, columns: int) -> list[Any]:
    half = columns // 4
    return [t(1, 3, rows, 2 * half), t(1, 2, rows, 2 * half), *(t(1, rows, half, requires_grad=False) for _ in "cs")]


def _jsd(student: Tensor, teacher: Tensor) -> Tensor:
    p, q = teacher.exp(), student.exp()
    mixture = ((p + q) / 2).log()
    return (p * (teacher - mixture) + q * (student - mixture)).sum() / 2 / len(student)


def _poly_norm(x: Tensor, w: Tensor, b: Tensor) -> Any:
    return w[0] * rms(x**3) + w[1] * rms(x**2) + w[2] * rms(x) + b


def _multi_token_attention(scores: Tensor, weight: Tensor) -> Tensor:
    future = torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1)
    weights = scores.masked_fill(future, -math.inf).softmax(-1)
    return F.conv2d(F.pad(weights, (1, 1, 2, 0)), weight).masked_fill(future, 0)


def _cross_entropy(**settings: Any) -> Operation:
    return with_autograd(
        partial(F.cross_entropy, **settings),
        partial(liger.liger_cross_entropy, **settings),
        lambda r, c: [t(r, c), labels(r, c)],
        may_overwrite=[0],
    )


def _with_target(**bounds: Any) -> Any:
    return lambda r, c: [t(r, c), t(r, c, requires_grad=False, **bounds)]


OPERATIONS: dict[str, Operation] = {
    "rms_norm": with_autograd(rms, lambda x, w: liger.liger_rms_norm(x, w, EPS), matrices(1, 1)),
    "rms_norm, gemma": with_autograd(
        lambda x, w: rms(x, 1 + w), lambda x, w: liger.liger_rms_norm(x, w, EPS, 1.0, "gemma"), matrices(1, 1)
    ),
    "fused_add_rms_norm": with_autograd(
        lambda x, r, w: (rms(x + r, w), x + r), partial(liger.liger_fused_add_rms_norm, eps=EPS), matrices(2, 1)
    ),
    "modulated_rms_norm": with_autograd(
        lambda x, scale, shift, w: rms(x, w) * (1 + scale) + shift,
        lambda x, scale, shift, w: liger.liger_modulated_rms_norm(x, w, scale, shift, EPS),
        matrices(3, 1),
    ),
    "layer_norm": with_autograd(
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS), partial(liger.liger_layer_norm, eps=EPS), matrices(1, 2)
    ),
    "group_norm": with_autograd(
        lambda x, w, b: F.group_norm(x, 2, w, b, EPS),
        lambda x, w, b: liger.liger_group_norm(x, w, b, 4, 2, EPS),
        lambda r, c: [t(r, 4, c // 4), t(4), t(4)],
    ),
    "poly_norm": with_autograd(_poly_norm, partial(liger.liger_poly_norm, eps=EPS), lambda r, c: [t(r, c), t(3), t()]),
    "dyt": with_autograd(
        lambda x, a, w, b: w * torch.tanh(a * x) + b, liger.liger_dyt, lambda r, c: [t(r, c), t(1), t(c), t(c)]
    ),
    "softmax": with_autograd(partial(torch.softmax, dim=-1), liger.liger_softmax, matrices(1)),
    "swiglu": with_autograd(lambda a, b: F.silu(a) * b, liger.liger_swiglu, matrices(2), may_overwrite=[0, 1]),
    "geglu": with_autograd(
        lambda a, b: F.gelu(a, approximate="tanh") * b, liger.liger_geglu, matrices(2), may_overwrite=[0, 1]
    ),
    "relu_squared": with_autograd(lambda x: x.relu().square(), liger.liger_relu_squared, matrices(1)),
    "rope": with_autograd(
        _rope,
        lambda q, k, cos, sin: liger.liger_rope(q, k, torch.cat([cos, cos], -1), torch.cat([sin, sin], -1)),
        _rope_inputs,
        may_overwrite=[0, 1],
    ),
    "cross_entropy": _cross_entropy(),
    "cross_entropy, smoothed": _cross_entropy(label_smoothing=0.125, reduction="sum"),
    "fused_linear_cross_entropy": with_autograd(
        lambda x, w, y: F.cross_entropy(x @ w.T, y),
        liger.liger_fused_linear_cross_entropy,
        lambda r, c: [t(r, 4), t(c, 4), labels(r, c)],
    ),
    "kl_div": with_autograd(
        partial(F.kl_div, reduction="batchmean"),
        partial(liger.liger_kl_div, reduction="batchmean"),
        _with_target(min=2**-20),
    ),
    "jsd": with_autograd(_jsd, liger.liger_jsd, _with_target()),
    "tvd": with_autograd(lambda p, q: (p - q).abs().mean() / 2, liger.liger_tvd, _with_target()),
    "embedding": with_autograd(
        lambda table, rows: F.embedding(rows, table),
        LigerEmbeddingFunction.apply,
        lambda r, c: [t(6, c), positions(r, below=6)],
    ),
    "multi_token_attention": with_autograd(
        _multi_token_attention,
        partial(liger.liger_multi_token_attention, padding=1),
        lambda r, c: [t(1, 2, 2 * r, 2 * r), t(2, 2, 3, 3)],
    ),
}
