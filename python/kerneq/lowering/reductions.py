"""Reductions and scans along axes."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from ..internals import private_aten
from ..program import Step, row_major
from .formats import cast
from .kernel import Index, Kernel, replaced
from .registry import aten, cell_rule, rewrite, rule, widened
from .values import Value, computed_in, convert, integer

Dims = int | Sequence[int] | None
Combine = Callable[[Value, Value], Value]

_LONGEST_LOOP = 1 << 14
_PART = 1 << 10


def _axes(x: torch.Tensor, dim: Dims) -> list[int]:
    listed = [dim] if isinstance(dim, int) else dim or range(x.dim())
    return sorted({axis % x.dim() for axis in listed}) if x.dim() else []


class _Group:
    """The elements that this thread's cell is reduced from."""

    def __init__(self, k: Kernel, x: torch.Tensor, dim: Dims) -> None:
        self.k, self.x, self.axes = k, x, _axes(x, dim)
        self.extents = [x.shape[axis] for axis in self.axes]

    def at(self, point: Index) -> Value:
        own = self.k.index
        if len(own) == self.x.dim():
            own = [position for axis, position in enumerate(own) if axis not in self.axes]
        inner, outer = iter(point), iter(own)
        return self.k.load(self.x, [next(inner if axis in self.axes else outer) for axis in range(self.x.dim())])

    def first(self) -> Value:
        return self.at([0] * len(self.axes))


_COMBINATIONS: dict[Any, tuple[Combine, int | None]] = {
    aten.sum: (Value.__add__, 0),
    aten.prod: (Value.__mul__, 1),
    aten.any: (lambda a, b: a | b.compare("ne", 0), 0),
    aten.all: (lambda a, b: a & b.compare("ne", 0), 1),
    aten.amax: (Value.maximum, None),
    aten.amin: (Value.minimum, None),
}


def _reduce(operation: Any, k: Kernel, x: torch.Tensor, dim: Dims = None, keepdim: bool = False, **_: Any) -> Value:
    combine, neutral = _COMBINATIONS[operation]
    group = _Group(k, x, dim)
    initial = group.first() if neutral is None else k.read(neutral)
    if neutral is None and x.is_floating_point():
        # A fingerprint would count an element that is met twice as two.
        initial = initial.like(-math.inf if operation is aten.amax else math.inf)
    is_cast = k.dtype.is_floating_point
    return k.fold(
        group.extents, initial, lambda v, r: combine(v, cast(group.at(r), k.dtype) if is_cast else group.at(r))
    )


