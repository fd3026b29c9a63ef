"""Puts the stand-ins for a GPU in place, and takes them away again."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch

from ..internals import checkpoints_ignoring_devices, compiler_tells, has_triton, triton_sees, triton_tells
from .compiled import CompilerRecorder
from .cuda import torch_sees
from .devices import DEFAULT_DEVICE, Device, device_named
from .recording import adopted, give_up
from .triton_launches import TritonRecorder

_LOCK = threading.RLock()
"""The patches are of the whole process."""
# So that a fork never inherits the patches of another thread.
os.register_at_fork(before=_LOCK.acquire, after_in_parent=_LOCK.release, after_in_child=_LOCK.release)
_SEEN: list[Device] = []


def chosen_device(name: str | None = None) -> Device:
    """By default, the one that is being seen."""
    return _SEEN[-1] if name is None and _SEEN else device_named(name or DEFAULT_DEVICE)


@contextmanager
def seeing(device: Device) -> Iterator[None]:
    """PyTorch and Triton answer questions about the GPU from a profile."""
    with _LOCK, ExitStack() as patches:
        patches.enter_context(torch_sees(device))
        if has_triton():
            patches.enter_context(triton_sees(device, give_up))
        _SEEN.append(device)
        patches.callback(_SEEN.pop)
        yield


_APPLY = vars(torch.autograd.Function)["apply"]


def apply(function: type, *args: Any, **kwargs: Any) -> Any:
    """Stands for `Function.apply`, which passes through no mode, and would lead autograd to a real tensor."""
    given = (adopted(each) if isinstance(each, torch.Tensor) and each.requires_grad else each for each in args)
    return _APPLY.__get__(None, function)(*given, **kwargs)


@contextmanager
def recording_launches(device: Device, cache: Path) -> Iterator[None]:
    with seeing(device), checkpoints_ignoring_devices(), ExitStack() as patches:
        patches.enter_context(patch.object(torch.autograd.Function, "apply", classmethod(apply)))
        if has_triton():
            patches.enter_context(triton_tells(TritonRecorder(cache), give_up))
        patches.enter_context(compiler_tells(CompilerRecorder(cache)))
        yield
