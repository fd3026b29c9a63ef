"""Keeps what a solution does to PyTorch from the reference, and from whatever runs after the check.

This is for honest accidents and lazy cheats. It is no sandbox.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial, wraps
from types import ModuleType
from typing import Any, NoReturn
from unittest.mock import patch

import torch

from ..capture.recording import active
from ..errors import Undecided
from ..internals import default_device

_CLASSES = [torch.Tensor, *(each for each in vars(torch.nn).values() if isinstance(each, type))]
_OWNERS: list[Any] = [torch, torch.linalg, torch.special, torch.nn, torch.nn.functional, *_CLASSES]
_PATCHED_BY_PYTORCH = [(torch, "manual_seed"), (torch.nn.Module, "__init__"), (torch.nn.Module, "__setstate__")]
"""When its compiler is imported."""


def _undo(before: dict[Any, dict[str, Any]]) -> list[str]:
    """Gives the names of the functions that had been replaced."""
    replaced = []
    for owner, old in before.items():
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
def _unchanged(owners: list[Any]) -> Iterator[None]:
    """Raises `Undecided` at the end if a function of theirs was replaced, since the reference may call it."""
    before = {owner: dict(vars(owner)) for owner in owners}
    try:
        yield
    finally:
        replaced = _undo(before)
    if replaced:
        raise Undecided(f"the solution replaces {', '.join(replaced)}, which can change what the reference computes")


def _refuse_hook(*_: Any, **__: Any) -> NoReturn:
    raise Undecided("the solution hooks every module, which can change what the reference computes")


@contextmanager
def loading_solution(problem: ModuleType) -> Iterator[None]:
    """The reference runs next, so a solution could have put a function back by the end of the check."""
    classes = [each for each in vars(problem).values() if isinstance(each, type)]
    hooks = dict.fromkeys(("register_module_forward_hook", "register_module_forward_pre_hook"), _refuse_hook)
    with patch.dict(vars(torch.nn.modules.module), hooks), _unchanged([*_OWNERS, problem, *classes]):
        yield


def with_pytorchs_kernels(forward: Callable[..., Any]) -> Callable[..., Any]:
    """A solution may register its own in their place, with `torch.library`."""

    @wraps(forward)
    def run(*args: Any, **named: Any) -> Any:
        with active().keeping_to_pytorch():
            return forward(*args, **named)

    return run


@contextmanager
def isolated() -> Iterator[None]:
    set_device = torch.set_default_device
    with ExitStack() as undo:
        undo.callback(torch.set_grad_enabled, torch.is_grad_enabled())
        undo.callback(torch.set_default_dtype, torch.get_default_dtype())
        undo.callback(set_device, default_device())
        undo.enter_context(patch.object(torch, "set_default_device", partial(_set_on_cpu, set_device)))
        with _unchanged(_OWNERS):
            yield


def _set_on_cpu(set_device: Any, device: object) -> None:
    set_device(None if device is None else "cpu")
