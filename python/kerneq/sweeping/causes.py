"""Groups failures by what goes wrong, and where."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ..findings import places
from ..headlines import FAILURES
from .space import Point

Line = Mapping[str, Any]


def cause_of(result: Line) -> str | None:
    """None for what is no failure."""
    if result["verdict"] not in FAILURES:
        return None
    if result["verdict"] == "unsafe":
        what, found = f"{result['kind']} in the {result['program']}", places(result)
    elif result["verdict"] == "unstable":
        what, found = f"{result['witness']['tensor']} is unstable ({result['kind']})", places(result)
    else:
        what, found = f"{result.get('witness', {}).get('tensor', 'a result')} differs", places(result)[:1]
    lines = sorted({f"{place['file'].rpartition('/')[2]}:{place['line']}" for place in found})
    return what + (f", at {' and '.join(lines)}" if lines else "")


def size_of(point: Point) -> tuple[int, list[int], list[str]]:
    """For finding the smallest point."""
    numbers = [value for value in point.values() if isinstance(value, int)]
    return math.prod(abs(number) + 1 for number in numbers), numbers, list(map(str, point.values()))


@dataclass
class Group:
    """The failures that have one cause."""

    cause: str
    results: list[Line] = field(default_factory=list)
    smallest: Line = field(default_factory=dict)
    is_least: bool = False
    """Whether every smaller value of each axis was decided, with the others as they are."""
    rule: str | None = None
    """What separates these points from those that passed, among all that were tried."""


def grouped(results: Iterable[Line]) -> list[Group]:
    groups: dict[str, Group] = {}
    for result in results:
        if (cause := cause_of(result)) is not None:
            groups.setdefault(cause, Group(cause)).results.append(result)
    for group in groups.values():
        group.smallest = min(group.results, key=lambda result: size_of(result["point"]))
    return sorted(groups.values(), key=lambda group: (-len(group.results), group.cause))