def _in_stages(operation: Any, x: torch.Tensor, dim: Dims = None, keepdim: bool = False, **kwargs: Any) -> Any:
    """A long reduction as short ones. They share a template, where a loop over an intermediate is not summarised."""
    axes = _axes(x, dim)
    if math.prod(x.shape[axis] for axis in axes) <= _LONGEST_LOOP:
        return NotImplemented
    if operation in (aten.sum, aten.prod) and (dtype := kwargs.get("dtype") or x.dtype).is_floating_point:
        x, kwargs = x.to(dtype), {"dtype": computed_in(dtype)}

    def along(part: torch.Tensor, axis: int) -> torch.Tensor:
        return operation(part, axis if operation in (aten.prod, aten.any, aten.all) else [axis], True, **kwargs)  # type: ignore[no-any-return]

    for axis in reversed(axes):
        extent = x.shape[axis]
        if extent <= _LONGEST_LOOP:
            x = along(x, axis)
            continue
        part = next((n for n in range(_PART, _PART // 8, -1) if extent % n == 0), _PART)
        whole, rest = x.split([extent - extent % part, extent % part], axis)
        x = along(along(whole.unflatten(axis, (-1, part)), axis + 1).squeeze(axis + 1), axis)
        if extent % part:
            x = along(torch.cat([x, along(rest, axis)], axis), axis)
    return x if keepdim else x.squeeze(axes)


for _operation in _COMBINATIONS:
    cell_rule(_operation)(partial(_reduce, _operation))
    rewrite(_operation)(partial(_in_stages, _operation))


def _truth(operation: Any, x: torch.Tensor, dim: Dims = None, keepdim: bool = False) -> Any:
    """Unlike the other reductions, these take an empty list for no axis."""
    return x != 0 if dim is not None and not dim else _in_stages(operation, x, dim, keepdim)


rewrite(aten.any.dims)(partial(_truth, aten.any))
rewrite(aten.all.dims)(partial(_truth, aten.all))


@rewrite(aten.mean)
def mean(x: torch.Tensor, dim: Dims = None, keepdim: bool = False, dtype: torch.dtype | None = None) -> torch.Tensor:
    axes, x = _axes(x, dim), x.to(dtype or x.dtype)
    return x.sum(axes, keepdim, dtype=computed_in(x.dtype)) / math.prod(x.shape[axis] for axis in axes)


@rewrite(aten.var_mean.correction)
@widened
def var_mean(
    x: torch.Tensor, dim: Dims = None, correction: float | None = None, keepdim: bool = False
) -> tuple[torch.Tensor, torch.Tensor]:
    axes = _axes(x, dim)
    centre = mean(x, axes, keepdim=True)
    deviation = x - centre
    freedom = math.prod(x.shape[axis] for axis in axes) - (1 if correction is None else correction)
    return (deviation * deviation).sum(axes, keepdim) / max(freedom, 0), centre if keepdim else centre.squeeze(axes)


@rewrite(aten.var.correction)
def var(*args: Any, **kwargs: Any) -> torch.Tensor:
    variance: torch.Tensor = var_mean(*args, **kwargs)[0]
    return variance


@rewrite(aten.logsumexp.default)
@widened
def logsumexp(x: torch.Tensor, dim: Dims, keepdim: bool = False) -> Any:
    axes = _axes(x, dim)
    if x.numel() == 0:
        return x.exp().sum(axes, keepdim).log()
    x = x if x.is_floating_point() else x.float()
    top = x.amax(axes, keepdim=True)
    shift = top.masked_fill(top.isinf(), 0)
    return (x - shift).exp().sum(axes, keepdim).log() + (shift if keepdim else shift.squeeze(axes))


def _add_logarithms(a: Value, b: Value) -> Value:
    top = a.maximum(b)
    shift = top.apply("abs").compare("eq", math.inf).select(0, top)
    return ((a - shift).call("exp") + (b - shift).call("exp")).call("log") + shift


cell_rule(aten.logaddexp.default)(lambda k, a, b: _add_logarithms(k.read(a), k.read(b)))


def _first_best(relation: str, k: Kernel, x: torch.Tensor, dim: Dims = None, keepdim: bool = False) -> Value:
    group = _Group(k, x, dim)

    def step(state: Sequence[Value], point: Index) -> tuple[Value, Value]:
        (best, place), value = state, group.at(point)
        is_better = value.beats(relation, best)
        flat = sum(position * stride for position, stride in zip(point, row_major(group.extents), strict=True))
        return is_better.select(value, best), is_better.select(flat, place)

    return k.carry(group.extents, [group.first(), integer(0)], step)[1]


cell_rule(aten.argmax)(partial(_first_best, "gt"))
cell_rule(aten.argmin)(partial(_first_best, "lt"))
rewrite(aten.max.default)(lambda x: x.amax())
rewrite(aten.min.default)(lambda x: x.amin())
rewrite(aten.max.dim)(lambda x, dim, keepdim=False: (x.amax(dim, keepdim), x.argmax(dim, keepdim)))
rewrite(aten.min.dim)(lambda x, dim, keepdim=False: (x.amin(dim, keepdim), x.argmin(dim, keepdim)))


def _along(
    out: torch.Tensor,
    x: torch.Tensor,
    dim: int,
    initial: Callable[[Value], Sequence[Value]],
    step: Callable[[Sequence[Value], Value, Value | int], Sequence[Value]],
    which: int = 0,
) -> Iterator[Step]:
    """A thread for each line of `x` along an axis, which stores one of the values that it carries at each position.

    `initial` gets the line's first element. `step` gets the values, an element and its position.
    """
    if x.numel() == 0:
        return
    out, x = torch.atleast_1d(out, x)
    k = Kernel([1 if axis == dim % x.dim() else extent for axis, extent in enumerate(x.shape)], out.dtype)

    def turn(state: Sequence[Value], point: Index) -> Sequence[Value]:
        index = replaced(k.index, dim, *point)
        state = step(state, k.load(x, index), *point)
        k.store(out, index, state[which])
        return state

    k.carry([x.shape[dim]], initial(k.load(x, k.index)), turn)
    yield k.step(fills=out)


def _scan(combine: Combine, neutral: float, out: torch.Tensor, x: torch.Tensor, dim: int, **_: Any) -> Iterator[Step]:
    start = [convert(neutral, out.dtype)]
    return _along(out, x, dim, lambda _: start, lambda state, value, _: [combine(state[0], cast(value, out.dtype))])


rule(aten.cumsum)(partial(_scan, Value.__add__, 0))
rule(aten.cumprod)(partial(_scan, Value.__mul__, 1))
rule(aten.logcumsumexp, private_aten.logcumsumexp)(partial(_scan, _add_logarithms, -math.inf))


def _running_best(relation: str, outs: Sequence[torch.Tensor], x: torch.Tensor, dim: int) -> Iterator[Step]:
    """Of equal elements, the last is taken."""

    def step(state: Sequence[Value], value: Value, position: Value | int) -> tuple[Value, Value]:
        best, place = state
        extreme = best.maximum(value) if relation == "ge" else best.minimum(value)
        return extreme, value.beats(relation, best).select(position, place)

    for which, out in enumerate(outs):
        yield from _along(out, x, dim, lambda first: [first, integer(0)], step, which)


rule(aten.cummax)(partial(_running_best, "ge"))
rule(aten.cummin)(partial(_running_best, "le"))
