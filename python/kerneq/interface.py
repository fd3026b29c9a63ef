"""The tensors that the two sides of a check share: inputs, parameters, results."""

import itertools
import keyword
import re
from collections.abc import Container, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from .errors import Line, Undecided, user_line
from .inputs import Input
from .internals import is_lazy_zero, storage_identity
from .program import Buffer, Place, Step, bytes_of, flat_copy, row_major, type_name


class Mismatch(Exception):
    """The sides give results that cannot be equal, whatever the input."""


def fresh_name(wish: str, taken: Container[str], first: int = 1) -> str:
    """A name that is good in a check file and in Python. Its numbers are tried from `first` on."""
    stem = re.sub(r"\W+", "_", wish, flags=re.ASCII)
    stem = stem if stem.isidentifier() and not keyword.iskeyword(stem) else f"t_{stem}"
    names = (f"{stem}_{number}" if number > 1 else stem for number in itertools.count(first))
    return next(name for name in names if name not in taken and name not in ("null", "min", "max", "cdiv", "torch"))


@dataclass(frozen=True, eq=False)
class Draw:
    """An input that stands for a random tensor."""

    buffer: Buffer
    usual_values: torch.Tensor | None
    chance: float | None = None
    """Of each element being set, for a mask."""

    def can_be_fixed_for(self, read: torch.Tensor) -> bool:
        """Floats are what a check is about, so only a lone number, or a mask or sizes made of them, may be fixed."""
        is_condition = read.dtype == torch.bool and read.numel() == 1
        is_size = not read.is_floating_point() and not is_condition
        return not self.buffer.dtype.is_floating_point or self.buffer.elements == 1 or is_size


class Interface:
    def __init__(self, has_gradients: bool = False, is_test: bool = False) -> None:
        """A test sets its own parameters, and takes its own gradients."""
        self.has_gradients, self.is_test = has_gradients, is_test
        self.has_compiled_code = False
        """Whether the latest side to be recorded runs code that Inductor has generated."""
        self.uncompiled: list[str] = []
        """The warnings about what `torch.compile` leaves as it is written."""
        self.draws: dict[Hashable, Draw] = {}
        self.declared: dict[str, Buffer] = {}
        self.results: dict[str, Buffer | None] = {}
        """By what they are, such as "out". None for a result that is None."""
        self.preamble: dict[str, Any] = {}
        """The tables of a check file other than the tensors and the launches."""
        self.assumptions: list[str] = []
        self.warnings: list[str] = []
        self._found: dict[int, tuple[torch.Tensor, Buffer]] = {}

    def declare(self, buffer: Buffer, name: str, role: str, **keys: Any) -> Buffer:
        buffer.name = fresh_name(name, self.declared)
        buffer.declaration = {"type": type_name(buffer.dtype), "shape": list(buffer.shape) or [1], "role": role, **keys}
        layouts = zip(buffer.shape, buffer.strides, row_major(buffer.shape), strict=True)
        if any(extent > 1 and stride != usual for extent, stride, usual in layouts):
            buffer.declaration["strides"] = list(buffer.strides)
        self.declared[buffer.name] = buffer
        return buffer

    def declare_input(self, given: Input, name: str, role: str) -> Buffer:
        buffer = Buffer(given.dtype, given.shape, given.strides, given.line)
        if given.values is not None:
            buffer.contents = torch.zeros(buffer.elements, dtype=given.dtype)
            places = torch.arange(buffer.elements).as_strided(given.shape, given.strides)
            buffer.contents[places.flatten()] = flat_copy(given.values)
        return self.declare(buffer, name, role, **given.limits)

    def declare_dense(self, like: torch.Tensor, name: str, role: str, line: Line, **keys: Any) -> Buffer:
        return self.declare(Buffer(like.dtype, tuple(like.shape), row_major(like.shape), line), name, role, **keys)

    def assume(self, note: str) -> None:
        if note not in self.assumptions:
            self.assumptions.append(note)

    def note_uncompiled(self, warning: str) -> None:
        if warning not in self.uncompiled:
            self.uncompiled.append(warning)
            self.warnings.append(warning)

    def fix(self, draw: Draw) -> None:
        """Gives a random tensor its usual values."""
        buffer, values = draw.buffer, draw.usual_values
        if buffer.contents is None and buffer.declaration is not None and values is not None:
            buffer.contents = values
            buffer.declaration = {key: buffer.declaration[key] for key in ("type", "shape", "role")}
            shown = ", ".join([*map(str, values[:8].tolist()), *["..."] * (len(values) > 8)])
            self.assume(f"{buffer.line}: the host reads {buffer.name}, so it is drawn as usual: [{shown}]")

    def fixed_draws(self) -> int:
        return sum(draw.buffer.contents is not None for draw in self.draws.values())

    def demand_same_draws(self, programs: Sequence[Sequence[Step]]) -> None:
        """For sides that differ, which may only be because each has its own way to get random numbers."""
        drawn = {draw.buffer for draw in self.draws.values()}
        used = [drawn.intersection(buffer for step in steps for buffer in step.buffers()) for steps in programs]
        if lone := [buffer for buffer in drawn if not all(buffer in own for own in used)]:
            raise Undecided(
                f"{lone[0].line}: the sides differ, but only one of them uses these random numbers; "
                "pass them to both as an argument, or give None as the reference"
            )

    def stand_in_for(self, real: torch.Tensor) -> torch.Tensor:
        """For a tensor that a side finds by itself, as in a closure. A parameter is symbolic, any other concrete."""
        if real.layout != torch.strided or real.is_quantized:
            raise Undecided(f"tensors with the layout {real.layout} are not modelled")
        if is_lazy_zero(real) or real.is_neg():
            raise Undecided("a tensor whose values are not those in its memory is not modelled; clone it first")
        if _has_own_operations(type(real)):
            raise Undecided(f"a {type(real).__name__} redefines PyTorch's operations, which is not modelled")
        key = storage_identity(real)
        if key not in self._found:
            count = real.untyped_storage().nbytes() // real.element_size()
            shape = tuple(real.shape) if real.is_contiguous() and real.numel() == count else (count,)
            buffer = Buffer(real.dtype, shape, row_major(shape), user_line(), name="constant")
            if isinstance(real, torch.nn.Parameter) and not self.is_test:
                self.declare(buffer, "parameter", "in")
            elif not _is_uninitialised(real):
                buffer.contents = _whole(real)
            if real.is_cpu and buffer.declaration is None:
                buffer.place = place_meant_for(real.untyped_storage())
            self.bind(real, buffer)
        return self._found[key][1].view(real.dtype, real.shape, real.stride(), int(real.storage_offset()))

    def bind(self, real: torch.Tensor, buffer: Buffer) -> None:
        """Whatever shares the tensor's storage is in this buffer."""
        self._found[storage_identity(real)] = real, buffer

    def is_bound(self, tensor: torch.Tensor) -> bool:
        return tensor.layout == torch.strided and storage_identity(tensor) in self._found

    def settle_found(self, programs: Sequence[Sequence[Step]], named: Iterable[Buffer]) -> None:
        """Where each side has found tensors that the other lacks, they may be copies, so their values must count."""
        found = {buffer: real for real, buffer in self._found.values()}
        used = [{buffer for step in steps for buffer in step.buffers() if buffer in found} for steps in programs]
        if len(used) == 2 and used[0] - used[1] and used[1] - used[0]:
            loose = (used[0] ^ used[1]) - set(named)
            for own, other in (used, used[::-1]):
                if own - other - loose and any(buffer.declaration is not None for buffer in other & loose):
                    raise Undecided(
                        "one side is a module, and the other finds parameters of its own, which have no names to be "
                        "paired by; pass both sides as modules, or both as functions"
                    )
            for buffer in loose:
                if buffer.declaration is not None:
                    del self.declared[buffer.name]
                    buffer.declaration, buffer.contents = None, _whole(found[buffer])
        for buffer in found:
            if buffer.contents is not None and any(buffer in buffers for buffers in used):
                what = f"the tensor of shape {list(buffer.shape)} that is used at {buffer.line} is no argument"
                self.assumptions.append(f"{what}, and is taken with the values that it has now")

    def result(self, name: str, value: torch.Tensor | None, line: Line) -> Buffer | None:
        """Where a result goes. The first side to give it sets its shape and type."""
        if name not in self.results:
            self.results[name] = None if value is None else self.declare_dense(value, name, "out", line)
        buffer = self.results[name]
        if buffer is None and value is None:
            return None
        expected = "None" if buffer is None else f"{buffer.dtype} of shape {list(buffer.shape)}"
        actual = "None" if value is None else f"{value.dtype} of shape {list(value.shape)}"
        difference = f"{name} is {expected} in the reference and {actual} in the candidate"
        if buffer is None or value is None or buffer.shape != value.shape or not _holds(buffer.dtype, value.dtype):
            raise Mismatch(difference)
        if buffer.dtype != value.dtype:
            self.warnings.append(difference)
        return buffer


