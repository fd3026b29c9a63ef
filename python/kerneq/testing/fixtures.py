"""What runs outside a test's own function: imports, fixtures and `setUp`.

There a tensor for the GPU is a real one on the CPU. Whatever comes from a random draw is also logged, and the log is
run again on stand-ins before each test, so that a fixture's random tensor is as symbolic as the test's own.
"""

import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from ..capture.dispatch import is_random
from ..capture.draws import next_seed, seeded
from ..capture.recording import Recording
from ..errors import Line, placed_at, user_line
from ..interface import mark_for_gpu, mark_uninitialised, place_meant_for
from ..internals import (
    CONSTRUCTORS,
    HOST_VIEWS,
    UNINITIALISED,
    DispatchMode,
    default_device,
    is_mutating,
    modes_removed,
    outs_of,
    tree_map_only,
    unrecorded,
)
from ..program import Buffer, Place, map_tensors, pointer_to, tensors_in


class NeedsGpu(BaseException):
    """A test that was being run as usual has asked for the GPU."""


@dataclass(frozen=True)
class _View:
    """A tensor in a storage that is logged."""

    storage: int
    layout: tuple[torch.dtype, Sequence[int], Sequence[int], int]


@dataclass(frozen=True)
class _Call:
    op: Any
    arguments: Any
    results: Sequence[_View]
    reads: frozenset[int]
    seed: int | None
    line: Line


def _is_gpu(device: object) -> bool:
    return str(device).startswith("cuda") if isinstance(device, str | torch.device) else type(device) is int


class _Generator(torch.Generator):
    def __new__(cls, device: object = "cpu") -> "_Generator":
        return super().__new__(cls)


def _is_real(tensor: torch.Tensor) -> bool:
    return tensor.is_cpu and tensor.layout == torch.strided


def _is_for_gpu(tensor: torch.Tensor) -> bool:
    return _is_real(tensor) and place_meant_for(torch.func.debug_unwrap(tensor).untyped_storage()) == Place.DEVICE


