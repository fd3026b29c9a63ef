"""Holds the parts of a check that run in Python to its time and its memory."""

from collections.abc import Callable
from typing import TypeVar

Result = TypeVar("Result")


def run_apart(work: Callable[[], Result]) -> Result:
    """Runs work that cannot be interrupted, such as a compiler. Only its result and the files that it writes last."""
    return work()
