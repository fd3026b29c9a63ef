"""Operations that make tensors, or move their elements to places that are known in advance."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from ..errors import Undecided
from ..internals import private_aten
from ..program import Step
from .kernel import Kernel
from .registry import aten, cell_rule, rewrite, rule
from .values import Operand, Value, convert, integer


@rule(aten.empty, aten.empty_like, aten.empty_strided, aten.empty_permuted, aten.new_empty, aten.new_empty_strided)
def empty(*_: Any, **__: Any) -> Iterator[Step]:
    return iter(())


@cell_rule(aten.zeros, aten.zeros_like, aten.new_zeros, aten.zero, private_aten.efficientzerotensor)
def zeros(*_: Any, **__: Any) -> Operand:
    return 0


@cell_rule(aten.ones, aten.ones_like, aten.new_ones)
def ones(*_: Any, **__: Any) -> Operand:
    return 1


@cell_rule(aten.full, aten.full_like, aten.new_full, aten.fill, aten.scalar_tensor)
def full(k: Kernel, *args: Any, **_: Any) -> Value:
    return k.read(args[-1])


@cell_rule(aten.arange)
def arange(k: Kernel, *limits: float, **_: Any) -> Value:
    start = limits[0] if len(limits) > 1 else 0
    step = limits[2] if len(limits) > 2 else 1
    return convert(k.index[0], k.dtype) * step + start


@rewrite(aten.linspace.default)
def linspace(start: float, end: float, steps: int, dtype: torch.dtype | None = None, **_: Any) -> Any:
    if dtype is not None and not dtype.is_floating_point and (start % 1 or (end - start) % max(steps - 1, 1)):
        raise Undecided("a linspace of integers with a step that is none depends on the device, and is not modelled")
    return NotImplemented


@cell_rule(aten.clone, private_aten.to_copy, aten.lift_fresh_copy)
def clone(k: Kernel, x: torch.Tensor, **_: Any) -> Value:
    return k.element(x)


@cell_rule(aten.copy)
def copy(k: Kernel, _: torch.Tensor, source: torch.Tensor, non_blocking: bool = False) -> Value:
    return k.element(source)


@cell_rule(aten.flip)
def flip(k: Kernel, x: torch.Tensor, dims: Sequence[int]) -> Value:
    axes = {dim % max(x.dim(), 1) for dim in dims}
    return k.load(x, [x.shape[axis] - 1 - i if axis in axes else i for axis, i in enumerate(k.index)])


@cell_rule(aten.tril)
def tril(k: Kernel, x: torch.Tensor, diagonal: int = 0) -> Value:
    return (integer(k.index[-1]) <= k.index[-2] + diagonal).select(k.element(x), 0)


@cell_rule(aten.triu)
def triu(k: Kernel, x: torch.Tensor, diagonal: int = 0) -> Value:
    return (integer(k.index[-1]) >= k.index[-2] + diagonal).select(k.element(x), 0)


@rewrite(aten.cat.default)
def cat(tensors: Sequence[torch.Tensor], dim: int = 0) -> torch.Tensor:
    parts = [part for part in tensors if part.shape != (0,)] or [tensors[0]]
    shape = list(parts[0].shape)
    shape[dim] = sum(part.shape[dim] for part in parts)
    dtype = tensors[0].dtype
    for part in tensors:
        dtype = torch.promote_types(dtype, part.dtype)
    out, start = parts[0].new_empty(shape, dtype=dtype), 0
    for part in parts:
        out.narrow(dim, start, part.shape[dim]).copy_(part)
        start += part.shape[dim]
    return out


@rewrite(aten.repeat)
def repeat(x: torch.Tensor, repeats: Sequence[int]) -> torch.Tensor:
    pairs = list(zip(repeats, [1] * (len(repeats) - x.dim()) + list(x.shape), strict=True))
    spread = x.reshape([size for _, extent in pairs for size in (1, extent)])
    tiled = spread.expand([size for pair in pairs for size in pair]).clone(memory_format=torch.contiguous_format)
    return tiled.view([count * extent for count, extent in pairs])


@rewrite(aten.slice_scatter)
def slice_scatter(x: torch.Tensor, source: torch.Tensor, *where: Any) -> torch.Tensor:
    out = x.clone()
    aten.slice(out, *where).copy_(source)
    return out


@rewrite(aten.select_scatter)
def select_scatter(x: torch.Tensor, source: torch.Tensor, dim: int, index: int) -> torch.Tensor:
    out = x.clone()
    out.select(dim, index).copy_(source)
    return out


@rewrite(aten.diagonal_scatter)
def diagonal_scatter(x: torch.Tensor, source: torch.Tensor, *where: int) -> torch.Tensor:
    out = x.clone()
    out.diagonal(*where).copy_(source)
    return out
