"""The calls that are tried for one of PyTorch's `OpInfo`s."""

import itertools
import math
import random
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest.mock import patch

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_map_only

from kerneq.program import tensors_in

from .differences import is_comparable

OPERATIONS: dict[str, Any] = {op.full_name: op for op in op_db if "empty" not in op.name and "jiterator" not in op.name}
"""But for those whose results are uninitialised, and those that only a GPU runs."""

_TYPES = (torch.float64, torch.float32, torch.float16, torch.int64, torch.int8, torch.bool)
_SPECIAL = (math.inf, -math.inf, math.nan, 0.0, -0.0, 1.0, -1.0)
_MOST_ELEMENTS = 600
_MOST_DRAWN = 200


@dataclass(frozen=True)
class Call:
    name: str
    """The operation, the kind of call and the sample's number, with slashes between."""
    function: Callable[..., Any]
    args: tuple[Any, ...]
    named: dict[str, Any]


def _drawn(make: Callable[[], Iterable[Any]]) -> Iterator[tuple[int, tuple[Any, ...], dict[str, Any]]]:
    """PyTorch cannot make every sample in a type that the operation lacks."""
    torch.default_generator.manual_seed(0)
    # PyTorch seeds each sample, which for a GPU that is not there formats the stack.
    with suppress(Exception), patch.object(torch, "manual_seed", torch.default_generator.manual_seed):
        for number, entry in enumerate(itertools.islice(make(), _MOST_DRAWN)):
            sample = getattr(entry, "sample_input", entry)
            args, named = (sample.input, *sample.args), dict(sample.kwargs)
            tensors = tensors_in((args, named))
            if all(t.layout == torch.strided and not t.is_complex() and t.numel() <= _MOST_ELEMENTS for t in tensors):
                yield number, args, named


def _with_special_values(chance: random.Random, tensor: torch.Tensor) -> torch.Tensor:
    """A few at a time, since one NaN hides all else in a reduction. Some tensors get a whole row of one."""
    if not tensor.is_floating_point() or tensor.numel() == 0:
        return tensor
    values, kinds = tensor.clone(memory_format=torch.contiguous_format), chance.sample(_SPECIAL, 3)
    for place in chance.sample(range(values.numel()), -(-values.numel() // 3)):
        values.view(-1)[place] = chance.choice(kinds)
    if tensor.dim() > 1 and chance.random() < 0.5:
        values[(0,) * (tensor.dim() - 1)] = chance.choice(_SPECIAL)
    return values


def _gradients(op: Any, *args: Any, **named: Any) -> Any:
    with torch.enable_grad():
        leaves = [each.requires_grad_() for each in tensors_in(args) if each.is_floating_point()]
        outs = [out for out in tensors_in(op(*args, **named)) if out.requires_grad]
        ramps = [(torch.arange(out.numel(), device=out.device) % 7 - 2).to(out.dtype).view(out.shape) for out in outs]
        return [each for each in torch.autograd.grad(outs, leaves, ramps, allow_unused=True) if each is not None]


def _into_another_type(op: Any, *args: Any, **named: Any) -> Any:
    device = tensors_in(args)[0].device
    return op(*args, **named, out=torch.empty(0, dtype=torch.float64, device=device))


def _kinds(op: Any) -> Iterator[tuple[str, Callable[..., Any], Callable[[], Iterable[Any]]]]:
    def samples(dtype: torch.dtype) -> Callable[[], Iterable[Any]]:
        return partial(op.sample_inputs, "cpu", dtype)

    for dtype in _TYPES:
        # A type that neither device has must be refused. Where only one has it, the CPU is no witness for the GPU.
        if op.supports_dtype(dtype, "cpu") == op.supports_dtype(dtype, "cuda"):
            yield str(dtype).removeprefix("torch."), op, samples(dtype)
    if op.supports_dtype(torch.float64, "cpu"):
        yield "special", op, samples(torch.float64)
        if op.supports_autograd:
            yield "gradient", partial(_gradients, op), samples(torch.float64)
    for dtype in (torch.float32, torch.int64):
        if op.supports_dtype(dtype, "cpu") and op.inplace_variant is not None:
            yield f"in place, {dtype}", op.inplace_variant, samples(dtype)
    if op.supports_out and op.supports_dtype(torch.float32, "cpu"):
        yield "out", partial(_into_another_type, op), samples(torch.float32)
    if op.error_inputs_func is not None:
        yield "error", op, partial(op.error_inputs, "cpu")


def calls(name: str, most: int | None, seed: int, chosen: re.Pattern[str]) -> Iterator[Call]:
    """With `most`, that many of each kind, chosen by the seed."""
    for kind, function, make in _kinds(OPERATIONS[name]):
        if not chosen.search(f"{name}/{kind}"):
            continue
        chance, drawn = random.Random(f"{seed}/{name}/{kind}"), list(_drawn(make))
        for number, args, named in drawn if most is None else chance.sample(drawn, min(most, len(drawn))):
            if kind == "special":
                spoil = partial(_with_special_values, random.Random(f"{seed}/{name}/{number}"))
                args = tree_map_only(torch.Tensor, spoil, args)
            if is_comparable(title := f"{name}/{kind}/{number}"):
                yield Call(title, function, args, named)
