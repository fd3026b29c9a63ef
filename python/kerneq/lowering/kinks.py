"""The derivatives of functions with kinks, with a share for what they are at each kink.

PyTorch's own formulas are inside autograd, so these stand above it, and only while a check varies the shares.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import torch
from torch.nn import functional as F

from ..internals import above_autograd, private_aten
from ..program import map_tensors, tensors_in
from . import choices
from .choices import Kind, Share
from .registry import aten
from .windows import for_each_axis

Tensor = torch.Tensor
Slopes = Callable[[Tensor], Sequence[Sequence[Any]]]
"""From the incoming gradient: for each input, its gradient on each piece from left to right."""

_DERIVATIVES: dict[Any, Callable[..., Tensor | None]] = {}
"""Each gets PyTorch's result and the arguments. None leaves the derivative to PyTorch."""


class _WithBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, value: Tensor, backward: Callable[[Tensor], Sequence[Tensor]], *_: Tensor) -> Tensor:
        ctx.gradients = backward
        return value.clone()

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Any:
        return None, None, *ctx.gradients(*grads)


def _with_backward(value: Tensor, backward: Callable[[Tensor], Sequence[Tensor]], *inputs: Any) -> Tensor:
    result: Tensor = _WithBackward.apply(value.detach(), backward, *inputs)  # type: ignore[no-untyped-call]
    return result


def _kept(operand: Any) -> Any:
    """As it is now, since it may be changed in place."""
    return map_tensors(lambda each: each.detach().clone(), operand)


def _across(x: Tensor, point: Any, share: Tensor | float, left: Tensor, right: Tensor) -> Tensor:
    if not isinstance(share, Tensor) and share in (0, 1):
        return right.where(x >= point if share else x > point, left)
    return right.where(x > point, left.where(x < point, left + (right - left) * share))


def _piecewise(name: str, out: Tensor, inputs: Sequence[Any], points: Sequence[Any], slopes: Slopes) -> Tensor | None:
    """The first input is what the points, which must rise, are compared with. NaN is left to PyTorch."""
    names = [f"{name} at {'a tie' if isinstance(point, Tensor) else format(point, 'g')}" for point in points]
    shares = [choices.current().share(Kind.SLOPE, each, out.shape) for each in names]
    if any(share is None for share in shares):
        return None
    x, points = _kept((inputs[0], list(points)))

    def gradient(grad: Tensor, pieces: Sequence[Any]) -> Tensor:
        result, *later = (each if isinstance(each, Tensor) else torch.zeros_like(grad) for each in pieces)
        for point, share, piece in zip(points, shares, later, strict=True):
            assert share is not None
            result = _across(x, point, share, result, piece)
        return result

    def backward(grad: Tensor) -> list[Any]:
        rows = zip(inputs, slopes(grad), strict=True)
        return [gradient(grad, pieces) if isinstance(each, Tensor) else None for each, pieces in rows]

    return out.where(out.isnan(), _with_backward(out, backward, *inputs))


def _derivative(*operations: Any) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        _DERIVATIVES.update(dict.fromkeys(operations, function))
        return function

    return register


def _unary(name: str, points: Sequence[float], slopes: Callable[[Tensor, Tensor], Any], out: Tensor, x: Tensor) -> Any:
    kept = _kept(x)
    return _piecewise(name, out, [x], points, lambda g: [slopes(g, kept)]) if sorted({*points}) == points else None


for _name, _points, _slopes in (
    ("relu", [0], lambda g, _: (0, g)),
    ("abs", [0], lambda g, _: (-g, g)),
    ("hardswish", [-3, 3], lambda g, x: (0, g * (x / 3 + 0.5), g)),
    ("hardsigmoid", [-3, 3], lambda g, _: (0, g / 6, 0)),
):
    _derivative(getattr(aten, _name).default)(partial(_unary, _name, _points, _slopes))


