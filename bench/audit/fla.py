"""The operations of fla-core."""

from functools import partial
from typing import Any

import torch
from fla import ops
from fla.modules import activations
from fla.modules.causal_conv1d.ops import causal_conv1d
from fla.modules.fused_cross_entropy.ops import cross_entropy_loss
from fla.modules.norm import fused_norm_gate, layernorm
from fla.modules.norm.l2norm import l2norm
from fla.modules.rotary.ops import rotary_embedding
from fla.modules.token_shift.ops import token_shift
from fla.ops import utils
from torch import Tensor
from torch.nn import functional as F

from kerneq import tensor as t

from .operation import EPS, Function, Operation, forward, labels, matrices, rms, rotated, with_autograd


def _recurrence(q: Tensor, k: Tensor, v: Tensor, decay: Any = None, beta: Tensor | None = None) -> Tensor:
    """Linear attention over (batch, time, head, feature). `decay` is a logarithm; `beta` gives the delta rule."""
    state, outs = q.new_zeros(q.shape[0], q.shape[2], q.shape[3], v.shape[3]), []
    for step in range(q.shape[1]):
        key, value = k[:, step, :, :, None], v[:, step, :, None, :]
        if decay is not None:
            state = state * decay[:, step].exp().view(*state.shape[:2], -1, 1)
        if beta is not None:
            value = beta[:, step, :, None, None] * (value - (state * key).sum(-2, keepdim=True))
        state = state + key * value
        outs.append((q[:, step, :, :, None] * state).sum(-2) * q.shape[-1] ** -0.5)
    return torch.stack(outs, 1)


def _hgrn(x: Tensor, g: Tensor) -> Tensor:
    states = [x[:, 0]]
    for step in range(1, x.shape[1]):
        states.append(g[:, step].exp() * states[-1] + x[:, step])
    return torch.stack(states, 1)


def _sequence(reference: Function, candidate: Function, *gates: str) -> Operation:
    """A gate is the logarithm of a decay for each "feature" or for each "head", or the "rate" of the delta rule."""

    def inputs(steps: int, columns: int) -> list[Any]:
        shape = 1, steps, 2, columns // 4
        kinds = {"feature": t(shape, max=0), "head": t(shape[:3], max=0), "rate": t(shape[:3])}
        return [t(shape) for _ in "qkv"] + [kinds[gate] for gate in gates]

    return with_autograd(reference, lambda *args: candidate(*args)[0], inputs)


def _layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.layer_norm(x, w.shape, w, b, EPS)


def _rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    return x * cos.repeat(1, 2)[:, None] + rotated(x) * sin.repeat(1, 2)[:, None]


OPERATIONS: dict[str, Operation] = {
    "sigmoid": with_autograd(torch.sigmoid, activations.sigmoid, matrices(1)),
    "logsigmoid": with_autograd(F.logsigmoid, activations.logsigmoid, matrices(1)),
    "swish": with_autograd(F.silu, activations.swish, matrices(1)),
    "elu_p1": with_autograd(lambda x: F.elu(x) + 1, activations.elu_p1, matrices(1)),
    "swiglu": with_autograd(lambda x, y: F.silu(x) * y, activations.swiglu, matrices(2)),
    "sigmoidglu": with_autograd(lambda x, y: x.sigmoid() * y, activations.sigmoidglu, matrices(2)),
    "swiglu_linear": with_autograd(
        lambda x, y, w, b: F.linear(F.silu(x) * y, w, b),
        activations.swiglu_linear,
        lambda r, c: [t(r, c), t(r, c), t(5, c), t(5)],
    ),
    "layer_norm": with_autograd(_layer_norm, layernorm.layer_norm, matrices(1, 2)),
    "rms_norm": with_autograd(lambda x, w, b: rms(x, w) + b, layernorm.rms_norm, matrices(1, 2)),
    "rms_norm, residual": with_autograd(
        lambda x, r, w: (rms(x + r, w), x + r),
        lambda x, r, w: layernorm.rms_norm(x, w, None, r, prenorm=True),
        matrices(2, 1),
    ),
    "group_norm": with_autograd(
        lambda x, w, b: F.group_norm(x, 2, w, b, EPS),
        partial(layernorm.group_norm, num_groups=2),
        lambda r, c: [t(r, 2 * c), t(2 * c), t(2 * c)],
    ),
    "l2norm": with_autograd(lambda x: x / (x.square().sum(-1, keepdim=True) + 1e-6).sqrt(), l2norm, matrices(1)),
    "rms_norm_gated": with_autograd(
        lambda x, g, w: rms(x, w) * F.silu(g),
        partial(fused_norm_gate.rms_norm_gated, bias=None, eps=EPS),
        matrices(2, 1),
    ),
    "layer_norm_gated": with_autograd(
        lambda x, g, w, b: _layer_norm(x, w, b) * g.sigmoid(),
        partial(fused_norm_gate.layer_norm_gated, activation="sigmoid", eps=EPS),
        matrices(2, 2),
    ),
    "rotary_embedding": with_autograd(
        _rotary,
        rotary_embedding,
        lambda r, c: [t(1, r, 2, c // 2 * 2), *(t(r, c // 2, requires_grad=False) for _ in "cs")],
    ),
    "token_shift": with_autograd(lambda x: F.pad(x, (0, 0, 1, -1)) - x, token_shift, lambda r, c: [t(2, r, c)]),
    "causal_conv1d": with_autograd(
        lambda x, w, b: F.silu(F.conv1d(F.pad(x.mT, (3, 0)), w[:, None], b, groups=len(w)).mT),
        lambda x, w, b: causal_conv1d(x, w, b, activation="silu")[0],
        lambda r, c: [t(1, 2 * r, c), t(c, 4), t(c)],
    ),
    "cross_entropy_loss": with_autograd(
        partial(F.cross_entropy, reduction="none"),
        lambda x, y: cross_entropy_loss(x, y)[0],
        lambda r, c: [t(r, c), labels(r, c)],
    ),
    "fused_recurrent_linear_attn": _sequence(_recurrence, ops.fused_recurrent_linear_attn),
    "fused_recurrent_gla": _sequence(_recurrence, ops.fused_recurrent_gla, "feature"),
    "fused_recurrent_simple_gla": _sequence(_recurrence, ops.fused_recurrent_simple_gla, "head"),
    "fused_recurrent_delta_rule": _sequence(
        lambda q, k, v, beta: _recurrence(q, k, v, None, beta), ops.fused_recurrent_delta_rule, "rate"
    ),
    "fused_recurrent_hgrn": with_autograd(
        _hgrn, lambda x, g: ops.fused_recurrent_hgrn(x, g)[0], lambda r, c: [t(2, r, c), t(2, r, c, max=0)]
    ),
    "chunk_global_cumsum": forward(lambda x: x.cumsum(1), utils.chunk_global_cumsum, lambda r, c: [t(2, c, r)]),
    "logsumexp": forward(lambda x: x.logsumexp(-1), utils.logsumexp_fwd, matrices(1)),
    "softmax": forward(lambda x: x.softmax(-1), utils.softmax_fwd, matrices(1)),
    "matmul": forward(torch.matmul, utils.matmul, lambda r, c: [t(r, c), t(c, 2 * r)]),
}
