"""The value of a cell, as an expression of its index. Row i of `x.sum(1)`, for an x with 5 columns, is

    RESULT(FOLD(j < 5, total = 0, add(total, LOAD(x, 5 i + j))))

Terms are hash-consed, so two that compute the same are one object. A term has no place in a loop: `schedule` gives it
the outermost one that its variables allow.
"""

import itertools
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from enum import IntEnum, auto
from typing import Any, NamedTuple

from ..errors import Line


class Op(IntEnum):
    """The comments list the operands, and then the `detail`."""

    CONSTANT = auto()  # ; the integer, or a float's bits
    VARIABLE = auto()  # ; its name. It is an axis of the launch, a loop's counter, or what a loop carries.
    LINEAR = auto()  # atoms; their coefficients, and a constant
    BOUNDED = auto()  # an integer that lies within the span wherever its value matters
    QUOTIENT = auto()  # an integer that is not negative; the divisor
    REMAINDER = auto()  # likewise
    COMPARE = auto()  # a, b; the relation
    AND = auto()  # two conditions
    NOT = auto()  # a condition
    SELECT = auto()  # a condition, a, b
    INSTRUCTION = auto()  # its operands; the opcode
    LOAD = auto()  # the element, the condition under which it is loaded; the buffer and the dtype
    FOLD = auto()  # see `Fold`; how many counters it has, and how many values it carries
    RESULT = auto()  # a fold; which of the values that it carries
    STORE = auto()  # the element, the condition, the value; the buffer and the dtype
    ADD_TO = auto()  # likewise, atomically
    OUT_OF_RANGE = auto()  # the condition under which an index is; the buffer and its dtype
    TRAP = auto()  # the condition under which an assertion fails


Span = tuple[int, int]
"""The least and the greatest value."""


class Term:
    __slots__ = ("__weakref__", "detail", "free", "kind", "line", "op", "operands", "serial", "span")

    op: Op
    kind: str
    """Its PTX type, or nothing if it has no value."""
    operands: tuple["Term", ...]
    detail: Any
    span: Span | None
    line: Line | None
    free: frozenset["Term"]
    """The variables that it depends on."""
    serial: int

    @property
    def extent(self) -> int:
        """Of an axis or a counter."""
        assert self.span is not None
        return self.span[1] + 1


_TERMS: weakref.WeakValueDictionary[Hashable, Term] = weakref.WeakValueDictionary()
_SERIALS = itertools.count()
_NONE: frozenset[Term] = frozenset()


def make(
    op: Op,
    kind: str,
    operands: tuple[Term, ...] = (),
    detail: Hashable = None,
    span: Span | None = None,
    line: Line | None = None,
) -> Term:
    key = op, kind, operands, detail, span, line
    if (term := _TERMS.get(key)) is None:
        term = Term()
        term.op, term.kind, term.operands, term.detail, term.span, term.line = key
        term.serial = next(_SERIALS)
        term.free = frozenset([term]) if op is Op.VARIABLE else _NONE.union(*[each.free for each in operands])
        if op is Op.FOLD:
            term.free = term.free.difference(operands[: sum(term.detail)])
        _TERMS[key] = term
    return term


def constant(kind: str, number: int) -> Term:
    return make(Op.CONSTANT, kind, (), number, (number, number) if kind == "s64" else None)


def variable(name: Hashable, extent: int) -> Term:
    """It takes each value below the extent."""
    return make(Op.VARIABLE, "s64", (), name, (0, extent - 1)) if extent > 1 else constant("s64", 0)


FALSE, TRUE = constant("pred", 0), constant("pred", 1)


class Fold(NamedTuple):
    """Nested loops. In each turn of the innermost, the effects happen and the carried values become the next ones."""

    counters: Sequence[Term]
    carried: Sequence[Term]
    initial: Sequence[Term]
    next: Sequence[Term]
    effects: Sequence[Term]

    @classmethod
    def of(cls, operands: Sequence[Term], counts: tuple[int, int]) -> "Fold":
        loops, values = counts
        edges = [0, *range(loops, loops + 3 * values + 1, values), len(operands)]
        return cls(*(operands[start:end] for start, end in itertools.pairwise(edges)))

    def term(self, line: Line | None = None) -> Term:
        return make(Op.FOLD, "", tuple(itertools.chain(*self)), (len(self.counters), len(self.carried)), line=line)


def walk(roots: Iterable[Term], skip: Callable[[Term], bool] | None = None) -> list[Term]:
    """Each term once, after its operands."""
    order: list[Term] = []
    seen: set[Term] = set()
    path: list[Term] = []
    pending = [iter(roots)]
    while pending:
        for term in pending[-1]:
            if term not in seen and not (skip and skip(term)):
                seen.add(term)
                path.append(term)
                pending.append(iter(term.operands))
                break
        else:
            pending.pop()
            if path:
                order.append(path.pop())
    return order


def rewritten(
    roots: Sequence[Term],
    rewrite: Callable[[Term, tuple[Term, ...]], Term],
    skip: Callable[[Term], bool] | None = None,
) -> list[Term]:
    """`rewrite` gets each term that is not skipped, and what its operands have become."""
    new: dict[Term, Term] = {}
    for term in walk(roots, skip):
        new[term] = rewrite(term, tuple([new.get(each, each) for each in term.operands]))
    return [new.get(root, root) for root in roots]


class Loops(NamedTuple):
    term: Term
    fold: Fold
    bodies: list["Schedule"]
    """For each counter, what is computed in its loop before the next loop starts."""


Schedule = list[Term | Loops]


def schedule(roots: Sequence[Term], bound: frozenset[Term], done: set[Term] | None = None) -> Schedule:
    """What can be computed once the `bound` variables have values, in order. It is added to `done`."""
    done = set() if done is None else done
    items: Schedule = []
    for term in walk(roots, done.__contains__):
        if term.free <= bound:
            items.append(_loops(term, bound, set(done)) if term.op is Op.FOLD else term)
            done.add(term)
    return items


def _loops(term: Term, bound: frozenset[Term], done: set[Term]) -> Loops:
    fold, bodies = Fold.of(term.operands, term.detail), []
    for counter in fold.counters:
        bound = bound.union([counter], fold.carried if counter is fold.counters[-1] else ())
        bodies.append(schedule([*fold.next, *fold.effects], bound, done))
    return Loops(term, fold, bodies)
