"""Writes down the ATen calls that PyTorch's OpInfo samples make, of the operators that FlagGems replaces."""

import itertools
import pickle
import random
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from .cases import laid_out, tensors_of
from .libraries import BUILD, LIBRARIES

FILE = BUILD / "opinfo-calls.pickle"
_MOST_ELEMENTS = 1000
_MOST_SAMPLES = 60
_MOST_CALLS = 12


@dataclass(frozen=True)
class Sample:
    """Integers keep their values, and floats their sign if they all have one."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    values: Any
    is_positive: bool

    @staticmethod
    def of(tensor: torch.Tensor) -> "Sample":
        values = None if tensor.is_floating_point() else tensor.tolist()
        return Sample(tuple(tensor.shape), tensor.dtype, values, values is None and bool((tensor > 0).all()))

    def drawn(self, layout: str) -> torch.Tensor:
        if self.values is not None:
            return laid_out(torch.tensor(self.values, dtype=self.dtype, device="cuda").view(self.shape), layout)
        tensor = torch.empty(self.shape, dtype=self.dtype, device="cuda")
        return laid_out(tensor.uniform_(0.125, 1) if self.is_positive else tensor.normal_(), layout)


class _Listener(TorchDispatchMode):
    def __init__(self, names: set[str]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._names = names
        self.calls: defaultdict[str, dict[str, Any]] = defaultdict(dict)

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        name, named = func.__name__.removesuffix(".default"), dict(kwargs or {})
        if name not in self._names:
            with self:
                result = func.decompose(*args, **named)
            return func(*args, **named) if result is NotImplemented else result
        tensors = tensors_of(tree_leaves((args, named)))
        is_plain = all(
            x.layout == torch.strided and not x.is_complex() and x.numel() <= _MOST_ELEMENTS for x in tensors
        )
        call = tensors and is_plain and tree_map_only(torch.Tensor, Sample.of, (args, named))
        result = func(*args, **named)
        if call and torch.Tag.nondeterministic_seeded not in func.tags:
            self.calls[name].setdefault(str(tree_map_only(Sample, lambda each: each.shape, call)), call)
        return result


def _run(op: Any, sample: Any, listener: _Listener) -> None:
    """In inference mode, a composite operator is seen before it is decomposed."""
    with suppress(Exception), torch.inference_mode(), listener:
        op(sample.input, *sample.args, **sample.kwargs)
    with suppress(Exception), torch.inference_mode():
        copy = sample.input.clone()
        with listener:
            op.inplace_variant(copy, *sample.args, **sample.kwargs)
    with suppress(Exception):
        result = tensors_of(op(sample.input.requires_grad_(), *sample.args, **sample.kwargs))[0]
        incoming = torch.randn_like(result)
        with listener:
            result.backward(incoming)


def main() -> None:
    from torch.testing._internal.common_methods_invocations import op_db

    table = (LIBRARIES["flag-gems"].folder / "flag_gems" / "__init__.py").read_text().partition("_FULL_CONFIG = ")[2]
    names = set(re.findall(r'\(\s*"([\w.]+)",', table))
    stems = {re.sub(r"^_|native_|linalg_|special_|_with_indices|_forward|_?(\..*)?$", "", name) for name in names}
    listener = _Listener(names)
    for op in op_db:
        if op.name.rpartition(".")[2] in {*stems, "interpolate", "logsigmoid"} and not op.name.startswith("masked."):
            dtype = torch.float32 if op.supports_dtype(torch.float32, "cpu") else torch.int64
            for sample in itertools.islice(op.sample_inputs("cpu", dtype, set_seed=False), _MOST_SAMPLES):
                _run(op, sample, listener)
    chosen = {
        name: random.Random(name).sample(list(calls.values()), min(len(calls), _MOST_CALLS))
        for name, calls in sorted(listener.calls.items())
    }
    FILE.write_bytes(pickle.dumps(chosen))
