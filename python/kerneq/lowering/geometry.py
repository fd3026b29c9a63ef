"""Chooses an operation's loops and its grid, for the checker and not for a GPU."""

import math
from collections.abc import Container, Sequence
from dataclasses import replace

from ..program import Buffer
from . import indices
from .costs import cost_of
from .kernel import Operation
from .terms import Op, Term, rewritten, variable, walk

_FEW_CTAS = 1 << 14
_MOST_THREADS = 256
_COST_OF_A_CTA = 8
"""Of one that is not run, in instructions of one that is."""


def without_divisions(step: Operation) -> Operation:
    """A loop over j < 64 that uses j / 16 and j % 16 becomes two loops, whose addresses are linear. So does an axis."""
    while True:
        for term in walk(step.effects):
            if term.op in (Op.QUOTIENT, Op.REMAINDER):
                whole = term.operands[0]
                if whole.op is Op.VARIABLE and whole.extent % term.detail == 0:
                    step = _split(step, whole, term.detail)
                    break
        else:
            return step


def _split(step: Operation, whole: Term, divisor: int) -> Operation:
    outer, inner = variable((whole, "outer"), whole.extent // divisor), variable((whole, "inner"), divisor)
    both = indices.linear([(outer, divisor), (inner, 1)])
    effects = rewritten(step.effects, lambda term, operands: both if term is whole else indices.remade(term, operands))
    axes = indices.variables_in(both if axis is whole else axis for axis in step.axes)
    return replace(step, axes=axes, effects=tuple(effects))


def block_of(step: Operation, written: Container[Buffer]) -> Sequence[int]:
    """How far a CTA reaches along each axis.

    It is small, since one CTA of each kind is really run, but not so small that the others are many. It keeps to one
    row if a condition tells the rows apart, so that its threads take the same turns in a loop.
    """
    cells, cost = math.prod(axis.extent for axis in step.axes), cost_of(step.effects, step.axes, written)
    balanced = math.isqrt(cells * _COST_OF_A_CTA // max(cost.run, 1))
    room = min(_MOST_THREADS, 1 << (cells // _FEW_CTAS).bit_length(), 1 << balanced.bit_length())
    conditions = [term for term in walk(step.effects) if term.op is Op.COMPARE and term.operands[0].span]
    block: list[int] = []
    for axis in reversed(step.axes):
        reach = min(room, axis.extent)
        if block:
            is_tested = any(axis in condition.free for condition in conditions)
            reach = 1 if is_tested else max(n for n in range(1, reach + 1) if axis.extent % n == 0)
        room = room // reach if reach == axis.extent else 1
        block.append(reach)
    return block[::-1]