@_derivative(aten.leaky_relu.default)
def leaky_relu(out: Tensor, x: Tensor, slope: float = 0.01) -> Any:
    return _unary("leaky_relu", [0], lambda g, _: (g * slope, g), out, x)


@_derivative(aten.elu.default)
def elu(out: Tensor, x: Tensor, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Any:
    def slopes(g: Tensor, kept: Tensor) -> Any:
        return aten.elu_backward(g, alpha, scale, input_scale, False, kept), g * scale

    return None if alpha * input_scale == 1 else _unary("elu", [0], slopes, out, x)


@_derivative(aten.hardtanh.default)
def hardtanh(out: Tensor, x: Tensor, low: float = -1, high: float = 1) -> Any:
    return _unary("hardtanh", [low, high], lambda g, _: (0, g, 0), out, x)


@_derivative(aten.softshrink.default)
def softshrink(out: Tensor, x: Tensor, width: float = 0.5) -> Any:
    return _unary("softshrink", [-width, width], lambda g, _: (g, 0, g), out, x)


@_derivative(aten.threshold.default)
def threshold(out: Tensor, x: Tensor, point: float, value: float) -> Any:
    """With another value it jumps, which is no kink."""
    return _unary("threshold", [point], lambda g, _: (0, g), out, x) if value == point else None


@_derivative(private_aten.prelu_kernel.default)
def prelu(out: Tensor, x: Tensor, weight: Tensor) -> Any:
    a, w = _kept((x, weight))
    return _piecewise("prelu", out, [x, weight], [0], lambda g: [(g * w, g), (g * a, 0)])


def _better(name: str, is_greater: bool, out: Tensor, a: Tensor, b: Any) -> Any:
    return _piecewise(name, out, [a, b], [b], lambda g: [(0, g), (g, 0)] if is_greater else [(g, 0), (0, g)])


_derivative(aten.maximum.default)(partial(_better, "maximum", True))
_derivative(aten.minimum.default)(partial(_better, "minimum", False))
_derivative(aten.clamp_min.default, aten.clamp_min.Tensor)(partial(_better, "clamp", True))
_derivative(aten.clamp_max.default, aten.clamp_max.Tensor)(partial(_better, "clamp", False))


def _as_gradient_of(out: Tensor, same: Tensor) -> Tensor:
    return _with_backward(out, lambda g: [g.reshape(same.shape)], same)


@_derivative(aten.fmax.default)
def fmax(out: Tensor, a: Tensor, b: Tensor) -> Any:
    return _as_gradient_of(out, a.where(b.isnan(), b.where(a.isnan(), a.maximum(b))))


@_derivative(aten.fmin.default)
def fmin(out: Tensor, a: Tensor, b: Tensor) -> Any:
    return _as_gradient_of(out, a.where(b.isnan(), b.where(a.isnan(), a.minimum(b))))


@_derivative(aten.clamp.default, aten.clamp.Tensor)
def clamp(out: Tensor, x: Tensor, low: Any = None, high: Any = None) -> Any:
    if isinstance(low, int | float) and isinstance(high, int | float):
        return _unary("clamp", [low, high], lambda g, _: (0, g, 0), out, x)
    x = x if low is None else x.clamp_min(low)
    return _as_gradient_of(out, x if high is None else x.clamp_max(high))


@_derivative(aten.linalg_vector_norm.default)
def vector_norm(out: Tensor, x: Tensor, order: float = 2, dim: Any = None, *_: Any, **__: Any) -> Any:
    reduce = {1: torch.sum, math.inf: torch.amax, -math.inf: torch.amin}.get(order)
    return reduce and _as_gradient_of(out, reduce(x.abs(), dim or ()))


def _spread(groups: Tensor, best: Tensor, share: Share, grad: Tensor) -> Tensor:
    """The gradient of the best element along the last axis, of which there may be several."""
    is_best = (groups == best) | groups.isnan()
    counts = is_best.cumsum(-1)
    is_first = is_best & (counts == 1)
    if isinstance(share, Tensor) and share.dim():
        parts = share.where(is_best, 0)
        parts = parts.where(parts.sum(-1, True) <= 1, 0)
        return grad * (parts + (1 - parts.sum(-1, True)).where(is_first, 0))
    total = is_best.sum(-1, True)
    first, even, last = grad.where(is_first, 0), grad / total * is_best, grad.where(is_best & (counts == total), 0)
    if isinstance(share, Tensor):
        return first.where(share < 1 / 3, last.where(share > 2 / 3, even))
    assert share is not None
    return first if share < 1 / 3 else last if share > 2 / 3 else even


def _extreme(name: str, out: Tensor, groups: Tensor) -> Tensor | None:
    if groups.numel() == 0 or (share := choices.current().share(Kind.SPLIT, name, groups.shape)) is None:
        return None
    shape = (*groups.shape[:-1], 1)
    kept, best = _kept((groups, out.reshape(shape)))
    return _with_backward(out, lambda g: [_spread(kept, best, share, g.reshape(shape))], groups)


def _reduction(name: str, out: Tensor, x: Tensor, dim: Any = (), keepdim: bool = False) -> Any:
    x = torch.atleast_1d(x)
    axes = [dim] if isinstance(dim, int) else list(dim or range(x.dim()))
    return _extreme(name, out, x.movedim(axes, list(range(-len(axes), 0))).flatten(-len(axes)))


def _max_pool(
    rank: int, out: Tensor, x: Tensor, size: Any, stride: Any = (), pad: Any = (), step: Any = (), *_: Any
) -> Any:
    settings = (for_each_axis(each, rank) for each in (size, stride or size, pad or [0], step or [1]))
    for axis, (length, stride, pad, step) in enumerate(zip(*settings, strict=True), x.dim() - rank):
        reach = step * (length - 1) + 1
        missing = (out.shape[axis] - 1) * stride + reach - pad - x.shape[axis]
        padded = F.pad(x, [0, 0] * (x.dim() - 1 - axis) + [pad, missing], value=-math.inf)
        x = padded.unfold(axis, reach, stride)[..., ::step]
    return _extreme("max_pool", out, x.flatten(-rank))


for _name in ("max", "min"):
    _packet = getattr(aten, _name)
    _derivative(_packet.default, _packet.dim, getattr(aten, f"a{_name}").default)(partial(_reduction, _name))
for _rank in (2, 3):
    _derivative(getattr(aten, f"max_pool{_rank}d_with_indices").default)(partial(_max_pool, _rank))

_IN_PLACE = {
    in_place: op
    for op in _DERIVATIVES
    if (packet := getattr(aten, f"{op.overloadpacket.__name__}_", None))
    and (in_place := getattr(packet, op.__name__.partition(".")[2], None))
}


def note(op: Any, args: Sequence[Any]) -> None:
    """Tells the check, of each operation that is recorded, whether there may be shares to vary."""
    if (op in _DERIVATIVES or op in _IN_PLACE) and any(each.requires_grad for each in tensors_in(args)):
        choices.current().has_kinks = True


def _differentiated(op: Any, plain: Callable[..., Any], *args: Any, **named: Any) -> Any:
    if not torch.is_grad_enabled() or not any(each.requires_grad for each in tensors_in(args)):
        return plain(*args, **named)
    if op in _IN_PLACE:
        return args[0].copy_(_IN_PLACE[op](args[0].clone(), *args[1:], **named))
    results = plain(*args, **named)
    out, *positions = tensors_in(results)
    if (varied := _DERIVATIVES[op](out, *args, **named)) is None:
        return results
    return (varied, *positions) if positions else varied


def varied() -> AbstractContextManager[None]:
    """Within this, autograd takes the current shares."""
    operations = [*_DERIVATIVES, *_IN_PLACE]
    return above_autograd(operations, _differentiated) if choices.current().is_varied else nullcontext()
