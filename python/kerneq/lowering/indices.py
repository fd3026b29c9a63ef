"""Makes the terms of indices and conditions, in their simplest form.

An index is a linear form in 64 bits, with a span. That is what undoes a view: with j < 16, element 16 i + j of a tensor
with 16 columns is in row i and column j, and no division is left.
"""

import math
from collections.abc import Iterable

from ..errors import Line
from .terms import FALSE, TRUE, Fold, Op, Term, constant, make

_HALF = 1 << 63


def _wrapped(number: int) -> int:
    return (number + _HALF) % (2 * _HALF) - _HALF


def parts(index: Term) -> tuple[dict[Term, int], int]:
    """The coefficient of each atom, from the largest down, and the constant."""
    if index.op is Op.LINEAR:
        return dict(zip(index.operands, index.detail[0], strict=True)), index.detail[1]
    return ({}, index.detail) if index.op is Op.CONSTANT else ({index: 1}, 0)


def linear(addends: Iterable[tuple[Term, int]], offset: int = 0) -> Term:
    """The sum of the offset and of each term times its factor."""
    factors: dict[Term, int] = {}
    for term, factor in addends:
        atoms, own = parts(term)
        offset += own * factor
        for atom, coefficient in atoms.items():
            factors[atom] = factors.get(atom, 0) + coefficient * factor
    for atom, factor in factors.items():
        if atom.op is Op.REMAINDER and factor:
            whole = _divided(Op.QUOTIENT, atom.operands[0], atom.detail)
            if factors.get(whole) == factor * atom.detail:
                return linear([*(factors | {atom: 0, whole: 0}).items(), (atom.operands[0], factor)], offset)
    kept = [(atom, wrapped) for atom, factor in factors.items() if (wrapped := _wrapped(factor))]
    kept.sort(key=lambda pair: (-abs(pair[1]), pair[0].serial))
    offset = _wrapped(offset)
    if not kept:
        return constant("s64", offset)
    if len(kept) == 1 and kept[0][1] == 1 and offset == 0:
        return kept[0][0]
    low = high = offset
    for atom, factor in kept:
        ends = [end * factor for end in atom.span or (-_HALF, _HALF)]
        low, high = low + min(ends), high + max(ends)
    span = (low, high) if low > -_HALF and high < _HALF else None
    operands, coefficients = zip(*kept, strict=True)
    return make(Op.LINEAR, "s64", operands, (coefficients, offset), span)


def is_within(index: Term, extent: int) -> bool:
    return index.span is not None and index.span[0] >= 0 and index.span[1] < extent


def bounded(index: Term, extent: int) -> Term:
    """For an index that a condition or an assertion keeps below the extent, and not negative."""
    return index if is_within(index, extent) else make(Op.BOUNDED, "s64", (index,), None, (0, max(extent - 1, 0)))


