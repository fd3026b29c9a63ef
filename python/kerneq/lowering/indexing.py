"""Operations that take positions from a tensor.

Two stores to one place are a race here, as they are in PyTorch's own kernels.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import torch

from ..errors import Undecided
from ..internals import private_aten
from ..program import Step
from .kernel import Index, Kernel, replaced
from .registry import aten, cell_rule, cells, rewrite, rule
from .values import Value

Subscripts = Sequence[torch.Tensor | None]


def _with_an_axis(x: torch.Tensor) -> torch.Tensor:
    return x if x.dim() else x[None]


class _Advanced:
    """The shape of `x[subscripts]`, and where each of its cells comes from."""

    def __init__(self, x: torch.Tensor, subscripts: Subscripts) -> None:
        self.x = x
        self.given = {axis: tensor for axis, tensor in enumerate(subscripts) if tensor is not None}
        self.common = torch.broadcast_shapes(*(tensor.shape for tensor in self.given.values()))
        are_adjacent = max(self.given) - min(self.given) + 1 == len(self.given)
        self.start = min(self.given) if are_adjacent else 0
        others = [extent for axis, extent in enumerate(x.shape) if axis not in self.given]
        self.shape = [*others[: self.start], *self.common, *others[self.start :]]

    def source(self, k: Kernel) -> Index:
        end = self.start + len(self.common)
        others = iter([*k.index[: self.start], *k.index[end:]])

        def position(axis: int) -> Value:
            given = k.load(self.given[axis].expand(self.common), k.index[self.start : end]).to(torch.int64)
            return k.subscript(self.x, axis, (given < 0).select(given + self.x.shape[axis], given))

        return [position(axis) if axis in self.given else next(others) for axis in range(self.x.dim())]


def _is_mask(subscript: torch.Tensor | None) -> bool:
    return subscript is not None and subscript.dtype in (torch.bool, torch.uint8)


def _without_masks(subscripts: Subscripts) -> Subscripts:
    expanded: list[torch.Tensor | None] = []
    for subscript in subscripts:
        expanded += subscript.nonzero().unbind(1) if subscript is not None and _is_mask(subscript) else [subscript]
    return expanded


@rewrite(aten.index.Tensor)
def index_by_masks(x: torch.Tensor, subscripts: Subscripts) -> Any:
    return aten.index(x, _without_masks(subscripts)) if any(map(_is_mask, subscripts)) else NotImplemented


@cell_rule(aten.index.Tensor, private_aten.unsafe_index)
def index(k: Kernel, x: torch.Tensor, subscripts: Subscripts) -> Value:
    return k.load(x, _Advanced(x, subscripts).source(k))


@rewrite(aten.index_put.default)
def put_by_masks(x: torch.Tensor, subscripts: Subscripts, values: torch.Tensor, accumulate: bool = False) -> Any:
    if not any(map(_is_mask, subscripts)):
        return NotImplemented
    *skipped, mask = subscripts
    if mask is not None and values.numel() == 1 and all(subscript is None for subscript in skipped):
        mask = mask.bool().reshape(*mask.shape, *[1] * (x.dim() - len(skipped) - mask.dim()))
        return torch.where(mask, x + values.reshape(()) if accumulate else values.reshape(()), x)
    return aten.index_put(x, _without_masks(subscripts), values, accumulate)


@rule(aten.index_put.default, private_aten.unsafe_index_put)
def index_put(
    out: torch.Tensor, x: torch.Tensor, subscripts: Subscripts, values: torch.Tensor, accumulate: bool = False
) -> Iterator[Step]:
    yield from cells(out, lambda k: k.read(x))
    places = _Advanced(out, subscripts)
    if 0 not in places.shape:
        k = Kernel(places.shape, out.dtype)
        value = k.read(values[(0,) * max(values.dim() - len(places.shape), 0)])
        (k.add_to if accumulate else k.store)(out, places.source(k), value)
        yield k.step()


@rewrite(private_aten.index_put_impl)
def index_put_impl(x: torch.Tensor, subscripts: Subscripts, values: torch.Tensor, *flags: bool) -> Any:
    return aten.index_put(x, subscripts, values, *flags[:1])


@cell_rule(aten.gather.default)
def gather(k: Kernel, x: torch.Tensor, dim: int, positions: torch.Tensor, **_: Any) -> Value:
    x = _with_an_axis(x)
    return k.load(x, replaced(k.index or [0], dim, k.subscript(x, dim, k.load(positions, k.index))))


@cell_rule(aten.index_select.default)
def index_select(k: Kernel, x: torch.Tensor, dim: int, positions: torch.Tensor) -> Value:
    x, own = _with_an_axis(x), k.index or [0]
    return k.load(x, replaced(own, dim, k.subscript(x, dim, k.load(_with_an_axis(positions), [own[dim]]))))


@cell_rule(aten.embedding)
def embedding(k: Kernel, table: torch.Tensor, rows: torch.Tensor, *_: Any) -> Value:
    return k.load(table, [k.subscript(table, 0, k.load(rows, k.index[:-1])), k.index[-1]])


@rule(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce)
def scatter(
    out: torch.Tensor, x: torch.Tensor, dim: int, positions: torch.Tensor, source: Any, reduce: str | None = None
) -> Iterator[Step]:
    if reduce not in (None, "add"):
        raise Undecided(f'scatter with reduce="{reduce}" is not modelled')
    yield from cells(out, lambda k: k.read(x))
    if positions.numel() > 0:
        out, positions = _with_an_axis(out), _with_an_axis(positions)
        k = Kernel(positions.shape, out.dtype)
        place = replaced(k.index, dim, k.subscript(out, dim, k.load(positions, k.index)))
        value = k.load(_with_an_axis(source), k.index) if isinstance(source, torch.Tensor) else source
        (k.store if reduce is None else k.add_to)(out, place, value)
        yield k.step()


@rule(aten.scatter_add.default)
def scatter_add(out: torch.Tensor, *args: Any) -> Iterator[Step]:
    return scatter(out, *args, reduce="add")  # type: ignore[misc]


def in_range(positions: torch.Tensor, extent: int) -> torch.Tensor:
    """The same positions, but one that is negative or too large is a fault. A subscript would count from the end."""
    every = torch.arange(extent, device=positions.device)
    return every.index_select(0, positions.flatten()).view(positions.shape)


def one_hot(tensor: torch.Tensor, num_classes: int = -1) -> torch.Tensor:
    """Stands for `torch.nn.functional`'s, which checks no class on the `meta` device."""
    if tensor.dtype != torch.int64:
        raise RuntimeError(f"one_hot takes a tensor of torch.int64, and not of {tensor.dtype}")
    count = int(tensor.max()) + 1 if num_classes == -1 else num_classes
    return (in_range(tensor, count)[..., None] == torch.arange(count, device=tensor.device)).long()