def _names_gpu(func: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> bool | None:
    """None if the call names no device."""
    if func in (torch.Tensor.cuda, torch.Tensor.cpu):
        return func is torch.Tensor.cuda
    device = named.get("device")
    if func is torch.Tensor.to and len(args) > 1 and not isinstance(args[1], torch.dtype):
        device = args[1]
    elif device is None and func in CONSTRUCTORS:
        device = default_device()
    return None if device is None else _is_for_gpu(device) if isinstance(device, torch.Tensor) else _is_gpu(device)


class _OnCpu(TorchFunctionMode):
    refuses = False

    def __init__(self, log: "_Log") -> None:
        super().__init__()
        self._log = log

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        named = dict(kwargs or {})
        names_gpu = self._log.names_gpu = _names_gpu(func, args, named)
        if names_gpu and self.refuses:
            raise NeedsGpu
        if func is torch.Tensor.pin_memory:
            return args[0].clone()
        named.pop("pin_memory", None)
        if self.refuses:
            return func(*args, **named)
        if func in HOST_VIEWS:
            self._log.note_read(args[:1])
        if names_gpu and func is torch.Tensor.cuda:
            func, args, named = torch.Tensor.cpu, args[:1], {}
        elif names_gpu and func is torch.Tensor.to and len(args) > 1 and not isinstance(args[1], torch.dtype):
            args = (args[0], "cpu" if _is_gpu(args[1]) else args[1], *args[2:])
        elif names_gpu:
            named["device"] = "cpu"
        result = func(*args, **named)
        if type(result) not in (torch.Tensor, torch.nn.Parameter) or not _is_real(result):
            return result
        # A move to the other device is a copy.
        if names_gpu is not None and args and result is args[0] and _is_for_gpu(result) != names_gpu:
            result = result.clone()
        if names_gpu:
            mark_for_gpu(result.untyped_storage())
        if func in UNINITIALISED and _is_for_gpu(result):
            mark_uninitialised(result)
        return result


class _Log(DispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.names_gpu: bool | None = None
        """Of the present call."""
        self.read_seeds: set[int] = set()
        """Of the draws that the host has read, and may have made sizes of."""
        self._numbers = count()
        self.calls: list[_Call] = []
        self.storages: weakref.WeakValueDictionary[int, torch.UntypedStorage] = weakref.WeakValueDictionary()

    def _view(self, tensor: torch.Tensor) -> _View | None:
        number = getattr(tensor.untyped_storage(), "kerneq_number", None) if tensor.layout == torch.strided else None
        layout = tensor.dtype, tuple(tensor.shape), tensor.stride(), int(tensor.storage_offset())
        return None if number is None else _View(number, layout)

    def _logged(self, tensor: torch.Tensor) -> _View:
        if self._view(tensor) is None:
            storage = tensor.untyped_storage()
            storage.kerneq_number = number = next(self._numbers)  # type: ignore[attr-defined]
            self.storages[number] = storage
        return self._view(tensor) or self._logged(tensor)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        named = dict(kwargs or {})
        tensors = tensors_in((args, named))
        if func.is_view or not all(map(_is_real, tensors)) or str(named.get("device") or "cpu") != "cpu":
            return func(*args, **named)
        is_for_gpu = any(map(_is_for_gpu, tensors)) if self.names_gpu is None else self.names_gpu
        is_logged = is_random(func) or any(map(self._view, tensors))
        results = self._run_logged(func, args, named, is_for_gpu) if is_logged else func(*args, **named)
        for result in tensors_in(results) if is_for_gpu and not is_mutating(func) else ():
            if _is_real(result):
                mark_for_gpu(result.untyped_storage())
        if type(results) in (int, float):
            self.note_read(tensors)
        return results

    def _run_logged(self, func: Any, args: Sequence[Any], named: dict[str, Any], is_for_gpu: bool) -> Any:
        line, tensors = user_line(), tensors_in((args, named))
        changed = tensors_in([named[out] for out in outs_of(func)] or args[:1]) if is_mutating(func) else []
        for target in changed:
            if self._view(target) is None:
                whole = target.new_empty(0).set_(target.untyped_storage())
                self.calls.append(
                    _Call(torch.clone, ([whole.clone()], {}), [self._logged(whole)], frozenset(), None, line)
                )
        seed = next_seed(named.get("generator"), is_for_gpu) if is_random(func) else None
        named |= {"generator": None} if "generator" in named else {}
        arguments = map_tensors(lambda each: self._view(each) or each.clone(), (args, named))
        reads = frozenset(view.storage for view in map(self._view, tensors) if view)
        with seeded(seed or 0):
            results = func(*args, **named)
        made = [self._logged(each) for each in tensors_in(results) or changed]
        self.calls.append(_Call(func, arguments, made, reads, seed, line))
        return results

    def note_read(self, tensors: Sequence[torch.Tensor]) -> None:
        if read := {view.storage for view in map(self._view, tensors) if view}:
            self.read_seeds.update(call.seed for call in self._behind(read) if call.seed is not None)

    def forget_the_dead(self) -> None:
        self.calls = self._behind(set(self.storages))

    def _behind(self, live: set[int]) -> list[_Call]:
        kept = []
        for call in reversed(self.calls):
            if any(view.storage in live for view in call.results):
                live |= call.reads
                kept.append(call)
        return kept[::-1]


class Fixtures:
    def __init__(self) -> None:
        self._log = _Log()
        self._on_cpu = _OnCpu(self._log)

    @contextmanager
    def on_the_cpu(self) -> Iterator[None]:
        with patch.object(torch, "Generator", _Generator), self._on_cpu, self._log:
            yield

    @contextmanager
    def set_aside(self) -> Iterator[None]:
        """For the time of a check."""
        self._log.forget_the_dead()
        with modes_removed(self._on_cpu, self._log):
            yield

    @contextmanager
    def refusing_the_gpu(self) -> Iterator[None]:
        """For a test that runs as usual, with its usual random numbers."""
        with patch.object(self._on_cpu, "refuses", True), modes_removed(self._log):
            yield

    def replay(self, recording: Recording) -> None:
        buffers: dict[int, Buffer] = {}
        for call in self._log.calls:
            with unrecorded():
                args, named = tree_map_only(_View, lambda x: buffers[x.storage].view(*x.layout), call.arguments)
            drawing = patch.multiple(recording, next_seed=call.seed, draws_as_usual=call.seed in self._log.read_seeds)
            with placed_at(call.line), drawing, torch.no_grad():
                results = tensors_in(call.op(*args, **named | ({"device": "meta"} if "device" in named else {})))
                for view, result in zip(call.results, results, strict=False):
                    if view.storage not in buffers:
                        dtype, shape, strides, offset = view.layout
                        laid_out = torch.empty_strided(shape, strides, dtype=dtype, device="meta").copy_(result)
                        if offset != 0:
                            recording.give_up(f"the result of {call.op} outside a test is not modelled")
                        buffers[view.storage] = unrecorded()(pointer_to)(laid_out).buffer
        with unrecorded():
            for number, storage in list(self._log.storages.items()):
                buffers[number].place = place_meant_for(storage)
                recording.interface.bind(torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage), buffers[number])