def _has_own_operations(kind: type[torch.Tensor]) -> bool:
    owners = (owner for owner in kind.__mro__ if owner not in torch.nn.Parameter.__mro__)
    return any(vars(owner).keys() & {"__torch_function__", "__torch_dispatch__"} for owner in owners)


def mark_for_gpu(storage: torch.UntypedStorage) -> None:
    """It is on the CPU only because there is no GPU."""
    storage.kerneq_place = Place.DEVICE  # type: ignore[attr-defined]


def place_meant_for(storage: torch.UntypedStorage) -> Place:
    return getattr(storage, "kerneq_place", Place.HOST)


def mark_uninitialised(real: torch.Tensor) -> None:
    """Sets every bit of a tensor of floats, which gives a NaN that no operation makes."""
    if real.is_floating_point() and real.is_cpu:
        bytes_of(real).fill_(255)


def _is_uninitialised(real: torch.Tensor) -> bool:
    return real.is_floating_point() and bool((bytes_of(real) == 255).all())


def _whole(real: torch.Tensor) -> torch.Tensor:
    return flat_copy(real.detach().as_strided([real.untyped_storage().nbytes() // real.element_size()], [1], 0))


def _holds(wide: torch.dtype, narrow: torch.dtype) -> bool:
    """Whether converting changes no value, over the reals."""
    if wide.is_floating_point or narrow.is_floating_point:
        return wide == narrow or (wide.is_floating_point and wide.itemsize > 1)
    if torch.bool in (wide, narrow):
        return narrow == torch.bool
    return torch.iinfo(wide).min <= torch.iinfo(narrow).min and torch.iinfo(narrow).max <= torch.iinfo(wide).max
