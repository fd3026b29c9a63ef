"""Sliding windows, and the pooling operations."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from ..internals import private_aten
from ..program import Step, row_major
from .kernel import Index, Kernel, both
from .registry import aten, cell_rule, cells, rule
from .values import Operand, Value, convert, integer


def for_each_axis(setting: Sequence[int], rank: int) -> list[int]:
    return list(setting) * rank if len(setting) == 1 else list(setting)


class Window:
    def __init__(
        self, size: Sequence[int], stride: Sequence[int] = (), padding: Sequence[int] = (), dilation: Sequence[int] = ()
    ) -> None:
        self.size = list(size)
        self.rank = len(size)
        self.stride = for_each_axis(stride or size, self.rank)
        self.padding = for_each_axis(padding or [0], self.rank)
        self.dilation = for_each_axis(dilation or [1], self.rank)

    def source(self, place: Index, offset: Index, extents: Sequence[int]) -> tuple[Index, Value | None]:
        """The element at an offset in the window of a place, and whether that is inside the tensor."""
        index, inside = [], None
        for axis, extent in enumerate(extents):
            position = integer(place[axis] * self.stride[axis] + offset[axis] * self.dilation[axis])
            index.append(position + -self.padding[axis])
            inside = both(inside, index[-1].within(extent))
        return index, inside

    def target(self, element: Index, offset: Index, extents: Sequence[int]) -> tuple[Index, Value | None]:
        """The place whose window has an element at an offset, and whether there is one."""
        index, exists = [], None
        for axis, extent in enumerate(extents):
            start = integer(element[axis]) + self.padding[axis] - offset[axis] * self.dilation[axis]
            index.append(start / self.stride[axis])
            exists = both(exists, (start >= 0) & (index[-1] < extent))
            if self.stride[axis] > 1:
                exists = both(exists, (start % self.stride[axis]).compare("eq", 0))
        return index, exists

    def count(self, place: Index, extents: Sequence[int], with_padding: bool) -> Value:
        """The number of elements in the window of a place."""
        count = integer(1)
        for axis, extent in enumerate(extents):
            margin = self.padding[axis] if with_padding else 0
            start = integer(place[axis] * self.stride[axis]) - self.padding[axis]
            count *= (start + self.size[axis]).minimum(extent + margin) - start.maximum(-margin)
        return count


class _AdaptiveWindow(Window):
    """Place i of n covers from floor(i * extent / n) to ceil((i + 1) * extent / n)."""

    def __init__(self, places: Sequence[int], extents: Sequence[int]) -> None:
        pairs = list(zip(extents, places, strict=True))
        super().__init__([extent // count + (2 if extent % count else 0) for extent, count in pairs])
        self.places, self.extents = places, extents

    def _range(self, axis: int, place: Value | int) -> tuple[Value, Value]:
        count, extent = self.places[axis], self.extents[axis]
        scaled = integer(place * extent)
        return scaled / count, (scaled + (extent + count - 1)) / count

    def source(self, place: Index, offset: Index, extents: Sequence[int]) -> tuple[Index, Value | None]:
        index, inside = [], None
        for axis in range(self.rank):
            start, end = self._range(axis, place[axis])
            index.append(start + offset[axis])
            inside = both(inside, index[-1] < end)
        return index, inside

    def count(self, place: Index, extents: Sequence[int], with_padding: bool) -> Value:
        ranges = [self._range(axis, place[axis]) for axis in range(self.rank)]
        return math.prod((end - start for start, end in ranges), start=integer(1))


def _flat(index: Index, extents: Sequence[int]) -> Operand:
    return sum(position * stride for position, stride in zip(index, row_major(extents), strict=True))


def _max_pool(window: Window, outs: Sequence[torch.Tensor], x: torch.Tensor) -> Iterator[Step]:
    extents = x.shape[-window.rank :]
    least = -math.inf if x.is_floating_point() else torch.iinfo(x.dtype).min

    def element(k: Kernel, offset: Index) -> tuple[Value, Index, Value | None]:
        source, inside = window.source(k.index[-window.rank :], offset, extents)
        return k.load(x, [*k.index[: -window.rank], *source], when=inside, otherwise=least), source, inside

    def place(k: Kernel) -> Value:
        def step(state: Sequence[Value], offset: Index) -> tuple[Value, Value]:
            (best, found), (value, source, inside) = state, element(k, offset)
            assert inside is not None
            is_better = inside & ((value > best) | value.is_nan() | (found < 0))
            return best.maximum(value), is_better.select(_flat(source, extents), found)

        return k.carry(window.size, [convert(least, x.dtype), integer(-1)], step)[1]

    yield from cells(outs[0], lambda k: k.fold(window.size, k.read(least), lambda v, r: v.maximum(element(k, r)[0])))
    yield from cells(outs[1], place)


def _average(window: Window, k: Kernel, x: torch.Tensor, with_padding: bool, divisor: int | None) -> Value:
    outer, place, extents = k.index[: -window.rank], k.index[-window.rank :], x.shape[-window.rank :]

    def factors(offset: Index) -> tuple[Value, int]:
        source, inside = window.source(place, offset, extents)
        return k.load(x, [*outer, *source], when=inside), 1

    return k.sum(window.size, factors) / (divisor or window.count(place, extents, with_padding))


def _gathered(window: Window, k: Kernel, grad: torch.Tensor, share: Callable[[Index, Value | None], Value]) -> Value:
    """The sum of what this thread's element gets from each place whose window has it."""

    def factors(offset: Index) -> tuple[Value, int]:
        target, exists = window.target(k.index[-window.rank :], offset, grad.shape[-window.rank :])
        return share([*k.index[: -window.rank], *target], exists), 1

    return k.sum(window.size, factors)


