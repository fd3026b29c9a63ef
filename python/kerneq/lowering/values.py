"""Typed registers, with operators that write PTX.

Narrow types are computed in 32 bits, as PyTorch's own kernels do, so a Python float becomes an f32 literal unless the
operation is in float64.
"""

import math
import struct
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

import torch

from ..errors import Undecided

_KINDS = {torch.bool: "pred", torch.float64: "f64", torch.int64: "s64", torch.uint32: "s64", torch.uint64: "u64"}


def kind_of(dtype: torch.dtype) -> str:
    """The PTX type that values of a dtype are computed in."""
    return _KINDS.get(dtype, "f32" if dtype.is_floating_point else "s32")


def computed_in(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def bits_of(kind: str) -> str:
    return kind if kind == "pred" else "b" + kind[1:]


def _literal(number: float, dtype: torch.dtype) -> str:
    if isinstance(number, complex):
        raise Undecided("complex numbers are not modelled")
    if dtype == torch.float64:
        return "0d" + struct.pack(">d", number).hex()
    if dtype.is_floating_point:
        try:
            return "0f" + struct.pack(">f", number).hex()
        except OverflowError:
            return _literal(math.copysign(math.inf, number), dtype)
    limits = torch.iinfo(dtype)
    return str((int(number) - limits.min) % (1 << limits.bits) + limits.min)


@dataclass(frozen=True, eq=False)
class Value:
    code: "Code"
    register: str
    dtype: torch.dtype

    @property
    def kind(self) -> str:
        return kind_of(self.dtype)

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point

    def apply(self, opcode: str, *others: "Operand", kind: str | None = None) -> "Value":
        """`opcode.kind result, self, others`, with every operand in this value's type."""
        operands = [self.code.convert(other, self.dtype) for other in others]
        return self.code.define(self.dtype, f"{opcode}.{kind or self.kind}", self, *operands)

    def compare(self, relation: str, other: "Operand") -> "Value":
        if self.kind == "pred":
            return self.to(torch.int32).compare(relation, other)
        relation = "neu" if relation == "ne" and self.is_float else relation
        return self.code.define(torch.bool, f"setp.{relation}.{self.kind}", self, self.like(other))

    def to(self, dtype: torch.dtype) -> "Value":
        return self.code.convert(self, dtype)

    def wrapped(self) -> "Value":
        """As it would be loaded after a store: a narrow integer can overflow its type within its register."""
        if self.is_float or self.kind == "pred" or self.dtype.itemsize * 8 == int(self.kind[1:]):
            return self
        narrow = f"{'s' if self.dtype.is_signed else 'u'}{8 * self.dtype.itemsize}"
        return self.code.define(self.dtype, f"cvt.{self.kind}.{narrow}", self)

    def like(self, other: "Operand") -> "Value":
        return self.code.convert(other, self.dtype)

    def call(self, function: str, *others: "Operand") -> "Value":
        """A function of the maths library, by its name for doubles."""
        return self.code.call(function, [self, *map(self.like, others)])

    def select(self, if_true: "Operand", if_false: "Operand") -> "Value":
        """One of the two must be a `Value`, and gives the type."""
        typed = if_true if isinstance(if_true, Value) else if_false
        assert isinstance(typed, Value)
        yes, no = typed.like(if_true), typed.like(if_false)
        if typed.kind == "pred":
            return (self & yes) | (~self & no)
        return self.code.define(typed.dtype, f"selp.{typed.kind}", yes, no, self)

    def maximum(self, other: "Operand") -> "Value":
        return self | other if self.kind == "pred" else self._keeping_nan("max", self.like(other))

    def minimum(self, other: "Operand") -> "Value":
        return self & other if self.kind == "pred" else self._keeping_nan("min", self.like(other))

    def _keeping_nan(self, opcode: str, other: "Value") -> "Value":
        if self.kind != "f64":
            return self.apply(f"{opcode}.NaN" if self.is_float else opcode, other)
        return (self.is_nan() | other.is_nan()).select(math.nan, self.apply(opcode, other))

    def is_nan(self) -> "Value":
        return self.compare("ne", self)

    def beats(self, relation: str, best: "Value") -> "Value":
        """In a search for an extreme, where NaN wins. It wins over another NaN if the relation admits a tie."""
        is_better = self.compare(relation, best)
        if not self.is_float:
            return is_better
        return is_better | (self.is_nan() if relation in ("ge", "le") else self.is_nan() & ~best.is_nan())

    def plus_product(self, a: "Operand", b: "Operand") -> "Value":
        if self.kind == "pred":
            return self + self.like(a) * b
        return self.like(a).apply("fma.rn" if self.is_float else "mad.lo", b, self)

    def within(self, extent: int) -> "Value":
        return (self >= 0) & (self < extent)

    def __add__(self, other: "Operand") -> "Value":
        if isinstance(other, int) and other == 0:
            return self
        return self | other if self.kind == "pred" else self.apply("add", other)

    def __mul__(self, other: "Operand") -> "Value":
        if not isinstance(other, Value) and other == 1:
            return self
        return self & other if self.kind == "pred" else self.apply("mul" if self.is_float else "mul.lo", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: "Operand") -> "Value":
        return self.apply("sub", other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __truediv__(self, other: "Operand") -> "Value":
        """For integers, rounds towards zero."""
        if not isinstance(other, Value) and other == 1:
            return self
        return self.apply("div.rn" if self.is_float else "div", other)

    def __rtruediv__(self, other: float) -> "Value":
        return self.like(other) / self

    def __mod__(self, other: "Operand") -> "Value":
        """Has the sign of the dividend, as in C."""
        return self.call("fmod", other) if self.is_float else self.apply("rem", other)

    def __neg__(self) -> "Value":
        return self.apply("neg")

    def __and__(self, other: "Operand") -> "Value":
        return self.apply("and", other, kind=bits_of(self.kind))

    def __or__(self, other: "Operand") -> "Value":
        return self.apply("or", other, kind=bits_of(self.kind))

    def __xor__(self, other: "Operand") -> "Value":
        return self.apply("xor", other, kind=bits_of(self.kind))

    def __invert__(self) -> "Value":
        return self.apply("not", kind=bits_of(self.kind))

    def __lt__(self, other: "Operand") -> "Value":
        return self.compare("lt", other)

    def __le__(self, other: "Operand") -> "Value":
        return self.compare("le", other)

    def __gt__(self, other: "Operand") -> "Value":
        return self.compare("gt", other)

    def __ge__(self, other: "Operand") -> "Value":
        return self.compare("ge", other)

    def __bool__(self) -> bool:
        raise TypeError("a register has no value while its kernel is being written")


Operand = Value | int | float
Unary = Callable[[Value], Value]


class Code:
    """The body of a kernel, and the declarations that it needs."""

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.registers: Counter[str] = Counter()
        self.functions: dict[str, None] = {}

    def register(self, kind: str) -> str:
        self.registers[kind] += 1
        return f"%{kind}_{self.registers[kind] - 1}"

    def emit(self, opcode: str, *operands: Value | str, when: Value | None = None) -> None:
        listed = ", ".join(operand.register if isinstance(operand, Value) else operand for operand in operands)
        self.lines.append(("" if when is None else f"@{when.register} ") + f"{opcode} {listed}".rstrip() + ";")

    def define(self, dtype: torch.dtype, opcode: str, *operands: Value | str) -> Value:
        result = Value(self, self.register(kind_of(dtype)), dtype)
        self.emit(opcode, result, *operands)
        return result

    def convert(self, value: Operand, dtype: torch.dtype) -> Value:
        """As `Tensor.to` does."""
        kind = kind_of(dtype)
        if not isinstance(value, Value):
            if kind == "pred":
                return self.convert(int(bool(value)), torch.int32).compare("ne", 0)
            return self.define(dtype, f"mov.{kind}", _literal(value, dtype))
        if value.dtype == dtype:
            return value
        if kind == "pred":
            return value.compare("ne", 0)
        if value.kind == "pred":
            return value.select(self.convert(1, dtype), 0)
        if kind != value.kind:
            if dtype.is_floating_point:
                rounding = "" if value.kind == "f32" else ".rn"
            else:
                rounding = ".rzi" if value.is_float else ""
            value = self.define(dtype, f"cvt{rounding}.{kind}.{value.kind}", value)
        return Value(self, value.register, dtype).wrapped()

    def call(self, function: str, arguments: list[Value]) -> Value:
        dtype, kind = arguments[0].dtype, arguments[0].kind
        name = f"__nv_{function}{'f' if kind == 'f32' else ''}"
        names = [f"argument{position}" for position in range(len(arguments))]
        parameters = ", ".join(f".param .{kind} {parameter}" for parameter in names)
        self.functions[f".extern .func (.param .{kind} result) {name}({parameters});"] = None
        self.lines.append("{")
        for parameter, argument in zip(names, arguments, strict=True):
            self.lines.append(f".param .{kind} {parameter};")
            self.emit(f"st.param.{kind}", f"[{parameter}]", argument)
        self.lines.append(f".param .{kind} result;")
        self.emit("call.uni", "(result)", name, f"({', '.join(names)})")
        result = self.define(dtype, f"ld.param.{kind}", "[result]")
        self.lines.append("}")
        return result
