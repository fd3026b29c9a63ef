"""Questions about what a program gives on one input, each of which is put as a small check.

The input is *pinned*: its tensors become scratch, and the program starts by storing their values. Other tensors may be
left free, and a question is then about all their values.
"""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Any

import torch

from .errors import Undecided
from .interface import Interface
from .lowering.choices import Choices
from .lowering.kernel import Index, Kernel
from .lowering.registry import cells
from .lowering.values import Value, convert
from .program import Buffer, Programs, Step, steps_for
from .report import Report
from .witness import Sparse

Free = Mapping[Buffer, Mapping[str, Any]]
"""With their bounds."""

_PART_OF_GAP = 1 / 256
_LEAST_TOLERANCE = 2**-16


@dataclass(frozen=True)
class Trials:
    """What can be tried, once two sides are known to differ."""

    interface: Interface
    sides: Programs
    vary: Callable[[Choices], Programs] | None
    """Captures them with other shares. None if the reference has no site."""
    compare: Callable[[Programs], Report]
    ask: Callable[[Interface, Programs, bool], Report]
    """Compares only the interface's results. With the flag, no rounding counts."""


def flat(buffer: Buffer) -> torch.Tensor:
    return buffer.view(buffer.dtype, [buffer.elements], [1], 0)


def scratch_like(buffer: Buffer, dtype: torch.dtype | None = None) -> Buffer:
    return Buffer(dtype or buffer.dtype, buffer.shape, buffer.strides, buffer.line)


def filled(buffer: Buffer, value: float) -> list[Step]:
    return list(cells(flat(buffer), lambda _: value))


def copied(source: Buffer, target: Buffer) -> list[Step]:
    return list(cells(flat(target), lambda k: k.element(flat(source))))


def undone(steps: Sequence[Step], but: Iterable[Buffer] = ()) -> list[Step]:
    """The steps, after which each buffer that starts with values has them again."""
    changed = dict.fromkeys(buffer for step in steps for buffer in step.changes())
    kept = {each: scratch_like(each) for each in changed if each not in but and _starts_with_values(each)}
    saves = [step for buffer, spare in kept.items() for step in copied(buffer, spare)]
    return [*saves, *steps, *(step for buffer, spare in kept.items() for step in copied(spare, buffer))]


def _starts_with_values(buffer: Buffer) -> bool:
    declared = buffer.declaration or {"role": "scratch"}
    is_given = buffer.contents is not None or bool(declared.keys() & {"fill", "values"})
    return is_given or declared["role"] not in ("out", "scratch")


@contextmanager
def as_scratch(buffers: Iterable[Buffer]) -> Iterator[None]:
    """For a while, they are neither inputs nor compared."""
    before = {buffer: buffer.declaration for buffer in buffers if buffer.declaration is not None}
    for buffer, declared in before.items():
        buffer.declaration = {
            key: declared[key] for key in ("type", "shape", "strides", "fill", "values") if key in declared
        }
        buffer.declaration["role"] = "scratch"
    try:
        yield
    finally:
        for buffer, declared in before.items():
            buffer.declaration = declared


def _constant(values: torch.Tensor, like: Buffer) -> torch.Tensor:
    return Buffer(values.dtype, (len(values),), (1,), like.line, contents=values).stand_in()


def _stored(buffer: Buffer, rest: float, elements: Mapping[int, float]) -> list[Step]:
    exact = torch.tensor([rest, *elements.values()], dtype=torch.float64, device="cpu")
    values = exact.to(buffer.dtype)
    if not values.double().allclose(exact, 0, 0, equal_nan=True):
        raise Undecided(f"{buffer.name} cannot hold the witness")
    if not elements:
        return filled(buffer, rest)
    index = torch.unravel_index(torch.tensor(list(elements), device="cpu"), buffer.shape or (1,))
    places = sum((i * stride for i, stride in zip(index, buffer.strides, strict=False)), 0 * index[0])
    k = Kernel([len(elements)], buffer.dtype)
    k.store(flat(buffer), [k.element(_constant(places, buffer))], k.element(_constant(values[1:], buffer)))
    return [*filled(buffer, rest), k.step()]


def _number(text: str) -> float:
    text = text.lstrip("≈ ")
    return float(text) if text.lstrip("-") in ("inf", "nan") else float(Fraction(text))


class Point:
    """One input."""

    def __init__(self, trials: Trials, values: Sparse) -> None:
        self._trials = trials
        declared = trials.interface.declared
        self._pinned = {declared[name]: each for name, each in values.items() if name in declared}

    def run(self, steps: Sequence[Step]) -> list[Step]:
        """The steps on this input. What follows them finds the constants as they were."""
        stores = [step for buffer, values in self._pinned.items() for step in _stored(buffer, *values)]
        return [*stores, *undone(steps, but=self._pinned)]

    def compare(
        self, first: Sequence[Step], second: Sequence[Step], answer: Buffer, free: Free, reals_only: bool
    ) -> Report:
        """Two programs that start with `run`, by what they leave in `answer`."""
        interface = copy.copy(self._trials.interface)
        interface.declared, interface.results = dict(interface.declared), {"answer": answer}
        compared = [each for each in interface.declared.values() if not _starts_with_values(each)]
        own = [answer, *(each for each in free if each.declaration is None)]
        try:
            with as_scratch([*compared, *self._pinned]):
                for buffer in own:
                    interface.declare(
                        buffer,
                        "answer" if buffer is answer else "share",
                        "out" if buffer is answer else "in",
                        **free.get(buffer, {}),
                    )
                return self._trials.ask(interface, {"reference": first, "candidate": second}, reals_only)
        finally:
            for buffer in own:
                buffer.declaration = None

    def value(self, steps: Sequence[Step], of: Callable[[Kernel], Value], like: Buffer) -> float:
        """For a number that is not negative."""
        answer = Buffer(torch.float64, (), (), like.line)
        program = [*self.run(steps), *cells(answer.stand_in(), of)]
        report = self.compare(filled(answer, -1), program, answer, {}, False)
        if report.verdict != "inequivalent":
            raise Undecided(report.reason or report.text.partition("\n")[0])
        return _number(report.data["witness"]["candidate"])


