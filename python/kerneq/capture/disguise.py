"""Makes stand-ins claim to be on a GPU, and turns every tensor that the user's code makes or touches into one.

To PyTorch's C++ they stay on the `meta` device: a fake `cuda` one makes indexing raise and autograd abort.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _device
from torch.utils._pytree import tree_leaves, tree_map_only

from ..lowering.attention import scaled_dot_product_attention
from ..program import pointer_to
from .cuda import GPU
from .recording import Recording

_CLAIMS = {
    getattr(torch.Tensor, name).__get__: value
    for name, value in {"device": GPU, "is_cuda": True, "is_meta": False, "is_cpu": False}.items()
} | {
    torch.Tensor.get_device: 0,
    torch.Tensor.is_pinned: False,
    torch.Tensor.record_stream: None,
    torch._cudnn_rnn_flatten_weight: None,
}
_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray, torch.Tensor.new_tensor)
_HOST_VIEWS = (torch.Tensor.tolist, torch.Tensor.numpy, torch.Tensor.__array__)


def _is_device(value: object) -> bool:
    return isinstance(value, torch.device | str | int) and not isinstance(value, bool)


def _typed(tensor: torch.Tensor, dtype: Any = None, **_: Any) -> torch.Tensor | str:
    """`Tensor.type`, whose names have the device in them."""
    if dtype is None:
        return tensor.type().replace(".meta.", ".cuda.")
    if isinstance(dtype, str):
        dtype = getattr(torch, dtype.rpartition(".")[2])
    return tensor.to(dtype if isinstance(dtype, torch.dtype) else dtype.dtype)


class Disguise(TorchFunctionMode):
    def __init__(self, recording: Recording) -> None:
        super().__init__()
        self._recording = recording

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func in _CLAIMS:
            return _CLAIMS[func]
        with self._recording.noting_doubts():
            with torch._C._DisableTorchDispatch():
                args, named = tree_map_only(torch.Tensor, self._recording.adopt, (args, dict(kwargs or {})))
            self._recording.uses_autocast |= torch.is_autocast_enabled("cuda")
            lacks_device = func in _device._device_constructors() and named.get("device") is None
            if named.get("device") is not None or lacks_device:
                named["device"] = "meta"
            is_pinned = named.pop("pin_memory", False)
            result = self._call(func, args, named)
            if lacks_device and not (is_pinned or _device.CURRENT_DEVICE or any(map(torch.is_tensor, args))):
                self._recording.on_host.add(pointer_to(result).buffer)
            elif func in (torch.Tensor.cuda, torch.Tensor.pin_memory, torch.Tensor.to, torch.Tensor.type_as):
                self._recording.on_host.discard(pointer_to(result).buffer)
            return result

    def _call(self, func: Callable[..., Any], args: Sequence[Any], named: dict[str, Any]) -> Any:
        if func in (torch.Tensor.cuda, torch.Tensor.pin_memory):
            return args[0]
        if func is torch.Tensor.cpu:
            return args[0].clone()
        if func is torch.Tensor.to and len(args) > 1 and _is_device(args[1]):
            to_host = str(args[1]) == "cpu"
            return func(args[0].clone() if to_host else args[0], "meta", *args[2:], **named)
        if func is torch.Tensor.type:
            return _typed(*args, **named)
        if func in _FROM_DATA and not isinstance(args[-1] if args else None, torch.Tensor):
            return self._from_data(func, args, named)
        if func in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            return func(args[0], self._subscripts(args[1]), *args[2:])
        if func in _HOST_VIEWS:
            return func(args[0].detach().to("cpu"), *args[1:], **named)
        if func is torch.Tensor.__bool__ and args[0].numel() == 1:
            return args[0].bool().item()
        if func is torch.Tensor.__format__:
            return repr(args[0])
        if func is torch.nn.functional.scaled_dot_product_attention:
            return scaled_dot_product_attention(*args, **named)
        return func(*args, **named)

    def _from_data(self, func: Callable[..., Any], args: Sequence[Any], named: dict[str, Any]) -> torch.Tensor:
        """On the `meta` device, the numbers would be lost."""
        if func is torch.Tensor.new_tensor:
            func, args, named = torch.tensor, args[1:], {"dtype": args[0].dtype} | named
        if any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(args)):
            args = tree_map_only(torch.Tensor, lambda element: element.detach().to("cpu"), args)
        with torch._C._DisableTorchDispatch():
            values = func(*args, **named | {"device": "cpu"})
            return self._recording.constant(values).requires_grad_(values.requires_grad)

    def _subscripts(self, subscript: Any) -> Any:
        leaves = tree_leaves(subscript)
        if isinstance(subscript, tuple):
            return tuple(self._subscripts(list(part) if isinstance(part, tuple) else part) for part in subscript)
        if isinstance(subscript, list) and not all(isinstance(leaf, int) for leaf in leaves):
            return self._subscripts(tuple(subscript))
        if isinstance(subscript, list | range) or type(subscript).__name__ == "ndarray":
            return self._from_data(torch.tensor, [subscript], {} if len(subscript) else {"dtype": torch.int64})
        return subscript
