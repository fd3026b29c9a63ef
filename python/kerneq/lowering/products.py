"""Matrix products and convolutions."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ..internals import private_aten, suggest_memory_format
from ..program import Step
from .kernel import Index, Kernel
from .registry import LAYOUTS, aten, cell_rule, cells, rewrite, rule, widened
from .values import Value, integer
from .windows import Window


@cell_rule(aten.mm, aten.bmm, private_aten.int_mm)
def matmul(k: Kernel, a: torch.Tensor, b: torch.Tensor, out_dtype: torch.dtype | None = None) -> Value:
    *batch, row, column = k.index
    return k.sum([a.shape[-1]], lambda r: (k.load(a, [*batch, row, *r]), k.load(b, [*batch, *r, column])))


@rewrite(aten.mv)
def mv(matrix: torch.Tensor, vector: torch.Tensor) -> torch.Tensor:
    return matrix.mm(vector[:, None])[:, 0]


@rewrite(aten.dot, aten.vdot)
@widened
def dot(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a * b).sum(dtype=a.dtype)


@rewrite(aten.addmm.default, aten.baddbmm.default, aten.addmv.default)
@widened
def add_product(x: torch.Tensor, a: torch.Tensor, b: torch.Tensor, beta: float = 1, alpha: float = 1) -> Any:
    product = a @ b
    return product * alpha if beta == 0 else torch.add(x if beta == 1 else x * beta, product, alpha=alpha)


@rewrite(aten.addbmm.default)
def addbmm(x: torch.Tensor, a: torch.Tensor, b: torch.Tensor, **scales: float) -> Any:
    return add_product(x, a.transpose(0, 1).flatten(1), b.flatten(0, 1), **scales)


class _Convolution:
    """Relates a *wide* tensor to a *narrow* one: the input to the output, or the reverse if it is transposed.

    Either way the weight's axes are a narrow channel, a wide channel within the group, and the place in the window.
    """

    def __init__(self, weight: torch.Tensor, groups: int, *geometry: Sequence[int]) -> None:
        self.window = Window(weight.shape[2:], *geometry)
        self.narrow_channels, self.wide_channels = weight.shape[0] // groups, weight.shape[1]
        self.groups = groups

    def _split(self, channel: Value | int, per_group: int) -> tuple[Value | int, Value | int]:
        if self.groups == 1:
            return 0, channel
        return integer(channel) / per_group, integer(channel) % per_group

    def narrow_cell(self, k: Kernel, wide: torch.Tensor, weight: torch.Tensor) -> Value:
        batch, channel, *place = k.index
        group, _ = self._split(channel, self.narrow_channels)

        def factors(point: Index) -> tuple[Value, Value]:
            source, inside = self.window.source(place, point[1:], wide.shape[2:])
            value = k.load(wide, [batch, group * self.wide_channels + point[0], *source], when=inside)
            return value, k.load(weight, [channel, *point])

        return k.sum(weight.shape[1:], factors)

    def wide_cell(self, k: Kernel, narrow: torch.Tensor, weight: torch.Tensor) -> Value:
        batch, channel, *place = k.index
        group, within = self._split(channel, self.wide_channels)

        def factors(point: Index) -> tuple[Value, Value]:
            target, exists = self.window.target(place, point[1:], narrow.shape[2:])
            other = group * self.narrow_channels + point[0]
            # A tap that does not exist adds nothing, even if its weight is infinite.
            tap = k.load(weight, [other, within, *point[1:]], when=exists)
            return k.load(narrow, [batch, other, *target], when=exists), tap

        return k.sum([self.narrow_channels, *weight.shape[2:]], factors)

    def weight_cell(self, k: Kernel, wide: torch.Tensor, narrow: torch.Tensor) -> Value:
        channel, within, *offset = k.index
        group, _ = self._split(channel, self.narrow_channels)

        def factors(point: Index) -> tuple[Value, Value]:
            source, inside = self.window.source(point[1:], offset, wide.shape[2:])
            value = k.load(wide, [point[0], group * self.wide_channels + within, *source], when=inside)
            return value, k.load(narrow, [point[0], channel, *point[1:]])

        return k.sum([narrow.shape[0], *narrow.shape[2:]], factors)


@cell_rule(aten.convolution)
def convolution(k: Kernel, x: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None, *settings: Any) -> Value:
    stride, padding, dilation, transposed, _, groups = settings
    shape = _Convolution(weight, groups, stride, padding, dilation)
    value = shape.wide_cell(k, x, weight) if transposed else shape.narrow_cell(k, x, weight)
    return value if bias is None else value + k.load(bias, [k.index[1]])


def _as_in_cudnn(out: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, *_: Any) -> torch.Tensor:
    """The channels come last if they do in either operand."""
    formats = {suggest_memory_format(x), suggest_memory_format(weight)} - {torch.contiguous_format}
    return torch.empty_like(out, memory_format=formats.pop()) if formats and x.dtype != torch.float64 else out


LAYOUTS[aten.convolution.default] = _as_in_cudnn


@rule(aten.convolution_backward)
def convolution_backward(
    outs: Sequence[torch.Tensor | None], grad: torch.Tensor, x: torch.Tensor, weight: torch.Tensor, *settings: Any
) -> Iterator[Step]:
    _, stride, padding, dilation, transposed, _, groups, _ = settings
    shape = _Convolution(weight, groups, stride, padding, dilation)
    wide, narrow = (grad, x) if transposed else (x, grad)
    gradients = (
        lambda k: shape.narrow_cell(k, grad, weight) if transposed else shape.wide_cell(k, grad, weight),
        lambda k: shape.weight_cell(k, wide, narrow),
        lambda k: k.sum([len(grad), *grad.shape[2:]], lambda r: (k.load(grad, [r[0], *k.index, *r[1:]]), 1)),
    )
    for out, gradient in zip(outs, gradients, strict=True):
        if out is not None:
            yield from cells(out, gradient)
