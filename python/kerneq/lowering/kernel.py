"""Writes a kernel that has one thread for each point of a domain.

Its shape is chosen for the checker and not for a GPU. A CTA lies within one row, so that all of them do the same and
share a template, and it is small, since one of them is really run.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import torch

from ..errors import Line, Undecided, user_line
from ..program import Buffer, Pointer, Step, pointer_to, type_name
from .values import Code, Operand, Value, kind_of

Index = Sequence[Value | int]

_MODEL_MARK = "// a model made by kerneq"
"""ptxas is not asked about PTX that starts with this line."""
_FEW_CTAS = 1 << 14
_MOST_THREADS = 256
_LONGEST_FORMULA = 100
_HALVES = {torch.float16: "f16", torch.bfloat16: "bf16"}
_QUARTERS = {torch.float8_e4m3fn: "e4m3x2", torch.float8_e5m2: "e5m2x2"}
_E5M2_OVERFLOW = 61440


def _memory_kind(dtype: torch.dtype) -> str:
    bits = 8 * dtype.itemsize
    if dtype.is_floating_point:
        return f"f{bits}" if bits >= 32 else f"b{bits}"
    return f"s{bits}" if dtype.is_signed else f"u{bits}"


@dataclass(frozen=True)
class Formula:
    """The contents of a buffer as a function of the index, which a reader computes in place of loading it.

    A mask that is loaded is other data in every CTA. One that is computed leaves most of them with one template.
    """

    value: Callable[["Kernel"], Operand]
    operands: Mapping[Buffer, "Formula"]
    """As they were when it was written."""


class Kernel(Code):
    def __init__(self, domain: Sequence[int], dtype: torch.dtype) -> None:
        """`dtype` is that of the result, and the one that `read` converts to by default."""
        super().__init__()
        self.dtype = dtype
        self.domain = tuple(domain)
        self._pointers: dict[Pointer, Value] = {}
        self._written: set[Buffer] = set()
        self._labels = 0
        self._inlined: dict[Buffer, Formula] = {}
        self._reads_memory = False
        self.index = self._locate_thread()
        self._place = {position for position in self.index if isinstance(position, Value)}
        self._entry, self.lines = self.lines, []

    def _locate_thread(self) -> list[Value | int]:
        index: list[Value | int] = [0] * len(self.domain)
        axes = [axis for axis, extent in enumerate(self.domain) if extent > 1]
        self._threads = self._ctas = 1
        if not axes:
            return index
        row, points = self.domain[axes[-1]], math.prod(self.domain)
        self._threads = min(row, _MOST_THREADS, 1 << (points // _FEW_CTAS).bit_length())
        extents = [self.domain[axis] for axis in axes[:-1]] + [-(-row // self._threads)]
        self._ctas = math.prod(extents)
        if self._ctas >= 1 << 31:
            raise Undecided(f"a tensor of shape {list(self.domain)} is too large")
        rest = self.define(torch.int32, "mov.u32", "%ctaid.x")
        for axis, extent in zip(axes[:0:-1], extents[:0:-1], strict=True):
            index[axis], rest = (rest % extent).to(torch.int64), rest / extent
        index[axes[0]] = rest.to(torch.int64)
        column = self.define(torch.int32, "mov.u32", "%tid.x").to(torch.int64) + index[axes[-1]] * self._threads
        index[axes[-1]] = column
        if row % self._threads:
            self.emit("ret", when=column >= row)
        return index

    def integer(self, value: Value | int) -> Value:
        return self.convert(value, torch.int64)

    def _address(self, tensor: torch.Tensor, index: Index) -> str:
        pointer = pointer_to(tensor)
        odd_bytes = pointer.offset % pointer.buffer.dtype.itemsize
        pointer = Pointer(pointer.buffer, pointer.offset - odd_bytes)
        if pointer not in self._pointers:
            self._pointers[pointer] = Value(self, self.register("s64"), torch.int64)
        varying = []
        # What depends on the thread alone is computed on entry, and not in each round of a loop.
        body, self.lines = self.lines, self._entry
        address = self._pointers[pointer] + odd_bytes
        for position, stride in zip(index, tensor.stride(), strict=True):
            step = stride * tensor.element_size()
            if isinstance(position, int):
                address += position * step
            elif step and position in self._place:
                address = address.plus_product(position, step)
            elif step:
                varying.append((position, self.integer(step)))
        self.lines = body
        for position, scale in varying:
            address = address.plus_product(position, scale)
        return f"[{address.register}]"

    def load(self, tensor: torch.Tensor, index: Index, when: Value | None = None, otherwise: Operand = 0) -> Value:
        value = self._computed(tensor, index)
        value = self._loaded(tensor, index, when) if value is None else value
        return value if when is None else when.select(value, otherwise)

    def _computed(self, tensor: torch.Tensor, index: Index) -> Value | None:
        pointer = pointer_to(tensor)
        buffer = pointer.buffer
        formula = self._inlined.get(buffer, buffer.formula)
        if formula is None or pointer.offset or tensor.dtype != buffer.dtype:
            return None
        inner: list[Value | int] = [0] * len(buffer.shape)
        axes = {stride: axis for axis, stride in enumerate(buffer.strides) if buffer.shape[axis] > 1}
        for position, extent, stride in zip(index, tensor.shape, tensor.stride(), strict=True):
            if extent > 1 and stride > 0:
                axis = axes.pop(stride, None)
                if axis is None or extent > buffer.shape[axis]:
                    return None
                inner[axis] = position
        self._inlined[buffer] = formula
        own = self.index, self.domain, self.dtype, self._inlined
        self.index, self.domain, self.dtype, self._inlined = inner, buffer.shape, buffer.dtype, dict(formula.operands)
        value = self.rounded(self.convert(formula.value(self), buffer.dtype).wrapped())
        self.index, self.domain, self.dtype, self._inlined = own
        return value

    def formula(self, out: torch.Tensor, value: Callable[["Kernel"], Operand]) -> Formula | None:
        """For a kernel that has stored `value` in each cell of `out`, if that is short and reads no memory."""
        buffer = pointer_to(out).buffer
        is_whole = (buffer.dtype, buffer.shape, buffer.strides) == (out.dtype, out.shape, out.stride())
        length = len(self._entry) + len(self.lines)
        is_short = length <= _LONGEST_FORMULA and self._labels == 0 and out.dtype not in _QUARTERS
        return Formula(value, self._inlined) if is_whole and is_short and not self._reads_memory else None

    def _loaded(self, tensor: torch.Tensor, index: Index, when: Value | None) -> Value:
        dtype, address = tensor.dtype, self._address(tensor, index)
        type_name(dtype)
        self._reads_memory = True
        is_narrow_float = dtype in _HALVES or dtype in _QUARTERS
        held = torch.int32 if dtype == torch.bool else dtype
        raw = self.register("b16" if is_narrow_float else kind_of(held))
        self.emit(f"ld.global.{_memory_kind(dtype)}", raw, address, when=when)
        return self._widened(raw, dtype) if is_narrow_float else Value(self, raw, held).to(dtype)

    def _widened(self, raw: Value | str, dtype: torch.dtype) -> Value:
        if dtype in _QUARTERS:
            pair, low, high = self.register("b32"), self.register("b16"), self.register("b16")
            self.emit(f"cvt.rn.f16x2.{_QUARTERS[dtype]}", pair, raw)
            self.emit("mov.b32", f"{{{low}, {high}}}", pair)
            raw = low
        return self.define(dtype, f"cvt.f32.{_HALVES.get(dtype, 'f16')}", raw)

    def rounded(self, value: Value) -> Value:
        """To its own type, if that is narrower than the register which it is computed in."""
        is_narrow = value.dtype in _HALVES or value.dtype in _QUARTERS
        return self._widened(self._narrowed(value, value.dtype), value.dtype) if is_narrow else value

    def cast(self, value: Value, dtype: torch.dtype) -> Value:
        return value if value.dtype == dtype else self.rounded(value.to(dtype))

    def read(self, operand: torch.Tensor | float, dtype: torch.dtype | None = None) -> Value:
        """This thread's element of an operand that is broadcast over the domain.

        As in PyTorch's kernels, a tensor is rounded to a narrow type, and a number is not.
        """
        if not isinstance(operand, torch.Tensor):
            return self.convert(operand, dtype or self.dtype)
        return self.cast(self.element(operand), dtype or self.dtype)

    def element(self, tensor: torch.Tensor) -> Value:
        """The same, in the tensor's own type."""
        return self.load(tensor.expand(self.domain), self.index)

    def _narrowed(self, value: Operand, dtype: torch.dtype) -> Value | str:
        typed = self.convert(value, dtype)
        if dtype not in _HALVES and dtype not in _QUARTERS:
            return typed.to(torch.int32) if dtype == torch.bool else typed
        raw = self.register("b16")
        if dtype in _HALVES:
            self.emit(f"cvt.rn.{_HALVES[dtype]}.f32", raw, typed)
        else:
            self.emit(f"cvt.rn.satfinite.{_QUARTERS[dtype]}.f32", raw, typed.like(0), typed)
        if dtype == torch.float8_e5m2:
            # The instruction always saturates, and PyTorch's cast to this type does not.
            for overflows, infinity in ((typed >= _E5M2_OVERFLOW, "0x7c"), (typed <= -_E5M2_OVERFLOW, "0xfc")):
                self.emit("selp.b16", raw, infinity, raw, overflows)
        return raw

    def store(self, tensor: torch.Tensor, index: Index, value: Operand, when: Value | None = None) -> None:
        self._written.add(pointer_to(tensor).buffer)
        stored = self._narrowed(value, tensor.dtype)
        self.emit(f"st.global.{_memory_kind(tensor.dtype)}", self._address(tensor, index), stored, when=when)

    def add_to(self, tensor: torch.Tensor, index: Index, value: Operand, when: Value | None = None) -> None:
        """Atomically."""
        dtype = tensor.dtype
        if dtype.itemsize < 4 and dtype not in _HALVES:
            raise Undecided(f"accumulating into a tensor of {dtype} is not modelled")
        self._written.add(pointer_to(tensor).buffer)
        kind = f"noftz.{_HALVES[dtype]}" if dtype in _HALVES else _memory_kind(dtype).replace("s", "u")
        self.emit(f"red.global.add.{kind}", self._address(tensor, index), self._narrowed(value, dtype), when=when)

    def subscript(self, tensor: torch.Tensor, axis: int, position: Value) -> Value:
        """A position that comes from data. One outside the axis is a fault, even if it is within the tensor."""
        position = position.to(torch.int64)
        outside = ~position.within(tensor.shape[axis])
        buffer = pointer_to(tensor).buffer
        self._loaded(buffer.view(buffer.dtype, [1], [1], 0), [-1], outside)
        return position

    def demand(self, condition: Value) -> None:
        """As an assertion in PyTorch's kernel does."""
        self.emit("trap", when=~condition)

    def variable(self, initial: Operand, dtype: torch.dtype) -> Value:
        """A register of its own, which `assign` may change."""
        return self.convert(initial, dtype).apply("mov")

    def assign(self, variable: Value, value: Operand) -> None:
        self.emit(f"mov.{variable.kind}", variable, variable.like(value))

    @contextmanager
    def loop(self, extent: int) -> Iterator[Value | int]:
        """Runs the body once for each value below `extent`, which must be positive."""
        if extent == 1:
            yield 0
            return
        self._labels += 1
        label, counter = f"loop{self._labels}", self.variable(0, torch.int64)
        self.lines.append(f"{label}:")
        yield counter
        self.emit("add.s64", counter, counter, "1")
        self.emit("bra", label, when=counter < extent)

    def fold(self, extents: Sequence[int], initial: Value, step: Callable[[Value, Index], Operand]) -> Value:
        """Passes a value through `step` for each point of a box, in row-major order."""
        if 0 in extents:
            return initial
        state = self.variable(initial, initial.dtype)
        with ExitStack() as loops:
            self.assign(state, step(state, [loops.enter_context(self.loop(extent)) for extent in extents]))
        return state

    def sum(self, extents: Sequence[int], factors: Callable[[Index], tuple[Operand, Operand]]) -> Value:
        """Of a product for each point of a box."""
        return self.fold(extents, self.read(0), lambda total, point: total.plus_product(*factors(point)))

    def step(self, fills: torch.Tensor | None = None, line: Line | None = None) -> Step:
        """`fills` is a tensor of which every cell was stored."""
        line = line or user_line()
        file = line.file.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ")
        parameters = ", ".join(f".param .u64 pointer{position}" for position in range(len(self._pointers)))
        body = [
            *(f".reg .{kind} %{kind}_<{count}>;" for kind, count in self.registers.items()),
            f".loc 1 {line.number} 0",
            *(f"ld.param.u64 {base.register}, [pointer{i}];" for i, base in enumerate(self._pointers.values())),
            *self._entry,
            *self.lines,
            "ret;",
        ]
        head = [_MODEL_MARK, ".version 8.0", ".target sm_90", ".address_size 64", f'.file 1 "{file}"', *self.functions]
        text = "\n".join([*head, f".visible .entry pytorch({parameters})", "{", *(f"  {row}" for row in body), "}\n"])
        return Step(
            source=text,
            kernel="pytorch",
            grid=(self._ctas,),
            block=(self._threads,),
            args=tuple(self._pointers),
            line=line,
            writes=frozenset(self._written),
            inlined=frozenset(self._inlined),
            fills=fills is not None and fills.numel() * fills.element_size() == pointer_to(fills).buffer.size,
        )


def both(first: Value | None, second: Value | None) -> Value | None:
    """The conjunction of conditions, where None holds always."""
    if first is None or second is None:
        return second if first is None else first
    return first & second


def replaced(index: Index, axis: int, position: Value | int) -> Index:
    return [position if each == axis % len(index) else kept for each, kept in enumerate(index)]
