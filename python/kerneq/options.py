"""The settings of a check, and the clock and the progress line that go with them."""

import difflib
import math
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Literal, TypedDict

from . import _native
from .errors import InputError, Undecided


class Options(TypedDict, total=False):
    """The keywords that every check takes. All but the last three are those of `kerneq check`."""

    backend: Literal["auto", "cpu", "cuda"]
    threads: int
    timeout: float | None
    """In seconds, for everything: capture, compilation and all configurations."""
    max_memory: int | None
    max_steps: int
    strict: bool
    where_defined: bool
    reals_only: bool
    explain: bool | str | os.PathLike[str] | None
    """List the steps of the verdict, and save the SMT queries in this folder; True stands for `kerneq-queries`."""
    seed: int
    cache: str | os.PathLike[str]
    templates: bool
    assume_converged_warps: bool
    blame: bool
    configurations: int | None
    """Check only this many of the autotuners' configurations, and accept that."""
    tuning_budget: float | None
    """Start no further configuration after this many seconds, and say `unknown`."""
    progress: Callable[[str], object] | None
    """Gets a line whenever there is news. By default, that goes to a terminal or a notebook."""


_OURS = ("timeout", "explain", "configurations", "tuning_budget", "progress")
TUNING_BUDGET = 600.0
QUERIES = "kerneq-queries"
_QUIET_SECONDS = 2.0


_DEFAULTS: ContextVar[tuple[Options, Sequence[int]] | None] = ContextVar("defaults", default=None)


@contextmanager
def defaults(options: Options, survey: Sequence[int] = ()) -> Iterator[None]:
    """For the checks that a swept function makes. `survey` has the values whose guards they are to note."""
    token = _DEFAULTS.set((options, survey))
    try:
        yield
    finally:
        _DEFAULTS.reset(token)


def folder_for_queries(options: Options) -> Path | None:
    given = options.get("explain")
    if not isinstance(given, bool | str | os.PathLike | None):
        raise InputError(f"explain must be True or a folder, and not {given!r}")
    return Path(QUERIES if given is True else given).absolute() if given else None


def bound_options(
    atol: float | None, rtol: float | None, inputs: int | None, exact_reference: bool
) -> _native.BoundOptions:
    wanted = _native.BoundOptions()
    if inputs is not None and not (isinstance(inputs, int) and inputs > 0):
        raise InputError(f"inputs must be a positive integer, and not {inputs!r}")
    wanted.inputs, wanted.exact_reference = inputs or wanted.inputs, exact_reference
    if atol is not None or rtol is not None:
        wanted.tolerate(atol or 0.0, rtol or 0.0)
    return wanted


class Session:
    """One call's options, and how much of its time is left."""

    def __init__(self, options: Options, bound: _native.BoundOptions | None = None) -> None:
        """With `bound`, its checks bound the rounding errors."""
        usual, survey = _DEFAULTS.get() or ({}, ())
        options = usual | options
        for name in options.keys() - Options.__annotations__.keys():
            guesses = difflib.get_close_matches(name, Options.__annotations__, 1)
            raise TypeError(f'there is no option "{name}"' + "".join(f'; did you mean "{g}"?' for g in guesses))
        for name in ("timeout", "configurations", "tuning_budget"):
            value = options.get(name)
            if value is not None and not (isinstance(value, int | float) and value > 0):
                raise InputError(f"{name} must be a positive number, and not {value!r}")
        self.options = options
        self._native = _native_options(options)
        self._native.survey = list(survey)
        self.bound = bound
        self._queries = folder_for_queries(options)
        self._checks = 0
        self._start = time.monotonic()
        self._shown = ""

    def seconds(self) -> float:
        return time.monotonic() - self._start

    def seconds_left(self) -> float:
        """Raises `Undecided` once there are none."""
        timeout = self.options.get("timeout") or math.inf
        left = timeout - self.seconds()
        if left <= 0:
            raise Undecided(f"the time limit of {timeout:g} s was reached")
        return left

    def cache(self) -> Path:
        shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return Path(self.options.get("cache") or os.environ.get("KERNEQ_CACHE_DIR") or shared / "kerneq").absolute()

    def check(self, spec: _native.Spec, label: str = "") -> "_native.Result":
        left = self.seconds_left()
        self._native.timeout = None if math.isinf(left) else left
        self._checks += 1
        if self._queries is not None:
            # Each check numbers its queries from the start.
            self._native.explain = self._queries / (f"check-{self._checks}" if self._checks > 1 else "")

        def on_progress(stage: str, done: int, total: int) -> None:
            self.show(f"{label}{stage}" + (f" {100 * done // total}%" if total else ""))

        if self.bound is not None:
            return _native.bound(spec, self.bound, self._native, on_progress)
        return _native.check(spec, self._native, on_progress)

    def show(self, news: str) -> None:
        """Replaces the progress line; an empty one clears it."""
        if news == self._shown:
            return
        if "progress" in self.options:
            if news and (tell := self.options["progress"]):
                tell(news)
        elif self.seconds() > _QUIET_SECONDS and (sys.stderr.isatty() or "ipykernel" in sys.modules):
            print("\r" + news[:79].ljust(min(len(self._shown), 79)), end="\r", file=sys.stderr, flush=True)
        self._shown = news


def _native_options(options: Options) -> _native.Options:
    native = _native.Options()
    for name, value in options.items():
        if name in _OURS:
            continue
        try:
            setattr(native, name, _native.Backend[str(value)] if name == "backend" else value)
        except (TypeError, KeyError):
            raise InputError(f"{value!r} is no value for the option {name}") from None
    return native
