"""Holds the parts of a check that run in Python to its time and its memory, in a forked process that can be killed.

No exception is thrown into the user's code, so none can be caught there, and no patch is left half undone.
"""

import gc
import os
import pickle
import random
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from . import _native
from .errors import Undecided
from .outcomes import Outcome

Result = TypeVar("Result")

_tell_parent: Callable[[str], None] | None = None


class Limits:
    """Those of one call, which count from when this is made."""

    def __init__(self, options: _native.Options, show: Callable[[str], None] = lambda _: None) -> None:
        self.options, self._show = options, show
        self._start = time.monotonic()
        self._reached: str | None = None

    def seconds(self) -> float:
        return time.monotonic() - self._start

    def is_held(self) -> bool:
        """Whether this process is apart already, under limits as tight as these."""
        return _native.is_held(self.options, self.seconds())

    def show(self, news: str) -> None:
        """Shows progress in the process that made the call."""
        (_tell_parent or self._show)(news)

    @contextmanager
    def in_force(self) -> Iterator[None]:
        """For `run_apart`. If that is cut short, this raises `Undecided`, even if the user's code has caught it."""
        token = _CURRENT.set(self)
        try:
            yield
        except Exception:
            if self._reached is None:
                raise
        finally:
            _CURRENT.reset(token)
        if self._reached is not None:
            raise Undecided(self._reached)

    def run_apart(self, work: Callable[[], Result], stage: str) -> Result:
        def in_child(tell: Callable[[str], None]) -> bytes:
            _settle_in(tell)
            random.setstate(drawn)  # Python seeds a fork anew.
            tell(stage)
            outcome = Outcome.of(work)
            _flush()
            return pickle.dumps(outcome)

        _flush()
        drawn = random.getstate()
        try:
            state = _native.run_apart(in_child, self.options, self.seconds(), lambda news, *_: self.show(news))
        except Undecided as reason:
            self._reached = str(reason)
            raise
        outcome: Outcome[Result] = pickle.loads(state)
        return outcome.again()


_CURRENT: ContextVar[Limits | None] = ContextVar("limits", default=None)


def run_apart(work: Callable[[], Result], stage: str = "compile") -> Result:
    """Runs work that cannot be interrupted, such as a compiler, under the limits of the current check.

    Only its result, which must be picklable, and the files that it writes outside TMPDIR last. What it raises is raised
    here, and so is `Undecided` at a limit. Every process that it has started ends with it.
    """
    if is_apart():
        return work()
    return (_CURRENT.get() or Limits(_native.Options())).run_apart(work, stage)


def is_apart() -> bool:
    """Whether this is a process that `run_apart` has forked."""
    return _tell_parent is not None


@contextmanager
def temporary_folder() -> Iterator[Path]:
    """It is removed even if a signal ends the process. That waits for the block, which must be brief or run apart."""
    with _native.DeferredSignals(), tempfile.TemporaryDirectory(prefix="kerneq-") as folder:
        yield Path(folder)


def _settle_in(tell: Callable[[str], None]) -> None:
    global _tell_parent
    _tell_parent = tell
    # To collect what was inherited would copy all of its pages, and could remove the parent's temporary files.
    gc.freeze()
    with suppress(RuntimeError):
        tempfile.tempdir = os.environ["TMPDIR"] = str(_native.temporary_folder())
    if torch := sys.modules.get("torch"):
        # OpenMP would wait for the threads of its pool, which a fork does not have.
        torch.set_num_threads(1)


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError, OSError, ValueError):
            stream.flush()
