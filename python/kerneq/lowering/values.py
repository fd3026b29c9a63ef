"""Terms with a dtype, and the operators that make them.

Narrow types are computed in 32 bits, as PyTorch's own kernels do, so a Python float becomes an f32 literal unless the
operation is in float64.
"""

import math
import struct
from dataclasses import dataclass

import torch

from ..errors import Undecided
from . import indices
from .terms import Op, Term, constant, make

_KINDS = {torch.bool: "pred", torch.float64: "f64", torch.int64: "s64", torch.uint32: "s64", torch.uint64: "u64"}


def kind_of(dtype: torch.dtype) -> str:
    """The PTX type that values of a dtype are computed in."""
    return _KINDS.get(dtype, "f32" if dtype.is_floating_point else "s32")


def computed_in(dtype: torch.dtype) -> torch.dtype:
    return torch.float32 if dtype.is_floating_point and dtype.itemsize < 4 else dtype


def _encoded(number: float, dtype: torch.dtype) -> int:
    if isinstance(number, complex):
        raise Undecided("complex numbers are not modelled")
    if dtype == torch.bool:
        return int(bool(number))
    if dtype.is_floating_point:
        try:
            return int.from_bytes(struct.pack(">d" if dtype == torch.float64 else ">f", number))
        except OverflowError:
            return _encoded(math.copysign(math.inf, number), dtype)
    limits = torch.iinfo(dtype)
    return (int(number) - limits.min) % (1 << limits.bits) + limits.min


def instruction(kind: str, opcode: str, *operands: Term) -> Term:
    return make(Op.INSTRUCTION, kind, operands, opcode)