def _divided(op: Op, index: Term, divisor: int) -> Term:
    assert index.span is not None
    span = (index.span[0] // divisor, index.span[1] // divisor) if op is Op.QUOTIENT else (0, divisor - 1)
    return make(op, "s64", (index,), divisor, span)


def _separated(index: Term, divisor: int) -> tuple[Term, Term]:
    """As divisor * whole + rest, where the least value of the rest is a remainder."""
    atoms, offset = parts(index)
    others = [(atom, factor) for atom, factor in atoms.items() if factor % divisor]
    span = linear(others, offset).span
    assert span is not None
    carry = span[0] // divisor
    whole = linear([(atom, factor // divisor) for atom, factor in atoms.items() if factor % divisor == 0], carry)
    return whole, linear(others, offset - carry * divisor)


def can_divide(index: Term) -> bool:
    """Whether it is not negative, and no part of it is near overflowing."""
    atoms, offset = parts(index)
    spans = [(atom.span or (0, _HALF), factor) for atom, factor in atoms.items()]
    size = abs(offset) + sum(max(-low, high) * abs(factor) for (low, high), factor in spans)
    return size < _HALF // 4 and is_within(index, _HALF)


def divide(index: Term, divisor: int) -> tuple[Term, Term]:
    """The quotient, rounded down, and the remainder."""
    whole, rest = _separated(index, divisor)
    if is_within(rest, divisor):
        return whole, rest
    # With j < 16, (16 i + j) / 64 is i / 4.
    for unit in sorted({math.gcd(divisor, factor) for factor in parts(rest)[0].values()} - {1}, reverse=True):
        units, below = _separated(rest, unit)
        if is_within(below, unit):
            quotient, remainder = divide(units, divisor // unit)
            return linear([(whole, 1), (quotient, 1)]), linear([(remainder, unit), (below, 1)])
    return linear([(whole, 1), (_divided(Op.QUOTIENT, rest, divisor), 1)]), _divided(Op.REMAINDER, rest, divisor)


_SIGNS = {"lt": {-1}, "le": {-1, 0}, "eq": {0}, "ne": {-1, 1}, "ge": {0, 1}, "gt": {1}}
"""Those of a - b for which a relation holds."""


def compare(relation: str, a: Term, b: Term, line: Line | None = None) -> Term:
    if a.span and b.span and (gap := linear([(a, 1), (b, -1)]).span):
        least, most = ((end > 0) - (end < 0) for end in gap)
        outcomes = {sign in _SIGNS[relation] for sign in range(least, most + 1)}
        if len(outcomes) == 1:
            return TRUE if outcomes.pop() else FALSE
    if relation == "ne" and a.kind == "s32" and b is constant("s32", 0):
        if a.op is Op.CONSTANT:
            return TRUE if a.detail else FALSE
        if a.op is Op.SELECT and a.operands[1:] == (constant("s32", 1), b):
            return a.operands[0]
    return make(Op.COMPARE, "pred", (a, b), relation, line=line)


def within(index: Term, extent: int) -> Term:
    return both(compare("ge", index, constant("s64", 0)), compare("lt", index, constant("s64", extent)))


def both(a: Term, b: Term) -> Term:
    if a is FALSE or b is TRUE or a is b:
        return a
    return b if b is FALSE or a is TRUE else make(Op.AND, "pred", (a, b))


def negated(condition: Term) -> Term:
    if condition.op is Op.CONSTANT:
        return constant("pred", 1 - condition.detail)
    return condition.operands[0] if condition.op is Op.NOT else make(Op.NOT, "pred", (condition,))


def select(condition: Term, a: Term, b: Term, line: Line | None = None) -> Term:
    if condition.op is Op.CONSTANT:
        return a if condition is TRUE else b
    return make(Op.SELECT, a.kind, (condition, a, b), line=line)


def variables_in(indices: Iterable[Term]) -> tuple[Term, ...]:
    """Of axes or counters, some of which have been replaced by linear forms of others. The slowest comes first."""
    return tuple(atom for index in indices for atom in parts(index)[0])


def remade(term: Term, operands: tuple[Term, ...], line: Line | None = None) -> Term:
    """With other operands, and with this line if it has none yet. An index has none, so operations share it."""
    line = term.line or line
    match term.op:
        case Op.CONSTANT | Op.VARIABLE:
            return term
        case Op.LINEAR:
            return linear(zip(operands, term.detail[0], strict=True), term.detail[1])
        case Op.BOUNDED:
            return bounded(operands[0], term.extent)
        case Op.QUOTIENT | Op.REMAINDER:
            return divide(operands[0], term.detail)[term.op is Op.REMAINDER]
        case Op.COMPARE:
            return compare(term.detail, operands[0], operands[1], None if operands[0].span else line)
        case Op.AND:
            return both(*operands)
        case Op.NOT:
            return negated(*operands)
        case Op.SELECT:
            return select(operands[0], operands[1], operands[2], line)
        case Op.FOLD:
            fold = Fold.of(operands, term.detail)
            return fold._replace(counters=variables_in(fold.counters)).term(line)
        case _:
            return make(term.op, term.kind, operands, term.detail, line=line)
