"""The points of a sweep: the values of each axis, and the conditions on them."""

import heapq
import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NoReturn

from .._native import BadExpression, Expression
from ..errors import InputError
from ..headlines import key_of as key_of

Value = int | str
Point = dict[str, Value]

_LARGEST = 1 << 38
_LARGEST_BOUND = 10**18
_MOST_POINTS = 5_000_000
_MOST_SCANNED = 500_000
_TYPE_OR_ARCH = re.compile(r"(?:b?f|[iu])(?:8|16|32|64)|e4m3|e5m2|bool|sm_\w+", re.IGNORECASE)


@dataclass(frozen=True)
class Axis:
    name: str
    ranges: tuple[range, ...] = ()
    words: tuple[str, ...] = ()
    """An axis has ranges of integers, or else words such as types."""

    def __iter__(self) -> Iterator[Value]:
        """Integers come in rising order."""
        if self.words:
            return iter(self.words)
        return (value for value, _ in itertools.groupby(heapq.merge(*self.ranges)))

    def __contains__(self, value: object) -> bool:
        return value in self.words or (isinstance(value, int) and any(value in each for each in self.ranges))

    @property
    def count(self) -> int:
        """At least the number of its values."""
        return len(self.words) + sum(map(len, self.ranges))

    def nearest(self, wish: int) -> int:
        steps = ((each, (wish - each.start) // each.step) for each in self.ranges)
        near = [each[min(max(index + more, 0), len(each) - 1)] for each, index in steps for more in (0, 1)]
        return min(near, key=lambda value: (abs(value - wish), value))

    def __str__(self) -> str:
        def part(each: range) -> str:
            step = f":{each.step}" * (each.step > 1)
            return str(each.start) if len(each) == 1 else f"{each.start}..{each[-1]}{step}"

        return f"{self.name}={','.join(self.words or map(part, self.ranges))}"


def _listed(text: str) -> list[str]:
    """Split at the commas that are outside parentheses."""
    parts: list[str] = []
    for piece in text.split(","):
        is_inside = parts and parts[-1].count("(") > parts[-1].count(")")
        parts.append(f"{parts.pop()},{piece}" if is_inside else piece)
    return [part.strip() for part in parts]


def _printable(text: str) -> str:
    """A command line need not be UTF-8."""
    return text.encode(errors="replace").decode()


def _no_name(_: Point, name: str) -> NoReturn:
    raise BadExpression(f"{name} has no value here")


def _bound(text: str) -> int:
    if abs(number := Expression(text, []).integer({}, _no_name)) >= _LARGEST_BOUND:
        raise BadExpression("it has more than 18 digits")
    return number


def _range(text: str) -> range:
    if dashed := re.fullmatch(r"(\d+)\s*-\s*(\d+)", text):
        raise BadExpression(f"write {dashed[1]}..{dashed[2]} for a range, or ({text}) for a difference")
    first, dots, rest = text.partition("..")
    last, colon, step = rest.partition(":")
    if (stride := _bound(step) if colon else 1) < 1:
        raise BadExpression("the step must be positive")
    end = _bound(last) if last.strip() else _LARGEST if dots else _bound(first)
    return range(_bound(first), end + 1, stride)


def parse_axis(text: str) -> Axis:
    """Such as "N=1..4*1024", "N=32..512:32,1000", "N=1.." or "arch=sm_80,sm_90"."""
    name, _, values = (part.strip() for part in text.partition("="))
    parts = _listed(_printable(values))
    if not re.fullmatch(r"[A-Za-z_]\w*(\.\w+)?", name, re.ASCII) or not all(parts):
        raise InputError(f'--over "{text}" is not NAME=VALUES, such as N=1..4096 or BLOCK=64,128')
    if all(re.fullmatch(r"[A-Za-z]\w*", part, re.ASCII) for part in parts):
        # As in a check file, the case of a type makes no difference. That of a macro's value does.
        words = (part.lower() if _TYPE_OR_ARCH.fullmatch(part) else part for part in parts)
        return Axis(name, words=tuple(dict.fromkeys(words)))
    ranges = []
    for part in parts:
        try:
            ranges.append(_range(part))
        except BadExpression as error:
            cause = f'"{part}" is not an integer, FIRST..LAST or FIRST..LAST:STEP: {error}'
            raise InputError(f'--over "{text}": {cause}') from None
        if not ranges[-1]:
            raise InputError(f'--over "{text}": the range {part} is empty')
    return Axis(name, tuple(ranges))


def axis_text(name: str, values: Iterable[Value] | Value) -> str:
    if isinstance(values, range) and values and values.step > 0:
        return f"{name}={values.start}..{values[-1]}:{values.step}"
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    # As a word, False would be true.
    return f"{name}={','.join(str(int(each) if isinstance(each, bool) else each) for each in listed)}"


class _Condition:
    def __init__(self, text: str, names: list[str], other: Callable[[Point, str], Value]) -> None:
        self._text, self._other = _printable(text), other
        try:
            self._expression = Expression(self._text, names)
        except BadExpression as error:
            raise InputError(f'--where "{self._text}" is no condition, such as "N % 4 == 0": {error}') from None

    def holds(self, point: Point) -> bool:
        try:
            return self._expression.holds(point, self._other)
        except BadExpression as error:
            raise InputError(f'--where "{self._text}": {error}') from None


class Space:
    def __init__(self, over: Sequence[str], where: Sequence[str], shape_at: Callable[[Point], Mapping[str, int]]):
        """`shape_at` gives the other names that a condition may use."""
        self.axes = [parse_axis(text) for text in over]
        self._shape_at = shape_at
        self._words = {word for axis in self.axes for word in axis.words}
        names = [axis.name for axis in self.axes]
        self._conditions = [_Condition(text, [*names, *self._words], self._unswept) for text in where]
        if not names:
            raise InputError("a sweep needs something to go over, such as --over N=1..4096")
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"--over names {name} twice; list all its values in one")

    def _unswept(self, point: Point, name: str) -> Value:
        if name in self._words:
            return name
        if (value := self._shape_at(point).get(name)) is None:
            raise BadExpression(f"{name} is not swept, and not in [shape]")
        return value

    def admits(self, point: Point) -> bool:
        is_inside = all(point[axis.name] in axis for axis in self.axes)
        return is_inside and all(condition.holds(point) for condition in self._conditions)

    @property
    def count(self) -> int:
        """At least the number of its points."""
        return math.prod(axis.count for axis in self.axes)

    def points(self) -> list[Point]:
        if self.count > _MOST_POINTS:
            raise InputError(f"that is {self.count:,} points; narrow the ranges, or let --budget N choose among them")
        return list(self._admitted(self.axes))

    def first_points(self) -> Iterator[Point]:
        """Those among the lowest values of each axis, however large the space is."""
        most = max(axis.count for axis in self.axes)
        while math.prod(min(axis.count, most) for axis in self.axes) > _MOST_SCANNED and most > 1:
            most //= 2
        yield from self._admitted([itertools.islice(axis, most) for axis in self.axes])

    def _admitted(self, values: Sequence[Iterable[Value]]) -> Iterator[Point]:
        names = [axis.name for axis in self.axes]
        points: Iterator[Point] = (dict(zip(names, each, strict=True)) for each in itertools.product(*values))
        for condition in self._conditions:
            points = filter(condition.holds, points)
        return points

    def near(self, point: Point, axis: Axis, wish: int) -> Point | None:
        """The point with the admitted value of that axis which is nearest to the wish, or else a rounder one."""
        start = axis.nearest(wish)
        close = (start + sign * distance for distance in range(1025) for sign in (1, -1))
        # A condition may ask for a large size, or for a multiple of one.
        rounded = (axis.nearest(((start >> bits) + 1) << bits) for bits in range(10, _LARGEST.bit_length()))
        moved = (point | {axis.name: value} for value in itertools.chain(close, rounded))
        return next(filter(self.admits, moved), None)
