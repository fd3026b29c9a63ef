"""Finds a simple condition that holds at the points which fail, and at none of those which pass.

Each test is evaluated from its own text, so a rule means the same when it is given to `--where`.
"""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from .._native import Expression
from .space import Point

_MOST_PAIRED = 400
_OPPOSITES = {"==": "!=", "!=": "==", ">=": "<", "<=": ">", ">": "<=", "in": "not in"}


def _word(_: Point, name: str) -> str:
    return name


@dataclass(frozen=True)
class _Test:
    subject: str
    relation: str
    other: object
    cost: float

    @property
    def text(self) -> str:
        return f"{self.subject} {self.relation} {self.other}"

    @property
    def opposite(self) -> str:
        return f"{self.subject} {_OPPOSITES[self.relation]} {self.other}"

    def outcomes(self, points: Sequence[Point]) -> Iterator[bool]:
        # An axis may have the words True and False.
        return map(Expression(self.text, ["True", "False"]).holds, points, itertools.repeat(_word))


def _values(subject: str, points: Sequence[Point]) -> set[int]:
    return set(map(Expression(subject, []).integer, points, itertools.repeat(_word)))


def _order(subject: str, seen: set[int], cost: float) -> Iterator[_Test]:
    """The tightest tests of order that all the seen values pass."""
    low, high = min(seen), max(seen)
    if low == high:
        yield _Test(subject, "==", low, cost + (-0.2 if "%" in subject else 0.1))
    if 0 not in seen:
        yield _Test(subject, "!=", 0, cost - 0.5)
    yield _Test(subject, ">=", low, cost)
    yield _Test(subject, "<=", high, cost)


def _necessary(points: Sequence[Point], others: Sequence[Point], sizes: Sequence[int]) -> Iterator[_Test]:
    """Tests that hold at all the points."""
    numeric = [name for name, value in points[0].items() if isinstance(value, int)]
    moduli = {**dict.fromkeys(range(2, 33), 3.0), **{1 << bits: 2.2 for bits in range(1, 17)}}
    moduli |= {size: 2.0 for size in sizes if size > 1}
    for name in points[0]:
        if name not in numeric:
            words = sorted({str(point[name]) for point in points})
            relation, other = ("==", words[0]) if len(words) == 1 else ("in", f"({', '.join(words)})")
            yield _Test(name, relation, other, len(words))
            continue
        yield from _order(name, _values(name, points), 1)
        for modulus, cost in moduli.items():
            remainders = _values(subject := f"{name} % {modulus}", points)
            yield from _order(subject, remainders, cost + modulus * 1e-6)
            for absent in _values(subject, others) - remainders if modulus <= 32 else ():
                yield _Test(subject, "!=", absent, cost + 1 + modulus * 1e-6)
    for a, b in itertools.permutations(numeric, 2):
        if all(point[b] for point in itertools.chain(points, others)):
            yield from _order(f"{a} % {b}", _values(f"{a} % {b}", points), 1.9)
        tests = (_Test(a, relation, b, 1.5) for relation in (">", ">=", "!="))
        yield from (test for test in tests if all(test.outcomes(points)))


def _conjunctions(inside: Sequence[Point], outside: Sequence[Point], sizes: Sequence[int]) -> Iterator[list[_Test]]:
    everything = (1 << len(outside)) - 1
    by_reach: dict[int, _Test] = {}
    for test in sorted(_necessary(inside, outside, sizes), key=lambda test: test.cost):
        excluded = int("".join("0" if holds else "1" for holds in test.outcomes(outside)), 2)
        by_reach.setdefault(excluded, test)
    by_reach.pop(0, None)
    if everything in by_reach:
        yield [by_reach.pop(everything)]
    for a, b in itertools.combinations(list(by_reach)[:_MOST_PAIRED], 2):
        if a | b == everything:
            yield [by_reach[a], by_reach[b]]


def rule(failing: Sequence[Point], passing: Sequence[Point], sizes: Sequence[int]) -> str | None:
    """`sizes` are the likeliest moduli. None if there is no rule of one or two tests."""
    if not passing:
        return "always"
    found = [
        (sum(t.cost + 1 for t in tests), " and ".join(t.text for t in tests))
        for tests in _conjunctions(failing, passing, sizes)
    ]
    # Where the passes are the easier to describe, the rule is the opposite of theirs.
    for tests in _conjunctions(passing, failing, sizes):
        found.append((sum(t.cost + 1 for t in tests) + 0.1, " or ".join(t.opposite for t in tests)))
    return f"when {min(found)[1]}" if found else None
