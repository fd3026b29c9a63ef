"""Finds a simple condition that holds at the points which fail, and at none of those which pass."""

import itertools
import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from .space import Point, Value

_MOST_PAIRED = 400


@dataclass(frozen=True)
class _Test:
    text: str
    opposite: str
    cost: float
    holds: Callable[[Point], bool]


def _without(subject: str, value: Callable[[Point], int], absent: int, cost: float) -> _Test:
    return _Test(f"{subject} != {absent}", f"{subject} == {absent}", cost, lambda point: value(point) != absent)


def _order(subject: str, value: Callable[[Point], int], seen: set[int], cost: float) -> Iterator[_Test]:
    """The tightest tests of order that all the seen values pass."""
    low, high = min(seen), max(seen)
    if low == high:
        yield _Test(
            f"{subject} == {low}",
            f"{subject} != {low}",
            cost + (-0.2 if "%" in subject else 0.1),
            lambda point: value(point) == low,
        )
    if 0 not in seen:
        yield _without(subject, value, 0, cost - 0.5)
    yield _Test(f"{subject} >= {low}", f"{subject} < {low}", cost, lambda point: value(point) >= low)
    yield _Test(f"{subject} <= {high}", f"{subject} > {high}", cost, lambda point: value(point) <= high)


def _necessary(points: Sequence[Point], others: Sequence[Point], sizes: Sequence[int]) -> Iterator[_Test]:
    """Tests that hold at all the points."""
    numeric = [name for name, value in points[0].items() if isinstance(value, int)]
    moduli = {**dict.fromkeys(range(2, 33), 3.0), **{1 << bits: 2.2 for bits in range(1, 17)}}
    moduli |= {size: 2.0 for size in sizes if size > 1}
    for name in points[0]:
        values: set[Value] = {point[name] for point in points}
        if name not in numeric:
            listed = ", ".join(sorted(map(str, values)))
            texts = (
                (f"{name} == {listed}", f"{name} != {listed}")
                if len(values) == 1
                else (f"{name} in ({listed})", f"{name} not in ({listed})")
            )
            yield _Test(*texts, len(values), lambda point, name=name, values=values: point[name] in values)  # type: ignore[misc]
            continue
        numbers = set(map(int, values))
        yield from _order(name, operator.itemgetter(name), numbers, 1)
        for modulus, cost in moduli.items():
            remainders = {number % modulus for number in numbers}
            yield from _order(f"{name} % {modulus}", _remainder(name, modulus), remainders, cost + modulus * 1e-6)
            for absent in {int(point[name]) % modulus for point in others} - remainders if modulus <= 32 else ():
                yield _without(f"{name} % {modulus}", _remainder(name, modulus), absent, cost + 1 + modulus * 1e-6)
    for a, b in itertools.permutations(numeric, 2):
        if all(point[b] for point in itertools.chain(points, others)):
            yield from _order(f"{a} % {b}", _remainder(a, b), set(map(_remainder(a, b), points)), 1.9)
        for text, opposite, relation in ((">", "<=", operator.gt), (">=", "<", operator.ge), ("!=", "==", operator.ne)):
            test = _Test(f"{a} {text} {b}", f"{a} {opposite} {b}", 1.5, lambda p, a=a, b=b, r=relation: r(p[a], p[b]))  # type: ignore[misc]
            if all(map(test.holds, points)):
                yield test


def _remainder(name: str, modulus: int | str) -> Callable[[Point], int]:
    return lambda point: int(point[name]) % (modulus if isinstance(modulus, int) else int(point[modulus]))


def _conjunctions(inside: Sequence[Point], outside: Sequence[Point], sizes: Sequence[int]) -> Iterator[list[_Test]]:
    everything = (1 << len(outside)) - 1
    by_reach: dict[int, _Test] = {}
    for test in sorted(_necessary(inside, outside, sizes), key=lambda test: test.cost):
        excluded = int("".join("0" if test.holds(point) else "1" for point in outside), 2)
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
