"""What a buffer holds, as a term of the element, while that can still be computed from other buffers.

After `y = torch.cat([a, b])`, y has two *pieces*, and `y[i]` is `a[i] if i < len(a) else b[i - len(a)]`.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch

from ..program import Buffer, Step
from . import indices
from .kernel import Operation
from .terms import FALSE, TRUE, Op, Term, constant, rewritten, variable, walk

_MOST_PIECES = 8


class _Side(NamedTuple):
    """One side of a box in a buffer."""

    stride: int
    start: int
    axis: Term
    """Of the operation that fills the box; the constant 0 if the side is one element long."""


def _is_dense(layout: Sequence[tuple[int, int]], elements: int) -> bool:
    """Whether these strides and extents, from the largest stride down, reach each element once."""
    spans = [stride * extent for stride, extent in layout]
    return [*spans, 1] == [elements, *(stride for stride, _ in layout)]


def _box(buffer: Buffer, element: Term, axes: Sequence[Term]) -> list[_Side] | None:
    """Of the elements that a store reaches: all of them in any layout, or a slice of the buffer's own axes."""
    strides, offset = indices.parts(element)
    if strides.keys() != set(axes):
        return None
    if offset == 0 and _is_dense([(stride, axis.extent) for axis, stride in strides.items()], buffer.elements):
        return [_Side(stride, 0, axis) for axis, stride in strides.items()]
    layout = sorted((pair for pair in zip(buffer.strides, buffer.shape, strict=True) if pair[1] > 1), reverse=True)
    if not _is_dense(layout, buffer.elements):
        return None
    along, sides = {stride: axis for axis, stride in strides.items()}, []
    for stride, extent in layout:
        start, offset = divmod(offset, stride)
        sides.append(_Side(stride, start, along.get(stride, variable(None, 1))))
        if not 0 <= start <= extent - sides[-1].axis.extent:
            return None
    return sides if {side.axis for side in sides} >= set(axes) else None


@dataclass(frozen=True)
class Piece:
    operation: Operation
    box: Sequence[_Side]
    versions: Mapping[Buffer, int]
    """Of the buffers that it reads, when it was stored."""

    @property
    def cells(self) -> int:
        return math.prod(side.axis.extent for side in self.box)

    def meets(self, other: "Piece") -> bool:
        pairs = zip(self.box, other.box, strict=True)
        return all(a.start < b.start + b.axis.extent and b.start < a.start + a.axis.extent for a, b in pairs)

    def locate(self, element: Term) -> tuple[dict[Term, Term], Term]:
        """The value of each of its axes at an element, and whether that is in the box."""
        places, inside = {}, TRUE
        for stride, start, axis in self.box:
            position, element = indices.divide(element, stride)
            position = indices.linear([(position, 1)], -start)
            inside = indices.both(inside, indices.within(position, axis.extent))
            if axis.op is Op.VARIABLE and position is not axis:
                places[axis] = indices.bounded(position, axis.extent)
        return places, inside

    def value(self, places: Mapping[Term, Term], when: Term) -> Term:
        """Unless `when` holds, the places may be out of range, so no load may use them."""
        unsure = {
            axis
            for axis, position in places.items()
            if when is not TRUE and any(term.op is Op.BOUNDED for term in walk([position]))
        }

        def moved(term: Term, operands: tuple[Term, ...]) -> Term:
            if term.op is Op.LOAD and not unsure.isdisjoint(term.free):
                operands = operands[0], indices.both(when, operands[1])
            return places.get(term) or indices.remade(term, operands)

        stored = self.operation.effects[0].operands[2]
        return rewritten([stored], moved, lambda term: term.free.isdisjoint(places))[0]


def value_at(pieces: Sequence[Piece], element: Term, when: Term) -> Term:
    """What a load gives. The pieces cover the buffer, and a later one hides an earlier one."""
    reached = []
    for piece in reversed(pieces):
        places, inside = piece.locate(element)
        if inside is not FALSE:
            reached.append((inside, piece.value(places, indices.both(when, inside))))
        if inside is TRUE:
            break
    value = reached.pop()[1] if reached else constant(pieces[0].operation.effects[0].operands[2].kind, 0)
    for inside, later in reversed(reached):
        value = indices.select(inside, later, value)
    return value


class Definitions:
    """Follows a program step by step."""

    def __init__(self) -> None:
        self._pieces: dict[Buffer, list[Piece]] = {}
        self._versions: Counter[Buffer] = Counter()

    def note(self, step: Step) -> None:
        piece = self._piece(step) if isinstance(step, Operation) else None
        for buffer in step.changes():
            self._versions[buffer] += 1
            earlier = self._pieces.pop(buffer, [])
            if piece is not None and piece.cells == buffer.elements:
                self._pieces[buffer] = [piece]
            elif piece is not None and len(earlier) < _MOST_PIECES:
                self._pieces[buffer] = [*earlier, piece]

    def _piece(self, step: Operation) -> Piece | None:
        if len(step.effects) != 1 or step.effects[0].op is not Op.STORE:
            return None
        (buffer, dtype), element = step.effects[0].detail, step.effects[0].operands[0]
        box = _box(buffer, element, step.axes) if dtype == buffer.dtype else None
        return None if box is None else Piece(step, box, {each: self._versions[each] for each in step.reads or ()})

    def of(self, buffer: Buffer, dtype: torch.dtype, reader: Operation) -> Sequence[Piece]:
        """Empty unless the reader can compute every element itself, and get what it would have loaded."""
        pieces = self._pieces.get(buffer, [])
        if dtype != buffer.dtype or not pieces or not _cover(pieces, buffer.elements):
            return ()
        for piece in pieces:
            is_stale = any(self._versions[each] != version for each, version in piece.versions.items())
            is_overwritten = not piece.versions.keys().isdisjoint(reader.changes())
            if is_stale or is_overwritten or piece.operation.guard not in (None, reader.guard):
                return ()
        return pieces


def _cover(pieces: Sequence[Piece], elements: int) -> bool:
    if pieces[0].cells == elements:
        return True
    are_apart = not any(a.meets(b) for i, a in enumerate(pieces) for b in pieces[:i])
    return are_apart and sum(piece.cells for piece in pieces) == elements
