"""Has each operation compute what it would load from earlier ones, so that most intermediates are never stored.

Attention becomes one launch that reads q, k and v, and its scores exist only as a term. An operation keeps a launch of
its own only if something still loads its result: a kernel of the user's, the comparison, or a later operation for which
the result is stale, or cheaper to load.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import torch

from ..program import Buffer, Step, steps_for
from . import indices
from .assembly import assembled
from .costs import cost_of
from .definitions import Definitions, Piece, value_at
from .kernel import Operation
from .terms import FALSE, Op, Term, make, rewritten, walk

Sources = Mapping[tuple[Buffer, torch.dtype], Sequence[Piece]]
"""The loads that are to be computed."""

_ASSERTIONS = (Op.OUT_OF_RANGE, Op.TRAP)
_MOST_TERMS = 256
_MOST_TERMS_WITH_LOOPS = 1024
"""These keep the time linear in the length of a chain."""
_COST_OF_A_LAUNCH = 1 << 14
_CELLS_FOR_AN_INSTRUCTION = 8
"""What it costs to store so many cells, and to find them again."""


def fused(steps: Sequence[Step], wanted: Collection[Buffer]) -> list[Step]:
    """Launches that leave the same in the wanted buffers, and have the same faults. None of them is an `Operation`."""
    fusion = _Fusion({buffer for step in steps for buffer in step.changes()})
    parts = [part for step in steps for part in _assertions_apart(step)]
    taken = [fusion.take(step, number) for number, step in enumerate(parts)]
    kept = steps_for(wanted, [step for step in taken if not isinstance(step, Operation) or step.effects])
    return [assembled(step, fusion.written) if isinstance(step, Operation) else step for step in kept]


def _assertions_apart(step: Step) -> Iterator[Step]:
    """An index is checked in every cell, even if no reader computes that cell."""
    if not isinstance(step, Operation) or not (checks := [each for each in step.effects if each.op is Op.OUT_OF_RANGE]):
        yield step
        return
    for check in checks:
        axes = tuple(axis for axis in step.axes if axis in check.free)
        yield replace(step, axes=axes, fills=False).doing([check])
    yield step.doing(each for each in step.effects if each not in checks)


class _Fusion:
    def __init__(self, written: Collection[Buffer]) -> None:
        self.written = written
        self._definitions = Definitions()
        self._costs: dict[tuple[Term, ...], int] = {}

    def take(self, step: Step, number: int) -> Step:
        step = self._fused(step, number) if isinstance(step, Operation) else step
        self._definitions.note(step)
        return step

    def _cost(self, step: Operation) -> int:
        if step.effects not in self._costs:
            self._costs[step.effects] = cost_of(step.effects, step.axes, self.written).total
        return self._costs[step.effects]

    def _fused(self, step: Operation, number: int) -> Operation:
        """Computes all that it can, and then gives up the dearest of its operands until the rest pays."""
        loaded = dict.fromkeys(term.detail for term in walk(step.effects) if term.op is Op.LOAD)
        sources = {key: pieces for key in loaded if (pieces := self._definitions.of(key[0], key[1], step))}
        while not self._pays(whole := _inlined(step, number, sources), step, number, sources):
            del sources[max(sources, key=lambda key: sum(self._cost(piece.operation) for piece in sources[key]))]
        return whole

    def _pays(self, whole: Operation, step: Operation, number: int, sources: Sources) -> bool:
        """Only a loop is ever dearer to compute than to load."""
        if sources and whole.size > (_MOST_TERMS_WITH_LOOPS if whole.has_loops else _MOST_TERMS):
            return False
        plain = {key: pieces for key, pieces in sources.items() if not any(p.operation.has_loops for p in pieces)}
        others = [piece for key in sources.keys() - plain.keys() for piece in sources[key]]
        if not others:
            return True
        storing = _COST_OF_A_LAUNCH + sum(piece.cells for piece in others) // _CELLS_FOR_AN_INSTRUCTION
        apart = self._cost(_inlined(step, number, plain) if plain else step)
        apart += sum(self._cost(piece.operation) for piece in others)
        return self._cost(whole) <= apart + storing


def _inlined(step: Operation, number: int, sources: Sources) -> Operation:
    """Its terms get its line, and its loops get variables that no other operation has."""

    def rewrite(term: Term, operands: tuple[Term, ...]) -> Term:
        if term.op is Op.VARIABLE and term not in step.axes:
            return make(Op.VARIABLE, term.kind, (), (number, term.detail), term.span)
        if term.op is Op.LOAD and term.detail in sources and indices.is_within(operands[0], term.detail[0].elements):
            return value_at(sources[term.detail], *operands)
        return indices.remade(term, operands, step.line)

    effects = rewritten(step.effects, rewrite)
    return step.doing(each for each in effects if each.op not in _ASSERTIONS or each.operands[0] is not FALSE)
