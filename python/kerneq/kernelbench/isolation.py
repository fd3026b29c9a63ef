"""Keeps what a solution does to PyTorch from the reference, and from whatever runs after the check.

This is for honest accidents and lazy cheats. It is no sandbox.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from unittest.mock import patch

import torch

from ..errors import Undecided
from ..internals import default_device

_CLASSES = [torch.Tensor, *(each for each in vars(torch.nn).values() if isinstance(each, type))]
_OWNERS: list[Any] = [torch, torch.linalg, torch.special, torch.nn, torch.nn.functional, *_CLASSES]
_PATCHED_BY_PYTORCH = [(torch, "manual_seed"), (torch.nn.Module, "__init__"), (torch.nn.Module, "__setstate__")]
"""When its compiler is imported."""


def _undo(before: list[dict[str, Any]]) -> list[str]:
    """Gives the names of the functions that had been replaced."""
    replaced = []
    for owner, old in zip(_OWNERS, before, strict=True):
        for name, value in list(vars(owner).items()):
            if old.get(name) is value or (owner, name) in _PATCHED_BY_PYTORCH:
                continue
            if callable(old.get(name)):
                setattr(owner, name, old[name])
            elif name not in old and isinstance(owner, type) and any(hasattr(base, name) for base in owner.__bases__):
                delattr(owner, name)
            else:
                continue
            replaced.append(f"{owner.__name__}.{name}")
    return replaced


@contextmanager
def isolated() -> Iterator[None]:
    """Raises `Undecided` at the end if a function of PyTorch was replaced, since the reference may have called it."""
    set_device = torch.set_default_device
    with ExitStack() as undo:
        undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        undo.callback(set_device, default_device())
        undo.enter_context(patch.object(torch, "set_default_device", partial(_set_on_cpu, set_device)))
        before = [dict(vars(owner)) for owner in _OWNERS]
        try:
            yield
        finally:
            replaced = _undo(before)
    if replaced:
        raise Undecided(f"the solution replaces {', '.join(replaced)}, which can change what the reference computes")


def _set_on_cpu(set_device: Any, device: object) -> None:
    set_device(None if device is None else "cpu")
