"""What a rule writes an operation with: a kernel that has one thread for each point of a domain.

Nothing here is ordered. A load or a fold is only a term, and a kernel is the set of its stores and assertions.
"""

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import torch

from ..errors import Line, Undecided, user_line
from ..listing import KERNEL
from ..program import Buffer, Pointer, Step, pointer_to, type_name
from . import indices
from .formats import HALVES, cast, packed, register_kind, unpacked
from .terms import TRUE, Fold, Op, Term, make, variable, walk
from .values import Operand, Value, convert, integer

Index = Sequence[Value | int]


@dataclass(frozen=True)
class Operation(Step):
    """A step that is still terms. It gets its source and its grid once `fusion` has seen the whole program."""

    axes: tuple[Term, ...] = ()
    effects: tuple[Term, ...] = ()
    guard: Buffer | None = None
    """It does nothing unless this byte is set."""
    size: int = 0
    """In terms."""
    has_loops: bool = False

    def doing(self, effects: Iterable[Term]) -> "Operation":
        effects = tuple(effects)
        terms = walk(effects)
        reads = [term.detail[0] for term in terms if term.op is Op.LOAD] + ([self.guard] if self.guard else [])
        writes = [term.detail[0] for term in terms if term.op in (Op.STORE, Op.ADD_TO)]
        return replace(
            self,
            args=tuple(map(Pointer, dict.fromkeys(reads + writes))),
            reads=frozenset(reads),
            writes=frozenset(writes),
            effects=effects,
            size=len(terms),
            has_loops=any(term.op is Op.FOLD for term in terms),
        )

    def under(self, guard: Buffer) -> "Operation":
        return replace(self, guard=guard, fills=False, copies=None).doing(self.effects)