def as_scatter(x: torch.Tensor, dim: int, positions: torch.Tensor, source: torch.Tensor) -> tuple[Any, ...]:
    """The arguments of the scatter that moves whole slices."""
    x, source = _with_an_axis(x), _with_an_axis(source)
    shape = [positions.numel() if axis == dim % x.dim() else 1 for axis in range(x.dim())]
    return x, dim, positions.long().reshape(shape).expand(source.shape), source


@rewrite(aten.index_add.default)
def index_add(x: torch.Tensor, dim: int, positions: torch.Tensor, source: torch.Tensor, alpha: float = 1) -> Any:
    return aten.scatter_add(
        *as_scatter(x, dim, positions, source if alpha == 1 else (source * alpha).to(x.dtype))
    ).view(x.shape)


@rewrite(aten.index_copy.default)
def index_copy(x: torch.Tensor, dim: int, positions: torch.Tensor, source: torch.Tensor) -> Any:
    return aten.scatter(*as_scatter(x, dim, positions, source)).view(x.shape)


@rewrite(aten.masked_scatter.default)
def masked_scatter(x: torch.Tensor, mask: torch.Tensor, source: torch.Tensor) -> torch.Tensor:
    x, mask = torch.broadcast_tensors(x, mask)
    private_aten.assert_async(mask.sum() <= source.numel())
    if source.numel() == 0:
        return x
    earlier = (mask.flatten().cumsum(0) - 1).clamp(0, source.numel() - 1)
    return source.flatten().index_select(0, earlier).view(x.shape).where(mask, x)


@rewrite(aten.masked_scatter_backward.default)
def masked_scatter_backward(grad: torch.Tensor, mask: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    mask, zeros = mask.expand(grad.shape).flatten(), grad.new_zeros(math.prod(shape))
    if len(zeros) == 0:
        return zeros.view(shape)
    earlier = (mask.cumsum(0) - 1).clamp(0, len(zeros) - 1)
    return zeros.scatter_add(0, earlier, grad.flatten().where(mask, 0)).view(shape)


def _to_chosen_places(rank: int, grad: torch.Tensor, x: torch.Tensor, places: torch.Tensor) -> torch.Tensor:
    zeros = x.new_zeros(x.shape).flatten(-rank)
    return zeros.scatter_add(-1, places.flatten(-rank), grad.flatten(-rank)).view(x.shape)


rewrite(aten.adaptive_max_pool2d_backward)(partial(_to_chosen_places, 2))
rewrite(aten.adaptive_max_pool3d_backward)(partial(_to_chosen_places, 3))


def _transposed(
    forward: Callable[[torch.Tensor], torch.Tensor], grad: torch.Tensor, shape: Sequence[int]
) -> torch.Tensor:
    """The gradient of an operation that only picks elements: applied to their positions, it shows which."""
    places = forward(torch.arange(math.prod(shape), device=grad.device).view(shape))
    return grad.new_zeros(math.prod(shape)).scatter_add(0, places.flatten(), grad.flatten()).view(shape)


def _pad_backward(pad: Any, grad: torch.Tensor, x: torch.Tensor, padding: Sequence[int]) -> torch.Tensor:
    return _transposed(lambda places: pad(places, padding), grad, x.shape)


def _upsample_backward(
    upsample: Any, grad: torch.Tensor, size: Sequence[int], shape: Sequence[int], *scales: float | None
) -> torch.Tensor:
    return _transposed(lambda places: upsample(places.double(), size, *scales).long(), grad, shape)


for _rank in (1, 2, 3):
    for _name, _backward in (
        (f"replication_pad{_rank}d", _pad_backward),
        (f"upsample_nearest{_rank}d", _upsample_backward),
    ):
        rewrite(getattr(aten, f"{_name}_backward"))(partial(_backward, getattr(aten, _name).default))
