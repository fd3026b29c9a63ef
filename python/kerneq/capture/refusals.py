"""Asks PyTorch itself whether it accepts a call, since the `meta` device checks far less than a real one.

The call is rehearsed on the CPU, on constant tensors with the operands' types and layouts. An index out of range
depends on the data, so that is left to the lowered kernels.
"""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch

from ..errors import Undecided
from ..internals import OpOverload, parameters_of, tree_map, unrecorded
from ..lowering.values import computed_in
from ..program import Buffer, map_tensors, pointer_to, tensors_in
from .shadows import Shadows

Call = tuple[Sequence[Any], Mapping[str, Any]]

_SMALL = 1 << 14
_LARGEST = 1 << 28
_SIZES = ("size", "output_size", "normalized_shape")
_LACKS_A_TYPE = re.compile(r"not implemented for '(Half|BFloat16|Float8\w+|UInt\d\d)'")
_LACKS_IT_ON_CUDA_TOO = re.compile(r'"(bessel_\w+|erfcx|ndtri)_cpu"')
_ONLY_ON_CUDA = re.compile(r"'CPU' backend|(on|for) CPU|Invalid scaling configuration")


def _twin(call: Call, fill: int, known: Shadows | None = None) -> Call:
    """On the CPU. Views of one buffer still share their memory."""
    memory: dict[Buffer, torch.UntypedStorage] = {}

    def view(tensor: torch.Tensor) -> torch.Tensor:
        buffer = pointer_to(tensor).buffer
        if buffer not in memory:
            flat = None if known is None else known.flat(buffer)
            flat = (
                torch.full([buffer.elements], fill, dtype=buffer.dtype, device="cpu") if flat is None else flat.clone()
            )
            memory[buffer] = flat.untyped_storage()
        empty = torch.empty(0, dtype=tensor.dtype, device="cpu")
        return empty.set_(memory[buffer], tensor.storage_offset(), tensor.shape, tensor.stride())

    twin: Call = map_tensors(view, call)
    return twin


def _miniature(function: Any, call: Call, fill: int, device: str = "cpu") -> Call:
    """With no extent above 2. An expanded axis stays so."""

    def shrunk(tensor: torch.Tensor) -> torch.Tensor:
        shape = [min(extent, 2) for extent in tensor.shape]
        stored = [extent if stride else min(extent, 1) for extent, stride in zip(shape, tensor.stride(), strict=True)]
        return torch.full(stored, fill, dtype=tensor.dtype, device=device).expand(shape)

    args, named = map_tensors(shrunk, (list(call[0]), call[1]))
    for position, name in enumerate(parameters_of(function)[: len(args)] if isinstance(function, OpOverload) else ()):
        if name in _SIZES:
            args[position] = tree_map(lambda extent: extent and min(extent, 2), args[position])
    return args, named


def _error_of(function: Callable[..., Any], call: Call, device: str = "cpu") -> Exception | None:
    args, named = call
    try:
        function(*args, **{**named, "device": device} if "device" in named else named)
    except (RuntimeError, IndexError, ValueError, TypeError) as error:
        if not _LACKS_A_TYPE.search(str(error)) or _LACKS_IT_ON_CUDA_TOO.search(str(error)):
            return None if _ONLY_ON_CUDA.search(str(error)) else error
        # A GPU has more kernels for narrow floats, but none where there is none for float32.
        narrow = [each for each in tensors_in(call) if each.dtype != computed_in(each.dtype)]
        wide = map_tensors(lambda each: each.to(computed_in(each.dtype)), call)
        return error if narrow and "not implemented for 'Float'" in str(_error_of(function, wide, device)) else None
    return None


def _refusal(function: Callable[..., Any], make: Callable[[int], Call]) -> Exception | None:
    """An error that both zeros and ones give: 0 is no divisor, and 1 is not an index of every axis."""
    return _error_of(function, make(0)) and _error_of(function, make(1))


def rehearse(function: Callable[..., Any], call: Call, known: Shadows, results: Any = None) -> bool:
    """Raises what PyTorch would. A large call is first tried in miniature; the result says whether it was in full."""
    with unrecorded(), warnings.catch_warnings(action="ignore"):
        operands = tensors_in(call)
        sizes = [max(each.numel(), pointer_to(each).buffer.elements) for each in (*operands, *tensors_in(results))]
        if max(sizes, default=0) > _SMALL:
            doubt = _refusal(function, partial(_miniature, function, call))
            has_one_type = len({each.dtype for each in operands if each.is_floating_point()}) <= 1
            # What even the `meta` device refuses has shapes that no longer fit together, which says nothing.
            if doubt is None or (has_one_type and _error_of(function, _miniature(function, call, 0, "meta"), "meta")):
                return False
            if max(sizes) > _LARGEST:
                raise Undecided(f"PyTorch may refuse this call of {function}: {doubt}")
        # Concrete operands may be right only as they are, such as counts that must add up to a size.
        if _refusal(function, partial(_twin, call)) and (error := _error_of(function, _twin(call, 1, known))):
            raise error
        return True
