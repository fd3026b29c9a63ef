"""Operations in which a cell depends on that cell of each operand."""

import ctypes
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ..internals import without_dispatch_modes
from .kernel import Kernel
from .registry import aten, cell_rule, rewrite, widened
from .values import Value, define

Scalars = torch.Tensor | float

_LIBRARY = (
    "acos acosh asin asinh atan atan2 atanh cos cosh erf erfc exp exp2 expm1 hypot log log10 log1p log2 rsqrt sin sinh "
    "sqrt tan tanh"
)
_SPECIAL = {
    "erfinv": "erfinv",
    "lgamma": "lgamma",
    "special_erfcx": "erfcx",
    "special_ndtri": "normcdfinv",
}
"""With their names in libdevice."""
_BESSEL = {"i0": "cyl_bessel_i0", "special_i1": "cyl_bessel_i1"} | {
    f"special_bessel_{name}": name for name in ("j0", "j1", "y0", "y1")
}


def _rounded(mode: str, x: Value) -> Value:
    return x.apply(f"cvt.{mode}.{x.kind}") if x.is_float else x


def _is_short_by_one(rest: Value, b: Value) -> Value:
    """Whether the quotient that leaves this remainder was rounded up."""
    return rest.compare("ne", 0) & ((rest < 0) ^ (b < 0))


def _remainder(a: Value, b: Value) -> Value:
    rest = a % b
    return _is_short_by_one(rest, b).select(rest + b, rest)


def _floor_divide(a: Value, b: Value) -> Value:
    """Floats go by the exact remainder, as Python's do: 1 // 0.1 is 9, though 1 / 0.1 rounds to 10."""
    rest = a % b
    if not a.is_float:
        return a / b - _is_short_by_one(rest, b)
    quotient = _rounded("rni", (a - rest) / b - _is_short_by_one(rest, b))
    signed = quotient.compare("eq", 0).select(a.like(0).call("copysign", a / b), quotient)
    return b.compare("eq", 0).select(a / b, signed)


def _single(number: float) -> float:
    return ctypes.c_float(number).value


def _divide(k: Kernel, a: Scalars, b: Scalars) -> Value:
    """On a GPU, PyTorch multiplies by the reciprocal of a number, which it takes in float64."""
    x = k.read(a)
    if isinstance(b, torch.Tensor) or not x.is_float or b == 1:
        return x / k.read(b)
    # Where it rounds alike, the literal stays the one that a kernel in float32 would have.
    is_alike = _single(b) == 0 or _single(1 / _single(b)) == _single(1 / b)
    return x * (1 / k.read(b, k.dtype if is_alike else torch.float64))


def _shift(opcode: str, a: Value, b: Value) -> Value:
    width = 8 * a.dtype.itemsize
    count = b.within(width).select(b, width).to(torch.int32)
    return define(a.dtype, f"shl.b{a.kind[1:]}" if opcode == "shl" else f"shr.{a.kind}", a, count)


_IN_RESULT_TYPE: dict[str, Callable[..., Value]] = {
    **{name: partial(lambda name, x, *others: x.call(name, *others), name) for name in _LIBRARY.split()},
    "abs": lambda x: x.apply("abs") if x.dtype.is_signed else x,
    "bitwise_and": lambda a, b: a & b,
    "bitwise_left_shift": partial(_shift, "shl"),
    "bitwise_not": lambda x: ~x,
    "bitwise_or": lambda a, b: a | b,
    "bitwise_right_shift": partial(_shift, "shr"),
    "bitwise_xor": lambda a, b: a ^ b,
    "ceil": partial(_rounded, "rpi"),
    "clamp_max": Value.minimum,
    "clamp_min": Value.maximum,
    "copysign": lambda a, b: a.call("copysign", b),
    "floor": partial(_rounded, "rmi"),
    "floor_divide": _floor_divide,
    "fmax": lambda a, b: a.apply("max", b),
    "fmin": lambda a, b: a.apply("min", b),
    "fmod": lambda a, b: a % b,
    "maximum": Value.maximum,
    "minimum": Value.minimum,
    "mul": lambda a, b: a * b,
    "neg": lambda x: -x,
    "reciprocal": lambda x: 1 / x,
    "relu": lambda x: x.maximum(0),
    "remainder": _remainder,
    "sigmoid": lambda x: 1 / (1 + (-x).call("exp")),
    "sign": lambda x: x if x.kind == "pred" else x.like(x > 0) - (x < 0),
    "trunc": partial(_rounded, "rzi"),
    "__lshift__": partial(_shift, "shl"),
    "__rshift__": partial(_shift, "shr"),
    "logical_and": lambda a, b: a & b,
    "logical_not": lambda x: ~x,
    "logical_or": lambda a, b: a | b,
    "logical_xor": lambda a, b: a ^ b,
}


def _in_result_type(function: Callable[..., Value], k: Kernel, *operands: Scalars) -> Value:
    return function(*map(k.read, operands))


def _comparison(relation: str, k: Kernel, a: Scalars, b: Scalars) -> Value:
    common = torch.result_type(a, b)
    if common.is_floating_point and common.itemsize == 2 and not isinstance(b, torch.Tensor):
        with without_dispatch_modes():
            b = torch.tensor(_single(b), dtype=common, device="cpu").item()
    return k.read(a, common).compare(relation, k.read(b, common))


