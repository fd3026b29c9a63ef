"""Chooses the shapes that are likeliest to show a fault, from the sizes that the kernels are built around."""

import bisect
import itertools
import math
import random
import re
from collections.abc import Iterable, Iterator, Sequence

from .plan import Subject
from .pool import Pool
from .space import Axis, Point, key_of

_PROBES = (1009, 67, 5003)
"""Primes, so that no constant of a kernel is taken for one of them."""
_WRAPS = (1 << 31, 1 << 32)


def _prime_from(number: int) -> int:
    return next(n for n in itertools.count(max(number, 2)) if all(n % d for d in range(2, math.isqrt(n) + 1)))


def _interleaved(*streams: Iterable[int]) -> Iterator[int]:
    return (value for values in itertools.zip_longest(*streams) for value in values if value is not None)


def _around(sizes: Iterable[int]) -> Iterator[int]:
    return (size + step for size in sizes for step in (1, -1, 0))


class Chooser:
    def __init__(self, subject: Subject, pool: Pool) -> None:
        self._subject, self._space, self._pool = subject, subject.space, pool
        self._sized = [axis for axis in self._space.axes if axis.ranges]
        self._random = random.Random(0)
        self.sizes: list[int] = []
        """The most telling first."""

    def _all_near(self, wish: int, start: Point | None = None) -> Point | None:
        point = start or {axis.name: axis.words[0] if axis.words else axis.nearest(wish) for axis in self._space.axes}
        moved = (self._space.near(point, axis, int(point[axis.name])) for axis in self._sized)
        return point if self._space.admits(point) else next(filter(None, moved), None)

    def _probes(self) -> list[Point]:
        """Small enough to be cheap, and one for each value of an axis that has few, since that may be a tile's size."""
        wishes = _PROBES if sum(axis.count > 64 for axis in self._sized) <= 1 else _PROBES[1:2]
        points = [point for wish in wishes if (point := self._all_near(wish))]
        few = [axis for axis in self._space.axes if axis.count <= 8]
        points += [
            moved
            for axis in few
            for value in axis
            for point in points[:1]
            if self._space.admits(moved := point | {axis.name: value})
        ]
        return list({key_of(point): point for point in points}.values())

    def _survey(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = {kind: set() for kind in ("blocks", "vectors", "tiles", "limits", "guards")}
        for _, result in self._pool.run(self._probes(), survey=True):
            for kind, sizes in result.get("sizes", {}).items():
                found[kind].update(sizes)
        return found

    def _grid_steps(self, base: Point, axis: Axis) -> list[int]:
        """The values after which a launch first gets more CTAs, or is built otherwise."""

        def launches(value: int) -> object:
            spec = self._subject.spec_at(base | {axis.name: value})
            return spec and [(each.grid, each.block, each.defines) for each in (*spec.reference, *spec.candidate)]

        first = axis.nearest(1)
        values = range(first, min(axis.nearest(1 << 20), 1 << 20) + 1)
        usual = launches(first)
        steps = []
        for which in range(len(usual) if isinstance(usual, list) else 0):

            def differs(value: int, which: int = which) -> bool:
                now = launches(value)
                return not isinstance(now, list) or not isinstance(usual, list) or now[which] != usual[which]

            if (position := bisect.bisect_left(values, True, key=differs)) < len(values):
                steps.append(values[position] - 1)
        return steps

    def _wraps(self, base: Point, axis: Axis) -> list[int]:
        """The values at which an index of elements, or of bytes, first needs more than 31 or 32 bits."""

        def largest(value: int, in_bytes: bool) -> float:
            spec = self._subject.spec_at(base | {axis.name: value})
            if spec is None:
                return value * (4 if in_bytes else 1)
            widths = [int(re.sub(r"\D", "", t.type) or 8) // 8 if t.type[0] != "e" else 1 for t in spec.tensors]
            sizes = (
                math.prod(t.shape) * (width if in_bytes else 1) for t, width in zip(spec.tensors, widths, strict=True)
            )
            return max(sizes, default=0)

        values = range(axis.nearest(1), axis.nearest(1 << 40) + 1)
        firsts = (
            bisect.bisect_left(values, True, key=lambda value: largest(value, in_bytes) > wrap)
            for in_bytes in (False, True)
            for wrap in _WRAPS
        )
        return [values[position] for position in firsts if 0 < position < len(values)]

    def _wishes(self, base: Point, axis: Axis, found: dict[str, set[int]]) -> Iterator[int]:
        """Without end, the most telling first."""
        low, high = axis.nearest(1), axis.nearest(1 << 40)
        blocks, vectors = sorted(found["blocks"]), sorted(found["vectors"])
        spans = [block * vector for block in blocks for vector in vectors]
        main = [*self._grid_steps(base, axis), *blocks, *spans]
        edges = sorted(found["guards"] | found["limits"], reverse=True)
        tiles = sorted(found["tiles"], reverse=True)
        main, edges, tiles = ([s for s in dict.fromkeys(each) if 1 < s <= high] for each in (main, edges, tiles))
        self.sizes = list(dict.fromkeys([*self.sizes, *main, *vectors, *tiles, *edges]))
        reach = min(high, max(1024, 16 * max([*main, *tiles, *edges, low, int(base[axis.name]) // 4])))
        # A fault that needs two things at once, such as a ragged tail in a late tile, shows at a large odd size.
        ragged = [reach - 1, _prime_from(reach // 2), reach // 2 // 4 * 4 + 2, _prime_from(reach // 5)]
        multiples = (size * times for times in (2, 3, 4, 8) for size in main or tiles[:2])
        wraps = self._wraps(base, axis)
        yield low
        yield from _interleaved(
            _around(main),
            _around(edges),
            _around(tiles),
            [*ragged, *wraps, *range(low + 1, low + 4), *(wrap - 1 for wrap in wraps)],
            _around(multiples),
        )
        for turn in itertools.count():
            size = self._random.choice(self.sizes or [32])
            yield size * self._random.randint(1, max(reach // size, 1)) + turn % 3 - 1
            yield _prime_from(int(low + (reach - low) * self._random.random() ** 2))

    def choose(self, budget: int) -> list[Point]:
        if self._space.count <= max(budget, 4096) and len(everything := self._space.points()) <= budget:
            return everything
        found = self._survey()
        base = self._all_near(_PROBES[1]) or self._all_near(_PROBES[0]) or self._all_near(1)
        telling = self._telling(base, found, budget) if base else ()
        chosen: dict[str, Point] = {}
        # A condition may leave too few of the telling points.
        for point in itertools.chain(telling, self._space.first_points()):
            chosen[key_of(point)] = point
            if len(chosen) == budget:
                break
        return list(chosen.values())

    def _telling(self, base: Point, found: dict[str, set[int]], budget: int) -> Iterator[Point]:
        """With repeats."""
        wide = [axis for axis in self._sized if axis.count > 8]
        narrow = [axis for axis in self._space.axes if axis not in wide]
        streams = [self._wishes(base, axis, found) for axis in wide]
        recent: list[list[int]] = [[] for _ in wide]
        settings = itertools.cycle(self._settings(narrow))
        for turn in range(50 * budget):
            point = base | next(settings)
            if wide:
                which = turn % len(wide)
                recent[which].append(wish := next(streams[which]))
                # The other axes take values that were telling for them, and that keep the launch small.
                for axis, earlier in zip(wide, recent, strict=True):
                    cheap = [value for value in earlier if value <= 300 and axis is not wide[which]]
                    if cheap and wish < 1 << 16 and turn // len(wide) % 2:
                        point[axis.name] = axis.nearest(self._random.choice(cheap))
                point = self._space.near(point, wide[which], wish) or self._all_near(0, point) or base
            if self._space.admits(point):
                yield point

    def _settings(self, axes: Sequence[Axis]) -> list[Point]:
        every = list(itertools.islice(itertools.product(*axes), 4096))
        self._random.shuffle(every)
        return [dict(zip((axis.name for axis in axes), values, strict=True)) for values in every]
