"""Shrinks a failure to the smallest point that fails in the same way.

Failures come and go as a size grows, so halving only finds some small one. Every value below that is then tried in
order, up to a limit that is a count and not a time, so that the outcome is the same on every run.
"""

import itertools
from collections.abc import Callable, Sequence

from .causes import Group, Line, cause_of
from .plan import Subject
from .space import Axis, Point, key_of

Results = Callable[[Sequence[Point]], list[Line]]
"""Runs those of the points that have no result yet, or leaves them out."""

_MOST_TRIED = 2048
_MOST_COMPILED = 16
_AT_ONCE = 8


class Shrinker:
    def __init__(self, subject: Subject, results: Results, is_known: Callable[[Point], bool]) -> None:
        self._subject, self._results, self._is_known = subject, results, is_known
        self._is_in_doubt = False

    def shrink(self, group: Group) -> None:
        axes = [axis for axis in self._subject.space.axes if axis.ranges]
        while True:
            before, self._is_in_doubt = group.smallest, False
            # Each axis must be gone through, whatever the others gave.
            complete = [self._along(group, axis) for axis in axes]
            group.is_least = all(complete) and not self._is_in_doubt
            if group.smallest is before or len(axes) == 1:
                return

    def _try(self, group: Group, points: Sequence[Point]) -> bool:
        results = {key_of(result["point"]): result for result in self._results(points)}
        for result in map(results.get, map(key_of, points)):
            # A point that was not decided may fail too, which an impossible one cannot.
            if result is None or (result["verdict"] == "unknown" and not result.get("error")):
                self._is_in_doubt = True
            elif cause_of(result) == group.cause:
                group.smallest = result
                return True
        return False

    def _recompiles(self, point: Point, axis: Axis) -> bool:
        specs = [self._subject.spec_at(point | {axis.name: value}) for value in (point[axis.name], axis.nearest(1))]
        builds = [
            spec and [(each.defines, each.flags) for each in (*spec.reference, *spec.candidate)] for spec in specs
        ]
        has_python = any(spec is None or spec.candidate[0].source.suffix == ".py" for spec in specs[:1])
        return has_python or (None not in builds and builds[0] != builds[1])

    def _scan(self, group: Group, axis: Axis, most: int) -> bool:
        """Returns whether nothing is left between the least value and the failure."""
        start = group.smallest["point"]
        smaller = (start | {axis.name: v} for v in itertools.takewhile(lambda v: int(v) < start[axis.name], axis))
        admitted = filter(self._subject.space.admits, itertools.islice(smaller, 1 << 20))
        tried = 0
        while points := list(itertools.islice(admitted, _AT_ONCE)):
            tried += sum(not self._is_known(point) for point in points)
            if tried > most:
                return False
            if self._try(group, points):
                return True
        return next(smaller, None) is None

    def _halve(self, group: Group, axis: Axis) -> None:
        """Neighbours are tried too, and a value with the same low bits, since a fault often needs one remainder."""
        low = axis.nearest(1)
        while (high := group.smallest["point"][axis.name]) - low > 1:
            middle = (low + high) // 2
            alike = high - (1 << ((high - middle).bit_length() - 1))
            near = (
                self._subject.space.near(group.smallest["point"], axis, wish) for wish in (middle, middle + 1, alike)
            )
            if not self._try(group, [point for point in near if point and low < int(point[axis.name]) < high]):
                low = middle

    def _along(self, group: Group, axis: Axis) -> bool:
        most = _MOST_COMPILED if self._recompiles(group.smallest["point"], axis) else _MOST_TRIED
        if self._scan(group, axis, most):
            return True
        self._halve(group, axis)
        return self._scan(group, axis, most)
