"""What goes wrong, and the line of the user's code where it does."""

import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from types import FrameType, TracebackType

from ._native import InputError, Undecided

__all__ = [
    "InputError",
    "Line",
    "Undecided",
    "is_in_standard_library",
    "line_of_error",
    "placed_at",
    "require_torch",
    "user_line",
]


@dataclass(frozen=True)
class Line:
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"


def require_torch() -> None:
    if importlib.util.find_spec("torch") is None:
        raise InputError('this needs PyTorch: pip install "kerneq[torch]", or "kerneq[triton]" for Triton as well')


@cache
def _standard_library() -> str:
    return sysconfig.get_path("stdlib") + os.sep


def is_in_standard_library(file: str) -> bool:
    return file.startswith(_standard_library()) and "-packages" not in file


def _is_users(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    if module.partition(".")[0] in ("kerneq", "torch", "triton", "einops") or module.endswith(".libentry"):
        return False
    file = frame.f_code.co_filename
    is_generated = file.startswith("<") and "__name__" not in frame.f_globals
    return not is_in_standard_library(file) and not file.startswith("<frozen") and not is_generated


_PLACE: ContextVar[Line | None] = ContextVar("place", default=None)


@contextmanager
def placed_at(line: Line) -> Iterator[None]:
    """For what kerneq does on behalf of a line that is not on the stack, such as one of a check file."""
    token = _PLACE.set(line)
    try:
        yield
    finally:
        _PLACE.reset(token)


def user_line() -> Line:
    """The innermost line on the stack that is outside kerneq, PyTorch and Triton."""
    if (placed := _PLACE.get()) is not None:
        return placed
    frame = sys._getframe(1)
    while frame.f_back is not None and not _is_users(frame):
        frame = frame.f_back
    return Line(frame.f_code.co_filename, frame.f_lineno or 0)


def line_of_error(error: BaseException) -> Line | None:
    """The innermost such line that an exception passed through."""
    found = None
    entry: TracebackType | None = error.__traceback__
    while entry is not None:
        if _is_users(entry.tb_frame):
            found = Line(entry.tb_frame.f_code.co_filename, entry.tb_lineno)
        entry = entry.tb_next
    return found
