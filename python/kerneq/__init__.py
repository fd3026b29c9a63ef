"""Checks that a GPU kernel computes the same function as its reference, for every input, with no GPU."""

import importlib
from typing import TYPE_CHECKING, Any

from . import _native
from .api import (
    NotEquivalent,
    assert_equivalent,
    bound,
    bound_file,
    check,
    check_across,
    check_file,
    configured,
    device,
)
from .errors import InputError, Line, require_torch
from .options import Options
from .programs import run
from .report import Access, Report

if TYPE_CHECKING:
    from .inputs import Input, tensor
    from .kernels import Kernel
    from .sweeping.api import Slurm, sweep
    from .sweeping.outcome import Sweep

__version__ = _native.version
__all__ = [
    "Access",
    "Input",
    "InputError",
    "Kernel",
    "Line",
    "NotEquivalent",
    "Options",
    "Report",
    "Slurm",
    "Sweep",
    "assert_equivalent",
    "bound",
    "bound_file",
    "check",
    "check_across",
    "check_file",
    "configured",
    "device",
    "run",
    "sweep",
    "tensor",
]

_NEED_TORCH = {"Input": ".inputs", "tensor": ".inputs", "Kernel": ".kernels"}
_SLOW_TO_IMPORT = {"Slurm": ".sweeping.api", "sweep": ".sweeping.api", "Sweep": ".sweeping.outcome", **_NEED_TORCH}


def __getattr__(name: str) -> Any:
    if name not in _SLOW_TO_IMPORT:
        raise AttributeError(f"module 'kerneq' has no attribute '{name}'")
    if name in _NEED_TORCH:
        require_torch()
    return getattr(importlib.import_module(_SLOW_TO_IMPORT[name], __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
