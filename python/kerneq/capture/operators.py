"""Gives stand-ins the kernels that a tensor on a GPU would get: those of autocast, and those that Python registers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any

import torch

from ..internals import (
    Autocast,
    AutogradKernels,
    HigherOrderOperator,
    private_aten,
    registered_kernel,
    unrecorded,
    with_function_modes,
    within_a_kernel,
)
from ..program import Place, place_of, tensors_in
from .recording import Recording


def _is_on_gpu(tensor: torch.Tensor) -> bool:
    with unrecorded():
        return place_of(tensor) != Place.CPU


class Operators:
    def __init__(self, recording: Recording, disguise: AbstractContextManager[Any], undo: ExitStack) -> None:
        self._recording, self.disguise = recording, disguise
        self.autocast = Autocast(_is_on_gpu, undo)
        self.autograd = AutogradKernels(self._is_replaced, disguise, undo)

    def _is_replaced(self, op: Any, args: Sequence[Any], named: Mapping[str, Any]) -> bool:
        """Whether a kernel that is registered for the GPU takes this call."""
        return self._device_for(op, args, named) == "CUDA"

    def _device_for(self, op: Any, args: Sequence[Any], named: Mapping[str, Any]) -> str | None:
        """None for one of PyTorch's operations that is left to PyTorch: our own, a move, or one on the CPU."""
        recording, tensors = self._recording, tensors_in((args, named))
        is_on_gpu = any(map(_is_on_gpu, tensors)) if tensors else recording.place == Place.DEVICE
        if op.namespace != "aten":
            return "CUDA" if is_on_gpu else "CPU"
        is_read = op is private_aten.local_scalar_dense.default or str(named.get("device")) == "cpu"
        is_left = is_read or recording.keeps_to_pytorch or recording.place == Place.CPU
        return "CUDA" if is_on_gpu and not is_left else None

    def kernel_for(self, op: Any, args: Sequence[Any], named: Mapping[str, Any]) -> Callable[..., Any] | None:
        device = self._device_for(op, args, named)
        return None if device is None else registered_kernel(op, device)

    def as_on_a_gpu(self, func: Any) -> AbstractContextManager[None]:
        """Around each call that the user's code makes."""
        self.autograd.update()
        is_cast = torch.is_autocast_enabled("cuda") and not isinstance(func, HigherOrderOperator)
        return self.autocast.applied() if is_cast else nullcontext()

    @contextmanager
    def in_kernel(self) -> Iterator[None]:
        def fall_back(op: Any, *args: Any, **named: Any) -> Any:
            with self._recording.keeping_to_pytorch():
                return op(*args, **named)

        with within_a_kernel(fall_back), with_function_modes(), self.disguise:
            yield
