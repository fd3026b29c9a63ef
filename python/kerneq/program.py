"""A captured program as plain data: buffers of device memory, and the launches that use them."""

import bisect
import math
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import torch

from .errors import Line, Undecided
from .internals import meta_storage, tree_leaves, tree_map_only, unrecorded
from .listing import Listing

TYPES = {
    torch.float64: "f64",
    torch.float32: "f32",
    torch.float16: "f16",
    torch.bfloat16: "bf16",
    torch.float8_e4m3fn: "e4m3",
    torch.float8_e5m2: "e5m2",
    torch.int64: "i64",
    torch.int32: "i32",
    torch.int16: "i16",
    torch.int8: "i8",
    torch.uint64: "u64",
    torch.uint32: "u32",
    torch.uint16: "u16",
    torch.uint8: "u8",
    torch.bool: "bool",
}
DTYPES = {name: dtype for dtype, name in TYPES.items()}


def type_name(dtype: torch.dtype) -> str:
    if dtype not in TYPES:
        raise Undecided(f"tensors of {dtype} are not modelled")
    return TYPES[dtype]


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(max(extent, 1) for extent in shape[axis + 1 :]) for axis in range(len(shape)))


class _Addresses:
    """Hands out addresses that no process can map, and that no size or seed is likely to equal."""

    FIRST = 0x5EED << 48
    GAP = 1 << 20
    next = FIRST
    _buffers: ClassVar[weakref.WeakValueDictionary[int, "Buffer"]] = weakref.WeakValueDictionary()
    _starts: ClassVar[list[int]] = []
    """In order, with some of buffers that are gone."""

    @classmethod
    def take(cls, buffer: "Buffer") -> int:
        address = cls.next
        cls.next += (buffer.size // cls.GAP + 2) * cls.GAP
        if len(cls._starts) > 2 * len(cls._buffers):
            cls._starts = sorted(cls._buffers)
        cls._buffers[address] = buffer
        cls._starts.append(address)
        return address

    @classmethod
    def last_before(cls, address: int) -> "Buffer | None":
        position = bisect.bisect_right(cls._starts, address)
        return cls._buffers.get(cls._starts[position - 1]) if position else None


def is_address(value: int) -> bool:
    return _Addresses.FIRST <= value < _Addresses.next


class Place(IntEnum):
    """Where a real run would have a buffer."""

    DEVICE = 0
    HOST = 1
    """Pinned, or a real tensor that a side found, which had no GPU to be on. A kernel may be given it."""
    UNNAMED = 2
    """Made with no `device`, so on the CPU unless the program sets another default."""
    CPU = 3


@dataclass(eq=False)
class Buffer:
    """One allocation, with the layout of the tensor that it was made for."""

    dtype: torch.dtype
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    line: Line
    name: str = ""
    contents: torch.Tensor | None = None
    """What it starts with, flat and on the CPU."""
    declaration: dict[str, Any] | None = None
    """Its entry in a check file, if it is an input or a result; any other buffer is scratch."""
    history: "list[Step] | None" = field(default=None, repr=False)
    """The steps of the recording that allocated it, for a wrapper that keeps it for a later call."""
    shadows: Any = field(default=None, repr=False)
    """The `Shadows` of that recording."""
    place: Place = Place.DEVICE
    address: int = field(init=False)

    def __post_init__(self) -> None:
        type_name(self.dtype)
        self.address = _Addresses.take(self)

    @property
    def elements(self) -> int:
        """From the first to the last, gaps included."""
        if 0 in self.shape:
            return 0
        return 1 + sum((extent - 1) * stride for extent, stride in zip(self.shape, self.strides, strict=True))

    @property
    def size(self) -> int:
        return self.elements * self.dtype.itemsize

    @cached_property
    def pointees(self) -> "set[Buffer]":
        """The buffers whose addresses it may hold. A step that may write it adds to them."""
        if self.contents is None or self.dtype not in (torch.int64, torch.uint64):
            return set()
        with unrecorded():
            words = self.contents.view(torch.int64)
            addresses = words[(words >= _Addresses.FIRST) & (words < _Addresses.next)].tolist()
        return {stored_pointer(address).buffer for address in addresses}

    def stand_in(self) -> torch.Tensor:
        """A tensor with no data, whose storage is this buffer."""
        return self.view(self.dtype, self.shape, self.strides, 0)

    def view(self, dtype: torch.dtype, shape: Sequence[int], strides: Sequence[int], offset: int) -> torch.Tensor:
        storage = meta_storage(self.address, self.size)
        storage.kerneq_buffer = self  # type: ignore[attr-defined]
        # Given a size, `set_` would try to resize the storage.
        return (
            torch.empty(0, dtype=dtype, device="meta").set_(storage, 0, (0,), (1,)).as_strided_(shape, strides, offset)
        )


def buffer_of(tensor: torch.Tensor) -> Buffer | None:
    """None unless the tensor is a stand-in, or a view of one."""
    return getattr(tensor.untyped_storage(), "kerneq_buffer", None)


_SCALARS = frozenset([int, float, bool, str, slice, type(None), torch.dtype, torch.device, torch.layout])


def leaves_in(values: Any) -> list[Any]:
    """As `tree_leaves`, which takes ten times as long over the arguments of an operation."""
    kind = type(values)
    if kind in _SCALARS or kind is torch.Tensor:
        return [values]
    if kind in (tuple, list, dict):
        return [leaf for each in (values.values() if kind is dict else values) for leaf in leaves_in(each)]
    return tree_leaves(values)


def tensors_in(values: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves_in(values) if isinstance(leaf, torch.Tensor)]


def map_tensors(function: Callable[[torch.Tensor], Any], values: Any) -> Any:
    """As `tree_map_only`, likewise."""
    kind = type(values)
    if kind in _SCALARS:
        return values
    if kind is torch.Tensor:
        return function(values)
    if kind is dict:
        return {key: map_tensors(function, each) for key, each in values.items()}
    if kind in (tuple, list):
        return kind([map_tensors(function, each) for each in values])
    return tree_map_only(torch.Tensor, function, values)


def place_of(tensor: torch.Tensor) -> Place:
    buffer = buffer_of(tensor) if tensor.is_meta else None
    return Place.DEVICE if buffer is None else buffer.place


def bytes_of(real: torch.Tensor) -> torch.Tensor:
    """A view of its whole storage."""
    return torch.empty(0, dtype=torch.uint8, device=real.device).set_(real.untyped_storage())


def is_same_view(a: torch.Tensor, b: torch.Tensor) -> bool:
    """For two views of one storage."""
    layouts = [[(n, step) for n, step in zip(each.shape, each.stride(), strict=True) if n > 1] for each in (a, b)]
    return layouts[0] == layouts[1] and (a.storage_offset(), a.itemsize) == (b.storage_offset(), b.itemsize)


def _reach(view: torch.Tensor) -> tuple[int, int]:
    """Its first byte, and the one after its last."""
    first = int(view.storage_offset())
    last = first + sum((extent - 1) * stride for extent, stride in zip(view.shape, view.stride(), strict=True))
    return first * view.itemsize, (last + 1) * view.itemsize


def overlap(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Whether two views of one storage have a byte in common."""
    (start, end), (other_start, other_end) = _reach(a), _reach(b)
    if end <= other_start or other_end <= start:
        return False
    unit = min(a.itemsize, b.itemsize)
    marks = torch.zeros(a.untyped_storage().nbytes() // unit, dtype=torch.bool, device="cpu")

    def marks_of(view: torch.Tensor) -> torch.Tensor:
        width = view.itemsize // unit
        strides = [width * step for step in view.stride()]
        return marks.as_strided([*view.shape, width], [*strides, 1], width * int(view.storage_offset()))

    marks_of(a).fill_(True)
    return bool(marks_of(b).any())


@dataclass(frozen=True)
class Pointer:
    buffer: Buffer
    offset: int = 0
    """In bytes."""


def pointer_to(tensor: torch.Tensor) -> Pointer:
    buffer = buffer_of(tensor)
    if buffer is None:
        raise Undecided("a tensor was made in a way that kerneq does not follow")
    return Pointer(buffer, int(tensor.storage_offset()) * tensor.element_size())


def pointer_at(address: int) -> Pointer | None:
    """None for a number that is in no buffer."""
    buffer = _Addresses.last_before(address)
    if buffer is None or address > buffer.address + buffer.size:
        return None
    return Pointer(buffer, address - buffer.address)


def stored_pointer(address: int) -> Pointer:
    """For an element of a tensor that `is_address`."""
    if (pointer := pointer_at(address)) is None:
        raise Undecided("a tensor holds a pointer outside any tensor, which is not modelled")
    return pointer


@dataclass(frozen=True)
class TensorMap:
    base: Pointer
    layout: Mapping[str, Any]
    """The other keys of a tensor map in a check file."""


@dataclass(frozen=True)
class Struct:
    members: tuple[tuple[int, str, "Pointer | float"], ...]
    """Each has an offset, a type of the check file and a value."""


Argument = Pointer | TensorMap | Struct | int | float | str | None
"""A string is the name of a symbolic scalar."""


@dataclass(frozen=True)
class Step:
    """One launch."""

    source: str | Listing | Path
    """PTX, or the path of a file."""
    kernel: str
    grid: tuple[int, ...]
    block: tuple[int, ...]
    args: tuple[Argument, ...]
    line: Line
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Further keys of a launch in a check file."""
    writes: frozenset[Buffer] | None = None
    """Known for the kernels that stand for PyTorch's operations, and None for the user's."""
    reads: frozenset[Buffer] | None = None
    """None if it may read any of its buffers."""
    fills: bool = False
    """Whether it writes every element of the buffers that it writes."""
    copies: tuple[Buffer, Buffer] | None = None
    """A source and a target, if all that it does is to copy the one to the other, byte for byte."""
    strict_source: str | None = None
    """The PTX with no value for what a masked load without `other` leaves out, if it has such a load."""
    reaches: tuple[Buffer, ...] = field(default=(), compare=False)
    """The buffers whose addresses it may find in those that it is given."""

    def buffers(self) -> Iterator[Buffer]:
        yield from self.reaches
        for argument in self.args:
            if isinstance(argument, Pointer):
                yield argument.buffer
            elif isinstance(argument, TensorMap):
                yield argument.base.buffer
            elif isinstance(argument, Struct):
                yield from (value.buffer for _, _, value in argument.members if isinstance(value, Pointer))

    def changes(self) -> Iterable[Buffer]:
        """The buffers that it may write."""
        return self.buffers() if self.writes is None else self.writes

    @property
    def is_users(self) -> bool:
        return self.writes is None


Programs = Mapping[str, Sequence[Step]]
"""By the name of their side."""


def steps_for(wanted: Iterable[Buffer], steps: Sequence[Step], *, and_checks: bool = True) -> list[Step]:
    """The steps that the wanted buffers depend on.

    With `and_checks`, also those that matter although nothing uses them: the user's kernels, which may have a fault,
    and assertions, which write nothing.
    """
    live = set(wanted)
    kept = []
    for step in reversed(steps):
        if (and_checks and not step.writes) or not live.isdisjoint(step.changes()):
            live.difference_update(step.changes() if step.fills else ())
            live.update(step.buffers() if step.reads is None else step.reads)
            kept.append(step)
    return kept[::-1]


def flat_copy(values: torch.Tensor) -> torch.Tensor:
    """Values as the contents of a buffer."""
    return values.detach().to("cpu").flatten().clone(memory_format=torch.contiguous_format)