def _window(rank: int, size: Sequence[int], *geometry: Sequence[int]) -> Window:
    return Window(for_each_axis(size, rank), *geometry)


def max_pool(rank: int, outs: Sequence[torch.Tensor], x: torch.Tensor, *settings: Any) -> Iterator[Step]:
    return _max_pool(_window(rank, *settings[:4]), outs, x)


def max_pool_backward(rank: int, k: Kernel, grad: torch.Tensor, x: torch.Tensor, *settings: Any) -> Value:
    own = _flat(k.index[-rank:], x.shape[-rank:])

    def share(index: Index, exists: Value | None) -> Value:
        is_chosen = k.load(settings[-1], index, when=exists, otherwise=-1).compare("eq", own)
        return is_chosen.select(k.load(grad, index, when=exists), 0)

    return _gathered(_window(rank, *settings[:4]), k, grad, share)


def avg_pool(rank: int, k: Kernel, x: torch.Tensor, *settings: Any) -> Value:
    defaults: tuple[Any, ...] = (), (), (), False, True, None
    size, stride, padding, _, with_padding, divisor = settings + defaults[len(settings) :]
    return _average(_window(rank, size, stride, padding), k, x, with_padding, divisor)


def avg_pool_backward(rank: int, k: Kernel, grad: torch.Tensor, x: torch.Tensor, *settings: Any) -> Value:
    size, stride, padding, _, with_padding, divisor = settings
    window = _window(rank, size, stride, padding)

    def share(index: Index, exists: Value | None) -> Value:
        count = window.count(index[-rank:], x.shape[-rank:], with_padding).maximum(1)
        return k.load(grad, index, when=exists) / (divisor or count)

    return _gathered(window, k, grad, share)


def adaptive_avg_pool(k: Kernel, x: torch.Tensor, places: Sequence[int]) -> Value:
    return _average(_AdaptiveWindow(places, x.shape[-len(places) :]), k, x, False, None)


def adaptive_avg_pool_backward(rank: int, out: torch.Tensor, grad: torch.Tensor, x: torch.Tensor) -> Iterator[Step]:
    extents = x.shape[-rank:]
    window = _AdaptiveWindow(grad.shape[-rank:], extents)
    yield from cells(out, lambda _: 0)
    k = Kernel([*grad.shape, *window.size], out.dtype)
    outer, place, offset = k.index[: -2 * rank], k.index[-2 * rank : -rank], k.index[-rank:]
    source, inside = window.source(place, offset, extents)
    k.add_to(out, [*outer, *source], k.load(grad, [*outer, *place]) / window.count(place, extents, False), inside)
    yield k.step()


def adaptive_max_pool(outs: Sequence[torch.Tensor], x: torch.Tensor, places: Sequence[int]) -> Iterator[Step]:
    return _max_pool(_AdaptiveWindow(places, x.shape[-len(places) :]), outs, x)


for _rank in (2, 3):
    rule(getattr(aten, f"max_pool{_rank}d_with_indices"))(partial(max_pool, _rank))
    cell_rule(getattr(aten, f"max_pool{_rank}d_with_indices_backward"))(partial(max_pool_backward, _rank))
    cell_rule(getattr(aten, f"avg_pool{_rank}d"))(partial(avg_pool, _rank))
    cell_rule(getattr(aten, f"avg_pool{_rank}d_backward"))(partial(avg_pool_backward, _rank))
    cell_rule(getattr(private_aten, f"adaptive_avg_pool{_rank}d"))(adaptive_avg_pool)
    rule(getattr(private_aten, f"adaptive_avg_pool{_rank}d_backward"))(partial(adaptive_avg_pool_backward, _rank))
    rule(getattr(aten, f"adaptive_max_pool{_rank}d"))(adaptive_max_pool)
