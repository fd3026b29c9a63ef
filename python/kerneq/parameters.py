"""Pairs the parameters of two modules, and lends a module its stand-ins for the time of one call."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch

from .errors import Line, Undecided
from .interface import Interface
from .internals import replace_tensors, uncompiled_name
from .program import Buffer

Named = dict[str, torch.Tensor]

_STATISTICS: dict[str, dict[str, Any]] = {"running_mean": {}, "running_var": {"min": 0}}


def _last(name: str) -> str:
    return name.rpartition(".")[2]


def module_of(side: Any) -> torch.nn.Module | None:
    """Also for a bound method, and for a side in another configuration."""
    for found in (side, getattr(side, "__self__", None), getattr(side, "__wrapped__", None)):
        if isinstance(found, torch.nn.Module):
            return found
    return None


def _named(tensors: Iterable[tuple[str, torch.Tensor]]) -> Named:
    return {uncompiled_name(name): each for name, each in tensors}


def _symbolic(module: torch.nn.Module | None, other: torch.nn.Module | None) -> Named:
    """What training changes, in either module. Other buffers, such as masks and tables, keep their values."""
    if module is None:
        return {}
    trained = {} if other is None else _named(other.named_parameters())
    buffers = _named(module.named_buffers()).items()
    changing = {name: buffer for name, buffer in buffers if name in trained or _last(name) in _STATISTICS}
    return _named(module.named_parameters()) | changing


def _pairs(ours: Named, theirs: Named, notes: list[str]) -> dict[str, str]:
    """By identity, then by name, then by the last part of the name and the shape, where that leaves no choice."""
    pairs: dict[str, str] = {}
    tests: Sequence[Callable[[str, str], bool]] = (
        lambda a, b: ours[a] is theirs[b],
        lambda a, b: a == b and ours[a].shape == theirs[b].shape,
        lambda a, b: _last(a) == _last(b) and ours[a].shape == theirs[b].shape,
    )
    for test in tests:
        fits = [(a, b) for a in ours if a not in pairs for b in theirs if b not in pairs.values() and test(a, b)]
        for a, b in fits:
            if sum(a == other or b == another for other, another in fits) == 1:
                pairs[a] = b
                if test is tests[-1]:
                    notes.append(f"the reference's parameter {a} is the candidate's {b}")
    left = [name for name in ours if name not in pairs], [name for name in theirs if name not in pairs.values()]
    if all(left):
        raise Undecided(
            f"the parameters cannot be paired by name and shape: the reference has {', '.join(left[0])}, "
            f"and the candidate has {', '.join(left[1])}"
        )
    return pairs


def declare_parameters(
    interface: Interface, reference: Any, candidate: Any, line: Line
) -> dict[Buffer, list[torch.Tensor]]:
    """The symbolic buffers, each with the tensors that it stands for."""
    first, second = module_of(reference), module_of(candidate)
    ours, theirs = _symbolic(first, second), _symbolic(second, first)
    pairs = _pairs(ours, theirs, interface.assumptions)
    groups = [(name, [real, *([theirs[pairs[name]]] if name in pairs else [])]) for name, real in ours.items()]
    groups += [(name, [real]) for name, real in theirs.items() if name not in pairs.values()]
    declared = {}
    for name, reals in groups:
        if len({(real.dtype, real.stride()) for real in reals if real.numel() > 1}) > 1:
            raise Undecided(f"the parameter {name} has another type or layout in the candidate")
        buffer = Buffer(reals[0].dtype, tuple(reals[0].shape), reals[0].stride(), line)
        declared[interface.declare(buffer, name, "in", **_STATISTICS.get(_last(name), {}))] = reals
        for real in reals:
            if real.storage_offset() == 0 and real.untyped_storage().nbytes() == buffer.size:
                interface.bind(real, buffer)
    return declared


@contextmanager
def lent(side: Any, stand_in: Callable[[torch.Tensor], torch.Tensor]) -> Iterator[None]:
    """Whatever the call sets on the module, such as a cache, is undone as well."""
    root = module_of(side)
    saved = [(module, dict(vars(module))) for module in ([] if root is None else root.modules())]
    try:
        for module, _ in saved:
            replace_tensors(module, stand_in)
        yield
    finally:
        for module, state in saved:
            vars(module).clear()
            vars(module).update(state)
