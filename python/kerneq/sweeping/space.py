"""The points of a sweep: the values of each axis, and the conditions on them."""

import ast
import heapq
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError

Value = int | str
Point = dict[str, Value]

_LARGEST = 1 << 38
_MOST_POINTS = 5_000_000
_MOST_SCANNED = 500_000
_TYPE_OR_ARCH = re.compile(r"(?:b?f|[iu])(?:8|16|32|64)|e4m3|e5m2|bool|sm_\w+", re.IGNORECASE)


def key_of(point: Mapping[str, Value]) -> str:
    return ", ".join(f"{name}={value}" for name, value in sorted(point.items()))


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


def parse_axis(text: str) -> Axis:
    """Such as "N=1..4096", "N=32..512:32,1000", "N=1.." or "arch=sm_80,sm_90"."""
    name, _, values = (part.strip() for part in text.partition("="))
    parts = [part.strip() for part in values.split(",")]
    if not re.fullmatch(r"[A-Za-z_]\w*(\.\w+)?", name, re.ASCII) or not all(parts):
        raise InputError(f'--over "{text}" is not NAME=VALUES, such as N=1..4096 or BLOCK=64,128')
    if all(re.fullmatch(r"[A-Za-z]\w*", part, re.ASCII) for part in parts):
        # As in a check file, the case of a type makes no difference. That of a macro's value does.
        words = (part.lower() if _TYPE_OR_ARCH.fullmatch(part) else part for part in parts)
        return Axis(name, words=tuple(dict.fromkeys(words)))
    ranges = []
    for part in parts:
        found = re.fullmatch(r"(-?\d{1,18})(\.\.(-?\d{1,18})?(?::([1-9]\d{0,17}))?)?", part, re.ASCII)
        if found is None:
            raise InputError(f'--over "{text}": "{part}" is not an integer, FIRST..LAST or FIRST..LAST:STEP')
        last = int(found[3] or (_LARGEST if found[2] else found[1]))
        ranges.append(range(int(found[1]), last + 1, int(found[4] or 1)))
        if not ranges[-1]:
            raise InputError(f'--over "{text}": the range {part} is empty')
    return Axis(name, tuple(ranges))


def axis_text(name: str, values: Iterable[Value] | Value) -> str:
    if isinstance(values, range) and values and values.step > 0:
        return f"{name}={values.start}..{values[-1]}:{values.step}"
    listed = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    # As a word, False would be true.
    return f"{name}={','.join(str(int(each) if isinstance(each, bool) else each) for each in listed)}"


_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.floordiv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.BitAnd: operator.and_,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "cdiv": lambda a, b: -(-a // b)}


class Condition:
    """An integer expression as in a check file, with comparisons and logic. It is interpreted, and never run."""

    def __init__(self, text: str) -> None:
        self._text = text
        python = re.sub(r"!(?!=)", " not ", text.replace("&&", " and ").replace("||", " or "))
        try:
            self._tree = ast.parse(python.strip(), mode="eval").body
        except (SyntaxError, ValueError, RecursionError):
            raise InputError(f'--where "{text}" is no condition, such as "N % 4 == 0"') from None

    def holds(self, look_up: Callable[[str], Value]) -> bool:
        """One that divides by zero does not."""
        try:
            return bool(self._value(self._tree, look_up))
        except ZeroDivisionError:
            return False
        except KeyError as error:
            raise InputError(f'--where "{self._text}": {error.args[0]} is not swept, and not in [shape]') from None
        except (TypeError, RecursionError) as error:
            raise InputError(f'--where "{self._text}": {error}') from None

    def _value(self, node: ast.expr, look_up: Callable[[str], Value]) -> Any:
        def of(inner: ast.expr) -> Any:
            return self._value(inner, look_up)

        match node:
            case ast.Constant(value=int() | str()):
                return node.value
            case ast.Name() | ast.Attribute():
                return look_up(ast.unparse(node))
            case ast.BoolOp():
                return (all if isinstance(node.op, ast.And) else any)(map(of, node.values))
            case ast.BinOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](operator.index(of(node.left)), operator.index(of(node.right)))
            case ast.UnaryOp() if type(node.op) in _OPERATORS:
                return _OPERATORS[type(node.op)](of(node.operand))
            case ast.Compare() if all(type(each) in _OPERATORS for each in node.ops):
                pairs = itertools.pairwise(map(of, [node.left, *node.comparators]))
                return all(_OPERATORS[type(each)](*pair) for each, pair in zip(node.ops, pairs, strict=True))
            case ast.Call(func=ast.Name(id=name), keywords=[]) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(of, node.args))
        raise TypeError(f"{ast.unparse(node)} is not allowed in a condition")


class Space:
    def __init__(self, over: Sequence[str], where: Sequence[str], shape_at: Callable[[Point], Mapping[str, int]]):
        """`shape_at` gives the other names that a condition may use."""
        self.axes = [parse_axis(text) for text in over]
        self._conditions = [Condition(text) for text in where]
        self._shape_at = shape_at
        names = [axis.name for axis in self.axes]
        if not names:
            raise InputError("a sweep needs something to go over, such as --over N=1..4096")
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"--over names {name} twice; list all its values in one")

    def admits(self, point: Point) -> bool:
        def look_up(name: str) -> Value:
            if name in point:
                return point[name]
            return name if any(name in axis.words for axis in self.axes) else self._shape_at(point)[name]

        is_inside = all(point[axis.name] in axis for axis in self.axes)
        return is_inside and all(condition.holds(look_up) for condition in self._conditions)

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
        return filter(self.admits, (dict(zip(names, each, strict=True)) for each in itertools.product(*values)))

    def near(self, point: Point, axis: Axis, wish: int) -> Point | None:
        """The point with the admitted value of that axis which is nearest to the wish, or else a rounder one."""
        start = axis.nearest(wish)
        close = (start + sign * distance for distance in range(1025) for sign in (1, -1))
        # A condition may ask for a large size, or for a multiple of one.
        rounded = (axis.nearest(((start >> bits) + 1) << bits) for bits in range(10, _LARGEST.bit_length()))
        moved = (point | {axis.name: value} for value in itertools.chain(close, rounded))
        return next(filter(self.admits, moved), None)
