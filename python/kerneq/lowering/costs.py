"""Estimates what it takes to check a launch, in instructions that the executor runs."""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

from ..program import Buffer
from .terms import Loops, Op, Schedule, Term, schedule

_SUMMARISED_TURNS = 4
_LOOP_OVERHEAD = 3
_CONCRETE_DISCOUNT = 64
"""How much less an instruction counts when it is only replayed on numbers, or only a term of an unrolled summary."""


class Cost(NamedTuple):
    run: int
    """For one thread, whose regular loops are summarised."""
    unrolled: int
    """For one thread, in full."""
    kinds: int
    """How many threads differ by more than their addresses, so that each is run."""

    @property
    def total(self) -> int:
        return self.kinds * self.run + self.unrolled // _CONCRETE_DISCOUNT


def _is_table(term: Term) -> bool:
    """Whether it is another number at each index. The executor can follow a lookup of an integer in an address."""
    if term.op is Op.LOAD:
        buffer, dtype = term.detail
        return buffer.contents is not None and (dtype.is_floating_point or dtype.itemsize == 1)
    return term.op is Op.INSTRUCTION and term.detail.startswith("cvt.rn.f") and term.operands[0].kind[0] in "su"


def cost_of(effects: Sequence[Term], axes: Sequence[Term], written: Container[Buffer]) -> Cost:
    """`written` has the buffers that any launch of the program may change."""
    varied: set[Term] = set()

    def count(items: Schedule) -> tuple[int, int, bool]:
        """The instructions that are run, those in full, and whether a loop around them can be summarised."""
        run, unrolled, is_regular = 0, 0, True
        for item in items:
            own = count_loops(item) if isinstance(item, Loops) else (1, 1, is_plain(item))
            run, unrolled, is_regular = run + own[0], unrolled + own[1], is_regular and own[2]
        return run, unrolled, is_regular

    def is_plain(term: Term) -> bool:
        if _is_table(term):
            varied.update(term.free)
            return False
        return term.op is not Op.LOAD or (term.detail[1].is_floating_point and term.detail[0] not in written)

    def count_loops(loops: Loops) -> tuple[int, int, bool]:
        run, unrolled = 0, 0
        is_regular = not loops.fold.effects and all(each.kind[0] == "f" for each in loops.fold.carried)
        for counter, body in zip(loops.fold.counters[::-1], loops.bodies[::-1], strict=True):
            own = count(body)
            is_regular = is_regular and own[2]
            turns = min(counter.extent, _SUMMARISED_TURNS) if is_regular else counter.extent
            run = turns * (run + own[0] + _LOOP_OVERHEAD)
            unrolled = counter.extent * (unrolled + own[1] + _LOOP_OVERHEAD)
        return run, unrolled, is_regular

    run, unrolled, _ = count(schedule(effects, frozenset(axes)))
    return Cost(run, unrolled, math.prod(axis.extent for axis in axes if axis in varied))
