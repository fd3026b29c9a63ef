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
from ..internals import (
    CONSTRUCTORS,
    DispatchMode,
    default_device,
    is_mutating,
    modes_removed,
    outs_of,
    tree_map_only,
    unrecorded,
)
from ..program import Buffer, map_tensors, pointer_to, tensors_in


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


class _OnCpu(TorchFunctionMode):
    is_for_gpu = False
    refuses = False

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        named = dict(kwargs or {})
        device = named.get("device")
        is_named = _is_gpu(default_device() if device is None and func in CONSTRUCTORS else device)
        is_move = func is torch.Tensor.cuda or (func is torch.Tensor.to and len(args) > 1 and _is_gpu(args[1]))
        if (is_named or is_move) and self.refuses:
            raise NeedsGpu
        if func in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0].clone()
        if is_move:
            args = (args[0], "cpu", *args[2:])
        named.pop("pin_memory", None)
        self.is_for_gpu = is_named
        return func(*args, **named | ({"device": "cpu"} if is_named else {}))


class _Log(DispatchMode):
    def __init__(self, on_cpu: _OnCpu) -> None:
        super().__init__()
        self._on_cpu = on_cpu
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
        is_real = all(each.is_cpu and each.layout == torch.strided for each in tensors)
        is_real &= str(named.get("device") or "cpu") == "cpu"
        if not is_real or func.is_view or not (is_random(func) or any(map(self._view, tensors))):
            return func(*args, **named)
        line = user_line()
        changed = tensors_in([named[out] for out in outs_of(func)] or args[:1]) if is_mutating(func) else []
        for target in changed:
            if self._view(target) is None:
                whole = target.new_empty(0).set_(target.untyped_storage())
                self.calls.append(
                    _Call(torch.clone, ([whole.clone()], {}), [self._logged(whole)], frozenset(), None, line)
                )
        seed = next_seed(named.get("generator"), self._on_cpu.is_for_gpu) if is_random(func) else None
        named |= {"generator": None} if "generator" in named else {}
        arguments = map_tensors(lambda each: self._view(each) or each.clone(), (args, named))
        reads = frozenset(view.storage for view in map(self._view, tensors) if view)
        with seeded(seed or 0):
            results = func(*args, **named)
        made = [self._logged(each) for each in tensors_in(results) or changed]
        self.calls.append(_Call(func, arguments, made, reads, seed, line))
        return results

    def forget_the_dead(self) -> None:
        live, kept = set(self.storages), []
        for call in reversed(self.calls):
            if any(view.storage in live for view in call.results):
                live |= call.reads
                kept.append(call)
        self.calls = kept[::-1]


class Fixtures:
    def __init__(self) -> None:
        self._on_cpu = _OnCpu()
        self._log = _Log(self._on_cpu)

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
            with placed_at(call.line), patch.object(recording, "next_seed", call.seed), torch.no_grad():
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
                recording.interface.bind(torch.empty(0, dtype=torch.uint8, device="cpu").set_(storage), buffers[number])
