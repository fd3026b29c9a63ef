"""The operations of flag-gems. Its backward passes are functions of their own, each compared with ATen's."""

from typing import Any

import torch
from flag_gems import ops as gems
from torch.nn import functional as F

from kerneq import tensor as t

from .operation import EPS, Function, Inputs, Operation, Pass, forward, matrices, positions, rms, with_autograd

aten: Any = torch.ops.aten


def _with(inputs: Inputs, *rest: Any) -> Inputs:
    return lambda r, c: [*inputs(r, c), *rest]


def _like_aten(names: str, inputs: Inputs, *rest: Any) -> dict[str, Operation]:
    """A name is that of both functions, or "ours:ATen's"."""
    pairs = [(name.partition(":")[0], name.rpartition(":")[2]) for name in names.split()]
    return {own: forward(getattr(aten, name), getattr(gems, own), _with(inputs, *rest)) for own, name in pairs}


def _backward(name: str, inputs: Inputs, *rest: Any) -> None:
    reference: Function = getattr(aten, f"_{name}_backward_data" if "softmax" in name else f"{name}_backward")
    OPERATIONS[name]["backward"] = Pass(reference, getattr(gems, f"{name}_backward"), _with(inputs, *rest))


def _images(rows: int, columns: int) -> list[Any]:
    return [t(1, 2, 2 * rows, columns // 4)]


_ONE, _TWO = matrices(1), matrices(2)

OPERATIONS: dict[str, Operation] = {
    **_like_aten("abs neg exp exp2 expm1 sin cos cosh tanh erf sigmoid silu gelu relu relu6 elu celu selu", _ONE),
    **_like_aten("ceil square softplus softshrink hardsigmoid log_sigmoid tril triu sum mean max min trace", _ONE),
    **_like_aten("log log10 sqrt rsqrt reciprocal", matrices(1, above=0)),
    **_like_aten("add sub mul true_divide maximum minimum fmin logaddexp mse_loss eq ne lt ge", _TWO),
    **_like_aten("addcmul lerp_tensor:lerp", matrices(3)),
    **_like_aten("bitwise_and_tensor:bitwise_and bitwise_or_tensor:bitwise_or", matrices(2, dtype=torch.int32)),
    **_like_aten("logical_and logical_or logical_xor", matrices(2, dtype=torch.bool)),
    **_like_aten("clamp threshold", _ONE, -0.5, 2.0),
    **_like_aten("pow_tensor_scalar:pow", _ONE, 3),
    **_like_aten("softmax:_softmax log_softmax:_log_softmax", _ONE, 1, False),
    **_like_aten("cumsum prod_dim:prod", _ONE, 1),
    **_like_aten("argmax argmin max_dim:max min_dim:min", lambda r, c: [t(r, c // 4)], 1),
    **_like_aten("sum_dim:sum mean_dim:mean amax flip", _ONE, [1]),
    **_like_aten("var_mean std", _ONE, [1]),
    **_like_aten("vector_norm:linalg_vector_norm", _ONE, 2, [1]),
    **_like_aten("glu", lambda r, c: [t(r, 2 * c)], 1),
    **_like_aten("repeat tile", _ONE, [2, 3]),
    **_like_aten("constant_pad_nd", _ONE, [1, 2], 0.5),
    **_like_aten("cat stack", lambda r, c: [[t(r, c), t(r, c)]], 1),
    **_like_aten("where_self:where", lambda r, c: [t(r, c, dtype=torch.bool), t(r, c), t(r, c)]),
    **_like_aten("masked_fill", lambda r, c: [t(r, c), t(r, c, dtype=torch.bool), 2.0]),
    **_like_aten("mm", lambda r, c: [t(r, c), t(c, 2 * r)]),
    **_like_aten("addmm", lambda r, c: [t(2 * r), t(r, c), t(c, 2 * r)]),
    **_like_aten("bmm", lambda r, c: [t(2, r, c), t(2, c, r)]),
    **_like_aten("mv", matrices(1, 1)),
    **_like_aten("dot", matrices(0, 2)),
    **_like_aten("embedding", lambda r, c: [t(6, c), positions(r, below=6)]),
    **_like_aten("index_select", lambda r, c: [t(r, c), 1, positions(5, below=c)]),
    **_like_aten("gather", lambda r, c: [t(r, c), 1, positions(r, 5, below=c)]),
    **_like_aten("avg_pool2d max_pool2d_with_indices", _images, [3, 3], [2, 2], [1, 1]),
    **_like_aten("reflection_pad2d", _images, [1, 2, 2, 1]),
    **_like_aten("upsample_nearest2d", lambda r, c: [*_images(r, c), [4 * r, c // 4 * 2]]),
    "layer_norm": forward(
        lambda x, w, b: F.layer_norm(x, w.shape, w, b, EPS),
        lambda x, w, b: gems.layer_norm(x, w.shape, w, b, EPS)[0],
        matrices(1, 2),
    ),
    "rms_norm": with_autograd(rms, lambda x, w: gems.rms_norm(x, w.shape, w, EPS), matrices(1, 1)),
    "conv2d": with_autograd(F.conv2d, gems.conv2d, lambda r, c: [*_images(r, c), t(3, 2, 3, 3)]),
}

for _name in ("tanh", "sigmoid", "silu", "gelu"):
    _backward(_name, _TWO)
for _name in ("softmax", "log_softmax"):
    _backward(_name, _TWO, 1, torch.float32)
_backward("threshold", _TWO, -0.5)
_backward("elu", lambda r, c: [t(r, c), 1.0, 1.0, 1.0, False, t(r, c)])
_backward("glu", lambda r, c: [t(r, c), t(r, 2 * c), 1])
_backward("embedding", lambda r, c: [t(r, c), positions(r, below=6), 6, -1, False, False])
_backward(
    "avg_pool2d",
    lambda r, c: [t(1, 2, r, (c // 4 + 1) // 2), *_images(r, c)],
    [3, 3],
    [2, 2],
    [1, 1],
    False,
    True,
    None,
)
