"""The settings of a check, and the clock and the progress line that go with them."""

import difflib
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NoReturn, TypedDict

from . import _native
from .errors import InputError, Undecided
from .limits import Limits


class Options(TypedDict, total=False):
    """The keywords that every check takes. All but the last three are those of `kerneq check`."""

    backend: Literal["auto", "cpu", "cuda"]
    threads: int
    timeout: float | None
    """In seconds, for everything: capture, compilation and all configurations."""
    max_memory: int | str | None
    """In bytes, or such as "3G"; for what the check adds to the interpreter, with all that it starts."""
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


_OURS = ("configurations", "tuning_budget", "progress")
TUNING_BUDGET = 600.0
QUERIES = "kerneq-queries"
_QUIET_SECONDS = 2.0
_PROGRAM = Path(__file__).absolute().parent / "bin" / "kerneq"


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
    if inputs is not None:
        wanted.inputs = _count("inputs", inputs)
    wanted.exact_reference = _flag("exact_reference", exact_reference)
    if atol is not None or rtol is not None:
        wanted.tolerate(_tolerance("atol", atol), _tolerance("rtol", rtol))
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
        self.options = options
        self._native = _native_options(options)
        self._native.survey = list(survey)
        self.bound = bound
        self.limits = Limits(self._native, self._show)
        self._queries = folder_for_queries(options)
        self._checks = 0
        self._news = self._drawn = ""

    def seconds(self) -> float:
        return self.limits.seconds()

    def seconds_left(self) -> float:
        """Raises `Undecided` once there are none."""
        timeout = self._native.timeout or math.inf
        left = timeout - self.seconds()
        if left <= 0:
            raise Undecided(_native.time_limit_reached(timeout))
        return left

    def has_limits(self) -> bool:
        return self._native.timeout is not None or self._native.max_memory is not None

    def cache(self) -> Path:
        shared = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        return Path(self.options.get("cache") or os.environ.get("KERNEQ_CACHE_DIR") or shared / "kerneq").absolute()

    def load(self, file: Path, shape: Mapping[str, int]) -> _native.Spec:
        extents = {name: _integer(-(2**63), 2**63 - 1)(f"shape[{name!r}]", value) for name, value in shape.items()}
        if not self.has_limits():
            return _native.load_spec(file, extents)
        return _native.load_spec_apart(file, extents, self._native, lambda *_: self.show("load"))

    def check(self, spec: _native.Spec, label: str = "") -> "_native.Result":
        self.seconds_left()
        self._checks += 1
        if self._queries is not None:
            # Each check numbers its queries from the start.
            self._native.explain = self._queries / (f"check-{self._checks}" if self._checks > 1 else "")
        if self.bound is not None:
            return _native.bound(_PROGRAM, spec, self.bound, self._native, self.seconds(), self._on_progress(label))
        return _native.check(_PROGRAM, spec, self._native, self.seconds(), self._on_progress(label))

    def run(self, application: _native.Application) -> tuple[_native.Report, _native.Spec]:
        self._native.explain = self._queries
        return _native.run(application, self._native, self._on_progress(""))

    def _on_progress(self, label: str) -> Callable[[str, int, int], None]:
        return lambda stage, done, total: self.show(f"{label}{stage}" + (f" {100 * done // total}%" if total else ""))

    def show(self, news: str) -> None:
        """Replaces the progress line; an empty one clears it."""
        self.limits.show(news)

    def _show(self, news: str) -> None:
        if "progress" in self.options:
            if news and news != self._news and (tell := self.options["progress"]):
                tell(news)
        elif self.seconds() > _QUIET_SECONDS and _is_watched():
            line = news and f"{self.seconds():.0f} s  {news}"[:79]
            if line != self._drawn:
                print("\r" + line.ljust(len(self._drawn)), end="\r", file=sys.stderr, flush=True)
            self._drawn = line
        self._news = news


def _is_watched() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


def _refuse(name: str, value: object, wanted: str) -> NoReturn:
    raise InputError(f"{name} must be {wanted}, and not {value!r}")


def _is_finite(value: Any) -> bool:
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    return is_number and bool(abs(value) <= sys.float_info.max)


def _integer(least: int, most: int) -> Callable[[str, Any], int]:
    def read(name: str, value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, Integral) or not least <= int(value) <= most:
            _refuse(name, value, f"an integer from {least} to {most}")
        return int(value)

    return read


_count = _integer(1, 2**30)


def _seconds(name: str, value: Any) -> float:
    return float(value) if _is_finite(value) and value > 0 else _refuse(name, value, "a positive number of seconds")


def _tolerance(name: str, value: Any) -> float:
    if value is not None and not (_is_finite(value) and value >= 0):
        _refuse(name, value, "a number that is not negative")
    return float(value or 0)


def _size(name: str, value: Any) -> int:
    size = _native.parse_size(str(value)) if isinstance(value, str) or _is_finite(value) else None
    return size or _refuse(name, value, 'a size, such as "512M" or "4G"')


def _flag(name: str, value: Any) -> bool:
    return bool(value) if value in (True, False) else _refuse(name, value, "True or False")


def _backend(name: str, value: Any) -> _native.Backend:
    return _native.Backend[value] if value in ("auto", "cpu", "cuda") else _refuse(name, value, "auto, cpu or cuda")


def _path(name: str, value: Any) -> Path:
    return Path(value) if isinstance(value, str | os.PathLike) and value != "" else _refuse(name, value, "a path")


def _function(name: str, value: Any) -> Any:
    return value if callable(value) else _refuse(name, value, "a function")


_READERS: Mapping[str, Callable[[str, Any], Any]] = {
    "backend": _backend,
    "threads": _integer(0, 1024),
    "timeout": _seconds,
    "max_memory": _size,
    "max_steps": _integer(1, 2**64 - 1),
    "seed": _integer(0, 2**64 - 1),
    "cache": _path,
    "configurations": _count,
    "tuning_budget": _seconds,
    "progress": _function,
}
"""With the ranges of the command line. The others are flags."""
_MAY_BE_NONE = ("timeout", "max_memory", "configurations", "tuning_budget", "progress")


def _native_options(options: Options) -> _native.Options:
    native = _native.Options()
    for name, value in options.items():
        if name == "explain" or (value is None and name in _MAY_BE_NONE):
            continue
        read = _READERS[name](name, value) if name in _READERS else _flag(name, value)
        if name not in _OURS:
            setattr(native, name, read)
    return native
