"""Does in the caller's process what every fork of it would otherwise do again.

PyTorch and Triton take seconds over their first operation and their first launch, and libraries over their imports.
None of that can be interrupted here, so it comes in steps, between which the clock is read.
"""

import importlib
import importlib.util
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Set
from contextlib import suppress
from functools import partial
from importlib.machinery import ModuleSpec
from itertools import islice
from pathlib import Path

import torch

from .capture import compiled
from .capture.machine import chosen_device, recording_launches, seeing
from .capture.paths import record
from .errors import is_in_standard_library, user_line
from .functions import Functions
from .inputs import tensor
from .options import Session

Module = tuple[str, str]
"""Its name and its file."""


def _trace(function: Callable[[torch.Tensor], object], cache: Path) -> None:
    functions = Functions({"candidate": function}, [tensor(1)], False, user_line())
    functions.declare(())
    with recording_launches(chosen_device(), cache):
        record(functions.bodies()["candidate"], functions.interface)


def _launch(cache: Path) -> None:
    if "triton" in sys.modules:
        from .warming_kernel import launch

        _trace(launch, cache)


_STEPS: list[Callable[[Path], object]] = [
    lambda _: importlib.import_module("sympy"),
    lambda _: importlib.import_module("kerneq.checking"),
    partial(_trace, torch.clone),
    partial(_trace, torch.relu),
    _launch,
]
_done = 0
_times_imported: Counter[Module] = Counter()


def warm_up(session: Session) -> None:
    """Raises `Undecided` if the time runs out. The next check then goes on from there."""
    global _done
    for position, step in list(enumerate(_STEPS))[_done:]:
        session.seconds_left()
        session.show("prepare")
        # It only saves time, and the check will meet any error that concerns it.
        with suppress(Exception):
            step(session.cache())
        _done = position + 1
    session.seconds_left()


def warm_up_inductor(session: Session) -> None:
    """For many checks of compiled code. Its first compilation takes far longer than the next."""
    session.show("prepare")
    with suppress(Exception):
        _trace(torch.compile(lambda x: x.sin()), session.cache())
    compiled.forget()


def imported_since(count: int) -> set[Module]:
    """Since there were that many. The others are not touched, since a fork would have to copy their pages."""
    names = list(islice(reversed(sys.modules), max(len(sys.modules) - count, 0)))
    specs = (inspect.getattr_static(sys.modules[name], "__spec__", None) for name in names)
    return {
        (spec.name, spec.origin) for spec in specs if isinstance(spec, ModuleSpec) and spec.origin and spec.has_location
    }


def _is_harmless(name: str, file: str) -> bool:
    package = name.partition(".")[0]
    return is_in_standard_library(file) or package in ("kerneq", "mpmath", "numpy", "sympy", "torch", "triton")


def follow(modules: Set[Module], session: Session) -> None:
    """Imports what two forks have now imported. A process that makes only one check is spared that.

    A module of the user's may change PyTorch, or never finish, so it stays in the fork.
    """
    _times_imported.update(module for module in modules if _is_harmless(*module))
    for name, file in sorted(module for module in modules if _times_imported[module] > 1):
        with suppress(Exception), seeing(chosen_device()):
            session.seconds_left()
            package = name.rpartition(".")[0]
            found = importlib.util.find_spec(name) if not package or package in sys.modules else None
            if found is not None and found.origin == file:
                importlib.import_module(name)
