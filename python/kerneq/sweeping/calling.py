"""Holds a swept function to a point's limits, in a fork of the worker.

What a fork imports is lost with it. So where the function may use PyTorch, the worker warms that up itself, and the
time and the memory of that count against no point.
"""

import sys
from collections.abc import Callable
from typing import TypeVar

from ..options import Options, Session

Result = TypeVar("Result")

_has_needed_torch = False


def held_call(options: Options, work: Callable[[], Result]) -> Result:
    """Raises `Undecided` at a limit."""
    global _has_needed_torch
    if not _has_needed_torch and not _has_torch():
        result, _has_needed_torch = Session(options).limits.run_apart(lambda: (work(), _has_torch()), "capture")
        return result
    from .. import warming

    warming.warm_up(unhurried := Session(options | {"timeout": None}))
    before = len(sys.modules)
    result, imported = Session(options).limits.run_apart(lambda: (work(), warming.imported_since(before)), "capture")
    warming.follow(imported, unhurried)
    return result


def _has_torch() -> bool:
    return sys.modules.get("torch") is not None