@dataclass(frozen=True, eq=False)
class Value:
    term: Term
    dtype: torch.dtype

    @property
    def kind(self) -> str:
        return self.term.kind

    @property
    def is_float(self) -> bool:
        return self.dtype.is_floating_point

    def apply(self, opcode: str, *others: "Operand", kind: str | None = None) -> "Value":
        """`opcode.kind result, self, others`, with every operand in this value's type."""
        return define(self.dtype, f"{opcode}.{kind or self.kind}", self, *map(self.like, others))

    def compare(self, relation: str, other: "Operand") -> "Value":
        if self.kind == "pred":
            return self.to(torch.int32).compare(relation, other)
        relation = "neu" if relation == "ne" and self.is_float else relation
        return Value(indices.compare(relation, self.term, self.like(other).term), torch.bool)

    def to(self, dtype: torch.dtype) -> "Value":
        return convert(self, dtype)

    def wrapped(self) -> "Value":
        """As it would be loaded after a store: a narrow integer can overflow its type within its register."""
        if self.is_float or self.kind == "pred" or self.dtype.itemsize * 8 == int(self.kind[1:]):
            return self
        narrow = f"{'s' if self.dtype.is_signed else 'u'}{8 * self.dtype.itemsize}"
        return define(self.dtype, f"cvt.{self.kind}.{narrow}", self)

    def like(self, other: "Operand") -> "Value":
        return convert(other, self.dtype)

    def call(self, function: str, *others: "Operand") -> "Value":
        """A function of the maths library, by its name for doubles."""
        name = f"__nv_{function}{'f' if self.kind == 'f32' else ''}"
        return define(self.dtype, f"call.{name}", self, *map(self.like, others))

    def select(self, if_true: "Operand", if_false: "Operand") -> "Value":
        """One of the two must be a `Value`, and gives the type."""
        typed = if_true if isinstance(if_true, Value) else if_false
        assert isinstance(typed, Value)
        yes, no = typed.like(if_true), typed.like(if_false)
        if typed.kind == "pred":
            return (self & yes) | (~self & no)
        return Value(indices.select(self.term, yes.term, no.term), typed.dtype)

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
        if self.kind in ("pred", "s64"):
            return self + self.like(a) * b
        return self.like(a).apply("fma.rn" if self.is_float else "mad.lo", b, self)

    def within(self, extent: int) -> "Value":
        return (self >= 0) & (self < extent)

    def __add__(self, other: "Operand") -> "Value":
        if isinstance(other, int) and other == 0:
            return self
        if self.kind == "s64":
            return self._linear(1, other, 1)
        return self | other if self.kind == "pred" else self.apply("add.rn" if self.is_float else "add", other)

    def _linear(self, own: int, other: "Operand" = 0, factor: int = 0) -> "Value":
        return Value(indices.linear([(self.term, own), (self.like(other).term, factor)]), self.dtype)

    def __mul__(self, other: "Operand") -> "Value":
        if not isinstance(other, Value) and other == 1:
            return self
        if self.kind == "s64" and (factor := self.like(other).term).op is Op.CONSTANT:
            return self._linear(factor.detail)
        return self & other if self.kind == "pred" else self.apply("mul.rn" if self.is_float else "mul.lo", other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __sub__(self, other: "Operand") -> "Value":
        if self.kind == "s64":
            return self._linear(1, other, -1)
        return self.apply("sub.rn" if self.is_float else "sub", other)

    def __rsub__(self, other: float) -> "Value":
        return self.like(other) - self

    def __truediv__(self, other: "Operand") -> "Value":
        """For integers, rounds towards zero."""
        if not isinstance(other, Value) and other == 1:
            return self
        return self.apply("div.rn", other) if self.is_float else self._divided("div", self.like(other))

    def _divided(self, opcode: str, by: "Value") -> "Value":
        if self.kind == "s64" and by.term.op is Op.CONSTANT and by.term.detail > 0 and indices.can_divide(self.term):
            return Value(indices.divide(self.term, by.term.detail)[opcode == "rem"], self.dtype)
        return self.apply(opcode, by)

    def __rtruediv__(self, other: float) -> "Value":
        return self.like(other) / self

    def __mod__(self, other: "Operand") -> "Value":
        """Has the sign of the dividend, as in C."""
        return self.call("fmod", other) if self.is_float else self._divided("rem", self.like(other))

    def __neg__(self) -> "Value":
        return self._linear(-1) if self.kind == "s64" else self.apply("neg")

    def __and__(self, other: "Operand") -> "Value":
        if self.kind == "pred":
            return Value(indices.both(self.term, self.like(other).term), self.dtype)
        return self._on_bits("and", other)

    def __or__(self, other: "Operand") -> "Value":
        return ~(~self & ~self.like(other)) if self.kind == "pred" else self._on_bits("or", other)

    def __xor__(self, other: "Operand") -> "Value":
        return self._on_bits("xor", other)

    def __invert__(self) -> "Value":
        return Value(indices.negated(self.term), self.dtype) if self.kind == "pred" else self._on_bits("not")

    def _on_bits(self, opcode: str, *others: "Operand") -> "Value":
        return self.apply(opcode, *others, kind=self.kind if self.kind == "pred" else f"b{self.kind[1:]}")

    def __lt__(self, other: "Operand") -> "Value":
        return self.compare("lt", other)

    def __le__(self, other: "Operand") -> "Value":
        return self.compare("le", other)

    def __gt__(self, other: "Operand") -> "Value":
        return self.compare("gt", other)

    def __ge__(self, other: "Operand") -> "Value":
        return self.compare("ge", other)

    def __bool__(self) -> bool:
        raise TypeError("a term is neither true nor false until its kernel runs")


Operand = Value | int | float


def define(dtype: torch.dtype, opcode: str, *operands: Value) -> Value:
    return Value(instruction(kind_of(dtype), opcode, *[operand.term for operand in operands]), dtype)


def convert(value: Operand, dtype: torch.dtype) -> Value:
    """As `Tensor.to` does, but a narrow float is not rounded."""
    kind = kind_of(dtype)
    if not isinstance(value, Value):
        return Value(constant(kind, _encoded(value, dtype)), dtype)
    if value.dtype == dtype:
        return value
    if kind == "pred":
        return value.compare("ne", 0)
    if value.kind == "pred":
        return value.select(convert(1, dtype), 0)
    if kind != value.kind:
        if dtype.is_floating_point:
            rounding = "" if value.kind == "f32" else ".rn"
        else:
            rounding = ".rzi" if value.is_float else ""
        value = define(dtype, f"cvt{rounding}.{kind}.{value.kind}", value)
    return Value(value.term, dtype).wrapped()


def integer(value: Value | int) -> Value:
    return convert(value, torch.int64)