class Witness(Point):
    """An input on which the sides differ, and the cell that does."""

    def __init__(self, trials: Trials, report: Report) -> None:
        super().__init__(trials, report._native.witness(report._spec) or {})
        found = report.data["witness"]
        self.report, self.tensor = report, trials.interface.declared[found["tensor"]]
        self._index = found["index"][: len(self.tensor.shape)]
        self._actual = _number(found["candidate"])
        gap = abs(_number(found["reference"]) - self._actual)
        self._slack = gap * _PART_OF_GAP if math.isfinite(gap) else 0

    def _behind(self, steps: Sequence[Step]) -> list[Step]:
        return self.run(steps_for([self.tensor], steps, and_checks=False))

    def _cell(self, steps: Sequence[Step], answer: Buffer) -> list[Step]:
        return [*self._behind(steps), *cells(answer.stand_in(), lambda k: k.load(self.tensor.stand_in(), self._index))]

    def _is_near(self, a: Value, b: Value | float) -> Value:
        """Wide enough for the rounding of literals. A wider one can only leave a fault unreported."""
        b = a.like(b)
        if not a.is_float:
            return a.compare("eq", b)
        part = max(2 * torch.finfo(a.dtype).eps, _LEAST_TOLERANCE)
        size = b.apply("abs")
        is_close = (size < math.inf) & ((a - b).apply("abs") <= size * part + self._slack)
        return is_close | a.compare("eq", b) | (a.is_nan() & b.is_nan())

    def _is_always_same(self, first: Sequence[Step], second: Sequence[Step], answer: Buffer, free: Free) -> bool:
        """A constant is compared as the machine has it, so a tie may show only with rounding, or only without."""
        return all(self.compare(first, second, answer, free, reals_only) for reals_only in (True, False))

    def is_unaffected(self, steps: Sequence[Step], free: Free) -> bool:
        """Whether a reference with free tensors leaves in the cell what the plain one does."""
        answer = Buffer(self.tensor.dtype, (), (), self.tensor.line)
        plain = self._cell(self._trials.sides["reference"], answer)
        return self._is_always_same(plain, self._cell(steps, answer), answer, free)

    def _flag(self) -> Buffer:
        """A float, since the roundings on the way to an integer would count."""
        return Buffer(torch.float32, (), (), self.tensor.line)

    def _matching(self, steps: Sequence[Step], flag: Buffer) -> list[Step]:
        def is_near(k: Kernel) -> Value:
            return self._is_near(k.load(self.tensor.stand_in(), self._index), self._actual)

        return [*self._behind(steps), *cells(flag.stand_in(), is_near)]

    def never_matches(self, steps: Sequence[Step], free: Free) -> bool:
        """Whether no value of the free tensors has the reference leave the candidate's value in the cell."""
        flag = self._flag()
        return self._is_always_same(filled(flag, 0), self._matching(steps, flag), flag, free)

    def never_matches_around(self, steps: Sequence[Step], free: Free, tensors: Sequence[Buffer]) -> bool:
        """The same for many cells at once: those of a line through the cell, or all those of these tensors."""
        own, actual = self.tensor, {each: scratch_like(each) for each in dict.fromkeys([self.tensor, *tensors])}
        keep = [step for each, spare in actual.items() for step in copied(each, spare)]
        both = [*self.run([*self._trials.sides["candidate"], *keep]), *self.run(steps)]

        def agree(k: Kernel, buffer: Buffer, axes: Sequence[int]) -> Value:
            def step(so_far: Value, point: Index) -> Value:
                index = [point[axes.index(i)] if i in axes else self._index[i] for i in range(len(buffer.shape))]
                return so_far & self._is_near(*(k.load(each.stand_in(), index) for each in (buffer, actual[buffer])))

            return k.fold([buffer.shape[axis] for axis in axes], convert(True, torch.bool), step)

        lines = [[(own, [axis])] for axis in reversed(range(len(own.shape))) if own.shape[axis] > 1]
        for region in (*lines, [(each, list(range(len(each.shape)))) for each in tensors]):
            if not region:
                continue
            flag, k = self._flag(), Kernel((), torch.float32)
            k.store(flag.stand_in(), [], reduce(Value.__and__, [agree(k, *part) for part in region]))
            if self._is_always_same(filled(flag, 0), [*both, k.step(fills=flag.stand_in())], flag, free):
                return True
        return False


def fitting(witnesses: Sequence[Witness], steps: Sequence[Step], free: Free) -> dict[Buffer, float] | None:
    """A value for each free number, with which the reference is near the candidate at all these witnesses."""
    flags, last = [each._flag() for each in witnesses], witnesses[-1]
    program = [step for each, flag in zip(witnesses, flags, strict=True) for step in each._matching(steps, flag)]
    answer = last._flag()
    program += cells(answer.stand_in(), lambda k: reduce(Value.__mul__, [k.element(each.stand_in()) for each in flags]))
    report = last.compare(filled(answer, 0), program, answer, free, True)
    if report.verdict != "inequivalent":
        return None
    found = report._native.witness(report._spec) or {}
    return {each: found[each.name][1].get(0, found[each.name][0]) for each in free}
