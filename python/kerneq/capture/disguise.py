"""Makes stand-ins claim to be on a GPU, and turns every tensor that the user's code makes or touches into one.

To PyTorch's C++ they stay on the `meta` device: a fake `cuda` one makes indexing raise and autograd abort.
"""

import numbers
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import torch
from torch.nn import functional as F
from torch.overrides import TorchFunctionMode

from ..internals import (
    CONSTRUCTORS,
    HOST_VIEWS,
    cudnn_rnn_flatten_weight,
    default_device,
    dense_mask,
    differentiating_under,
    tree_leaves,
    tree_map_only,
    without_dispatch_modes,
)
from ..lowering.attention import scaled_dot_product_attention
from ..lowering.indexing import one_hot
from ..program import Place, map_tensors, place_of, pointer_to, tensors_in
from .cuda import GPU
from .mirrors import is_borrowed
from .operators import Operators
from .recording import Recording
from .refusals import rehearse

_CLAIMS = {
    getattr(torch.Tensor, name).__get__: value
    for name, value in {"device": GPU, "is_cuda": True, "is_meta": False, "is_cpu": False}.items()
} | {
    torch.Tensor.get_device: 0,
    torch.Tensor.is_pinned: False,
    torch.Tensor.record_stream: None,
    cudnn_rnn_flatten_weight: None,
}
_CLAIMS_ON_CPU = {
    getattr(torch.Tensor, name).__get__: value
    for name, value in {"device": torch.device("cpu"), "is_cuda": False, "is_cpu": True}.items()
} | {torch.Tensor.get_device: -1}
_ABOUT_LAYOUT = {
    *(getattr(torch.Tensor, name).__get__ for name in ("shape", "dtype", "ndim", "requires_grad")),
    *(getattr(torch.Tensor, name) for name in ("size", "stride", "dim", "numel", "element_size", "data_ptr")),
    *(getattr(torch.Tensor, name) for name in ("is_contiguous", "is_floating_point", "storage_offset")),
}
"""Most calls are of these, which a stand-in answers as it is."""
_MOVES = {torch.Tensor.cuda: Place.DEVICE, torch.Tensor.cpu: Place.CPU, torch.Tensor.pin_memory: Place.HOST}
_CONVERSIONS = (*_MOVES, torch.Tensor.to, torch.Tensor.type_as, torch.Tensor.type, torch.as_tensor, torch.asarray)
_FROM_DATA = (torch.tensor, torch.as_tensor, torch.asarray, torch.Tensor.new_tensor)
_BACKWARDS = (torch.Tensor.backward, torch.autograd.backward, torch.autograd.grad)
_ATTENTION = torch.ops.aten.scaled_dot_product_attention.default


def _is_device(value: object) -> bool:
    return isinstance(value, torch.device | str | int) and not isinstance(value, bool)


def _typed(tensor: torch.Tensor, dtype: Any = None, **_: Any) -> torch.Tensor | str:
    """`Tensor.type`, whose names have the device in them."""
    if dtype is None:
        return tensor.type().replace(".meta.", ".cuda.")
    if isinstance(dtype, str):
        dtype = getattr(torch, dtype.rpartition(".")[2])
    return tensor.to(dtype if isinstance(dtype, torch.dtype) else dtype.dtype)


def _place_for(func: Callable[..., Any], args: Sequence[Any], named: Mapping[str, Any]) -> Place:
    """Where the results of a call are."""
    device = named.get("device")
    if func in (torch.Tensor.to, torch.Tensor.type_as, torch.Tensor.type) and len(args) > 1:
        if isinstance(args[1], torch.Tensor):
            return Place.DEVICE if place_of(args[1]) == Place.HOST else place_of(args[1])
        is_named = func is torch.Tensor.to and _is_device(args[1])
        device = args[1] if is_named else GPU if "cuda" in str(args[1]) else device
    if func in _MOVES or named.get("pin_memory"):
        return _MOVES.get(func, Place.HOST)
    if device is not None:
        return Place.CPU if str(device).startswith("cpu") else Place.DEVICE
    places = {place_of(tensor) for tensor in tensors_in((args, named))}
    if not places:
        return Place.UNNAMED if func in CONSTRUCTORS and not default_device() else Place.DEVICE
    return Place.CPU if Place.CPU in places and Place.DEVICE not in places else min(places)


def _is_bias(value: object) -> bool:
    """Its module is slow to import, so that is left to its user."""
    biases = sys.modules.get("torch.nn.attention.bias")
    return biases is not None and isinstance(value, biases.CausalBias)


def _is_tuple_in_disguise(subscript: list[Any]) -> bool:
    """PyTorch takes a short list that has more than numbers in it for one subscript on each axis."""
    return len(subscript) < 32 and not all(isinstance(part, numbers.Number) for part in subscript)