class Kernel:
    def __init__(self, domain: Sequence[int], dtype: torch.dtype) -> None:
        """`dtype` is that of the result, and the one that `read` converts to by default."""
        self.dtype = dtype
        self.index: Index = [Value(variable(axis, extent), torch.int64) for axis, extent in enumerate(domain)]
        self._effects: list[Term] = []
        self._names = itertools.count(len(domain))

    def _place(self, tensor: torch.Tensor, index: Index, when: Value | None) -> tuple[Term, Term]:
        """The element of the buffer, and the condition. The index must be within the tensor if that holds."""
        type_name(tensor.dtype)
        axes = zip(index, tensor.shape, tensor.stride(), strict=True)
        steps = [(indices.bounded(integer(position).term, extent), stride) for position, extent, stride in axes]
        return indices.linear(steps, int(tensor.storage_offset())), TRUE if when is None else when.term

    def load(self, tensor: torch.Tensor, index: Index, when: Value | None = None, otherwise: Operand = 0) -> Value:
        dtype = tensor.dtype
        raw = make(Op.LOAD, register_kind(dtype), self._place(tensor, index, when), (pointer_to(tensor).buffer, dtype))
        return unpacked(raw, dtype) if when is None else when.select(unpacked(raw, dtype), otherwise)

    def read(self, operand: torch.Tensor | float, dtype: torch.dtype | None = None) -> Value:
        """This thread's element of an operand that is broadcast over the domain.

        As in PyTorch's kernels, a tensor is rounded to a narrow type, and a number is not.
        """
        if not isinstance(operand, torch.Tensor):
            return convert(operand, dtype or self.dtype)
        return cast(self.element(operand), dtype or self.dtype)

    def element(self, tensor: torch.Tensor) -> Value:
        """The same, in the tensor's own type."""
        own = [0] * tensor.dim() + list(self.index)
        return self.load(tensor, [0 if extent == 1 else own[i - tensor.dim()] for i, extent in enumerate(tensor.shape)])

    def _write(self, op: Op, tensor: torch.Tensor, index: Index, value: Operand, when: Value | None) -> None:
        operands = *self._place(tensor, index, when), packed(value, tensor.dtype)
        self._effects.append(make(op, "", operands, (pointer_to(tensor).buffer, tensor.dtype)))

    def store(self, tensor: torch.Tensor, index: Index, value: Operand) -> None:
        self._write(Op.STORE, tensor, index, value, None)

    def add_to(self, tensor: torch.Tensor, index: Index, value: Operand, when: Value | None = None) -> None:
        """Atomically."""
        if tensor.dtype.itemsize < 4 and tensor.dtype not in HALVES:
            raise Undecided(f"accumulating into a tensor of {tensor.dtype} is not modelled")
        self._write(Op.ADD_TO, tensor, index, value, when)

    def subscript(self, tensor: torch.Tensor, axis: int, position: Value) -> Value:
        """A position that comes from data. One outside the axis is a fault, even if it is within the tensor."""
        position, buffer = integer(position), pointer_to(tensor).buffer
        outside = ~position.within(tensor.shape[axis])
        self._effects.append(make(Op.OUT_OF_RANGE, "", (outside.term,), (buffer, buffer.dtype)))
        return position

    def demand(self, condition: Value | bool) -> None:
        """As an assertion in PyTorch's kernel does."""
        self._effects.append(make(Op.TRAP, "", ((~convert(condition, torch.bool)).term,)))

    def carry(
        self,
        extents: Sequence[int],
        initial: Sequence[Value],
        step: Callable[[Sequence[Value], Index], Sequence[Value]],
    ) -> Sequence[Value]:
        """Passes values through `step` for each point of a box, in row-major order. It may store as it goes."""
        if 0 in extents:
            return initial
        point = [Value(variable(next(self._names), extent), torch.int64) for extent in extents]
        counters = indices.variables_in(position.term for position in point)
        if not counters:
            return [old.like(new) for old, new in zip(initial, step(initial, point), strict=True)]
        state = [Value(make(Op.VARIABLE, each.kind, (), next(self._names)), each.dtype) for each in initial]
        outer, self._effects = self._effects, []
        following = [old.like(new) for old, new in zip(state, step(state, point), strict=True)]
        carried, first, later = ([each.term for each in values] for values in (state, initial, following))
        fold = Fold(counters, carried, first, later, self._effects).term()
        self._effects = [*outer, fold] if self._effects else outer
        return [Value(make(Op.RESULT, each.kind, (fold,), i), each.dtype) for i, each in enumerate(state)]

    def fold(self, extents: Sequence[int], initial: Value, step: Callable[[Value, Index], Value]) -> Value:
        """The same for one value, in any order. The longest axis goes innermost, where a loop is cheapest to check."""
        order = sorted(range(len(extents)), key=extents.__getitem__)

        def in_order(state: Sequence[Value], point: Index) -> list[Value]:
            return [step(state[0], [point[order.index(axis)] for axis in range(len(order))])]

        return self.carry(sorted(extents), [initial], in_order)[0]

    def sum(self, extents: Sequence[int], factors: Callable[[Index], tuple[Operand, Operand]]) -> Value:
        """Of a product for each point of a box."""
        return self.fold(extents, self.read(0), lambda total, point: total.plus_product(*factors(point)))

    def step(self, fills: torch.Tensor | None = None, line: Line | None = None) -> Operation:
        """`fills` is a tensor of which every cell was stored."""
        is_filled = fills is not None and fills.numel() * fills.element_size() == pointer_to(fills).buffer.size
        axes = indices.variables_in(integer(position).term for position in self.index)
        return Operation("", KERNEL, (), (), (), line or user_line(), fills=is_filled, axes=axes).doing(self._effects)


def both(first: Value | None, second: Value | None) -> Value | None:
    """The conjunction of conditions, where None holds always."""
    if first is None or second is None:
        return second if first is None else first
    return first & second


def replaced(index: Index, axis: int, position: Value | int) -> Index:
    return [position if each == axis % len(index) else kept for each, kept in enumerate(index)]