def _bessel(symbol: str, k: Kernel, x: torch.Tensor) -> Value:
    """PyTorch has series of its own, which give NaN at the infinities."""
    value = k.read(x)
    return value.call(symbol) + (value - value)


for _name, _symbol in _BESSEL.items():
    cell_rule(getattr(aten, _name))(partial(_bessel, _symbol))
for _name, _function in _IN_RESULT_TYPE.items():
    cell_rule(getattr(aten, _name))(partial(_in_result_type, _function))
for _name, _symbol in _SPECIAL.items():
    cell_rule(getattr(aten, _name))(partial(lambda symbol, k, x: k.read(x).call(symbol), _symbol))
for _name in ("eq", "ne", "lt", "le", "gt", "ge"):
    cell_rule(getattr(aten, _name))(partial(_comparison, _name))


@cell_rule(aten.add)
def add(k: Kernel, a: Scalars, b: Scalars, alpha: float = 1) -> Value:
    return k.read(a) + k.read(b) if alpha == 1 else k.read(a).plus_product(k.read(b), alpha)


@cell_rule(aten.sub)
def sub(k: Kernel, a: Scalars, b: Scalars, alpha: float = 1) -> Value:
    return k.read(a) - k.read(b) if alpha == 1 else k.read(a).plus_product(-k.read(b), alpha)


@cell_rule(aten.rsub)
def rsub(k: Kernel, a: Scalars, b: Scalars, alpha: float = 1) -> Value:
    return sub(k, b, a, alpha)


@cell_rule(aten.div)
def div(k: Kernel, a: Scalars, b: Scalars, rounding_mode: str | None = None) -> Value:
    if rounding_mode == "floor":
        return _floor_divide(k.read(a), k.read(b))
    quotient = _divide(k, a, b)
    return _rounded("rzi", quotient) if rounding_mode == "trunc" else quotient


@cell_rule(aten.round.default, aten.round.decimals)
def round_(k: Kernel, x: torch.Tensor, decimals: int = 0) -> Value:
    scale: int = 10 ** abs(decimals)
    if decimals < 0:
        return _rounded("rni", k.read(x) / scale) * scale
    return _rounded("rni", k.read(x) * scale) / scale


_POWERS: dict[float, Callable[[Value], Value]] = {
    0.5: lambda x: x.call("sqrt"),
    -0.5: lambda x: x.call("rsqrt"),
    -1: lambda x: 1 / x,
    -2: lambda x: 1 / (x * x),
}
"""PyTorch has kernels of their own for these, which differ from `pow` at -0 and -inf."""


@cell_rule(aten.pow)
def power(k: Kernel, base: Scalars, exponent: Scalars) -> Value:
    x = k.read(base)
    if not isinstance(exponent, torch.Tensor) and exponent in range(17):
        return math.prod([x] * int(exponent), start=x.like(1))
    if x.is_float and not isinstance(exponent, torch.Tensor) and exponent in _POWERS:
        return _POWERS[exponent](x)
    if x.is_float:
        return x.call("pow", k.read(exponent))
    count, result = k.read(exponent), x.like(1)
    is_fraction = (count < 0) & (x.apply("abs")).compare("ne", 1)
    for bit in range(8 * x.dtype.itemsize - 1):
        result, x = (count & (1 << bit)).compare("ne", 0).select(result * x, result), x * x
    return is_fraction.select(0, result)


@cell_rule(aten.clamp)
def clamp(k: Kernel, x: torch.Tensor, min: Scalars | None = None, max: Scalars | None = None) -> Value:
    value = k.read(x) if min is None else k.read(x).maximum(k.read(min))
    return value if max is None else value.minimum(k.read(max))


@cell_rule(aten.where.self)
def where(k: Kernel, condition: torch.Tensor, a: torch.Tensor, b: torch.Tensor) -> Value:
    return k.read(condition, torch.bool).select(k.read(a), k.read(b))


@cell_rule(aten.masked_fill)
def masked_fill(k: Kernel, x: torch.Tensor, mask: torch.Tensor, value: Scalars) -> Value:
    return k.read(mask, torch.bool).select(k.read(value), k.read(x))


@cell_rule(aten.hardshrink_backward, aten.softshrink_backward)
def shrink_backward(k: Kernel, grad: torch.Tensor, x: torch.Tensor, threshold: float) -> Value:
    return (k.read(x).apply("abs") <= threshold).select(0, k.read(grad))


@cell_rule(aten.isnan)
def isnan(k: Kernel, x: torch.Tensor) -> Value:
    return k.element(x).is_nan()


@cell_rule(aten.signbit)
def signbit(k: Kernel, x: torch.Tensor) -> Value:
    value = k.element(x)
    return (value.like(1).call("copysign", value) if value.is_float else value) < 0


@cell_rule(aten.isinf)
def isinf(k: Kernel, x: torch.Tensor) -> Any:
    return x.is_floating_point() and k.read(x, x.dtype).apply("abs").compare("eq", math.inf)


@rewrite(aten.mish.default)
@widened
def mish(x: torch.Tensor) -> torch.Tensor:
    """PyTorch's decomposition has the threshold of `softplus`, which its kernel has not."""
    return x * x.exp().log1p().tanh()


@rewrite(aten.mish_backward.default)
@widened
def mish_backward(grad: torch.Tensor, x: torch.Tensor) -> torch.Tensor:
    gate = x.exp().log1p().tanh()
    return grad * (gate + x * x.sigmoid() * (1 - gate * gate))