class Disguise(TorchFunctionMode):
    def __init__(self, recording: Recording, undo: ExitStack) -> None:
        super().__init__()
        self._recording = recording
        self.operators = Operators(recording, self, undo)

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func in _CLAIMS:
            return _CLAIMS_ON_CPU[func] if func in _CLAIMS_ON_CPU and place_of(args[0]) == Place.CPU else _CLAIMS[func]
        if func in _ABOUT_LAYOUT and len(args) == 1 and not kwargs and args[0].is_meta:
            return func(args[0])
        with self._recording.noting_doubts():
            if func is F.scaled_dot_product_attention:
                args, kwargs = tree_map_only(_is_bias, dense_mask, (args, kwargs))
            with without_dispatch_modes():
                args, named = map_tensors(self._recording.adopt, (args, dict(kwargs or {})))
            place = _place_for(func, args, named)
            is_placed = func in _CONVERSIONS or func in CONSTRUCTORS or named.get("device") is not None
            self._recording.names_gpu |= is_placed and place == Place.DEVICE and named.get("device") != "meta"
            if named.get("device") is not None or func in CONSTRUCTORS:
                named["device"] = "meta"
            named.pop("pin_memory", None)
            with self._recording.allocating_on(place), self.operators.as_on_a_gpu(func):
                result = self._call(func, args, named)
                is_moved = func in _CONVERSIONS and isinstance(result, torch.Tensor) and place_of(result) != place
                # From one name for the host to another, nothing moves.
                if is_moved and (func is torch.Tensor.pin_memory or Place.DEVICE in (place, place_of(result))):
                    return result.clone()
                return result

    def _call(self, func: Callable[..., Any], args: Sequence[Any], named: dict[str, Any]) -> Any:
        if func in _MOVES:
            return args[0].to(memory_format=named.get("memory_format", torch.preserve_format))
        if func is torch.Tensor.to and len(args) > 1 and _is_device(args[1]):
            return func(args[0], "meta", *args[2:], **named)
        if func is torch.Tensor.type:
            return _typed(*args, **named)
        if func in _FROM_DATA and not isinstance(args[-1] if args else None, torch.Tensor):
            return self._from_data(func, args, named)
        if func in (torch.Tensor.__getitem__, torch.Tensor.__setitem__):
            return func(args[0], self._subscripts(args[1]), *args[2:])
        if func in HOST_VIEWS:
            values = args[0].detach().to("cpu")
            if func is not torch.Tensor.tolist:
                self._recording.mirrors.add(pointer_to(args[0]).buffer, values)
            return func(values, *args[1:], **named)
        if func is torch.Tensor.__bool__ and args[0].numel() == 1:
            return args[0].bool().item()
        if func is torch.Tensor.__format__:
            return repr(args[0])
        if func in (torch.tensor_split, torch.Tensor.tensor_split) and len(args) > 1 and torch.is_tensor(args[1]):
            return func(args[0], args[1].to("cpu"), *args[2:], **named)
        if func in _BACKWARDS:
            with differentiating_under(self):
                return func(*args, **named)
        if func is F.one_hot:
            return one_hot(*args, **named)
        if func is F.scaled_dot_product_attention and not self.operators.kernel_for(_ATTENTION, args, named):
            return self._attention(args, named)
        return func(*args, **named)

    def _attention(self, args: Sequence[Any], named: Mapping[str, Any]) -> torch.Tensor:
        if (cast := self.operators.autocast.cast((_ATTENTION, args, named))) is not None:
            _, args, named = cast
        rehearse(F.scaled_dot_product_attention, (args, named), self._recording.shadows)
        with self._recording.keeping_to_pytorch(), torch.autocast("cuda", enabled=False):
            return scaled_dot_product_attention(*args, **named)

    def _from_data(self, func: Callable[..., Any], args: Sequence[Any], named: dict[str, Any]) -> torch.Tensor:
        """On the `meta` device, the numbers would be lost."""
        if func is torch.Tensor.new_tensor:
            func, args, named = torch.tensor, args[1:], {"dtype": args[0].dtype} | named
        if any(isinstance(leaf, torch.Tensor) for leaf in tree_leaves(args)):
            args = map_tensors(lambda element: element.detach().to("cpu"), args)
        with without_dispatch_modes():
            values = func(*args, **named | {"device": "cpu"})
            stand_in = self._recording.constant(values)
            if is_borrowed(values) and place_of(stand_in) != Place.DEVICE:
                self._recording.mirrors.add(pointer_to(stand_in).buffer, values)
            return stand_in.requires_grad_(values.requires_grad)

    def _subscripts(self, subscript: Any) -> Any:
        if isinstance(subscript, tuple):
            return tuple(map(self._subscript, subscript))
        if isinstance(subscript, list) and _is_tuple_in_disguise(subscript):
            return self._subscripts(tuple(subscript))
        return self._subscript(subscript)

    def _subscript(self, subscript: Any) -> Any:
        if isinstance(subscript, tuple | list | range) or type(subscript).__name__ == "ndarray":
            return self._from_data(torch.tensor, [subscript], {} if len(subscript) else {"dtype": torch.int64})
        return subscript
