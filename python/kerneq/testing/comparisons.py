"""Takes a test's comparisons of tensors for claims, which the test goes on from as if they held."""

import importlib
import pkgutil
import sys
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from types import ModuleType
from typing import Any
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode

from ..capture.recording import Recording
from ..errors import InputError, Line, user_line
from ..interface import Interface
from ..internals import unrecorded
from ..program import Buffer, Step, tensors_in

Function = Callable[..., Any]

_PREDICATES = (torch.allclose, torch.Tensor.allclose, torch.equal, torch.Tensor.equal)


@dataclass
class Claim:
    """That two tensors are equal. Each of them is copied to the result."""

    result: Buffer
    actual: list[Step] = field(default_factory=list)
    expected: list[Step] = field(default_factory=list)


class Claims:
    """Those of all runs of one test."""

    def __init__(self, branches: Collection[Line], denied: Line | None = None) -> None:
        self.all: dict[Hashable, Claim] = {}
        self.predicates: set[Line] = set()
        """Where `allclose` or `equal` was taken to be true."""
        self.branches = branches
        """Where the test goes on whatever they say, so that they claim nothing."""
        self.denied = denied
        """Where they are to say no, to find that out."""

    def keep_those_in(self, steps: Sequence[Step], interface: Interface) -> None:
        """An earlier run may have compared symbols that have since been drawn as usual."""
        made = set(map(id, steps))
        for key, claim in list(self.all.items()):
            if made.isdisjoint(map(id, claim.actual)):
                del self.all[key], interface.results[claim.result.name], interface.declared[claim.result.name]


_ACTIVE: ContextVar["Comparing | None"] = ContextVar("comparing", default=None)


class Comparing(TorchFunctionMode):
    """For one path through a test."""

    def __init__(self, claims: Claims, recording: Recording) -> None:
        super().__init__()
        self._claims, self._recording = claims, recording
        self._counts: Counter[Line] = Counter()

    @contextmanager
    def activated(self) -> Iterator[None]:
        token = _ACTIVE.set(self)
        try:
            with self:
                yield
        finally:
            _ACTIVE.reset(token)

    def __torch_function__(
        self, func: Function, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        named = kwargs or {}
        if func in _PREDICATES and (line := user_line()) not in self._claims.branches:
            a, b = [*args, *(named[name] for name in ("input", "other") if name in named)][:2]
            is_exact = func in (torch.equal, torch.Tensor.equal)
            if (a.shape == b.shape if is_exact else a.dtype == b.dtype) and self.is_symbolic([a, b]):
                self._claims.predicates.add(line)
                if line != self._claims.denied:
                    self.claim(a, b)
                return line != self._claims.denied
        # A test often prints its largest error, or compares it. For that a tensor does as well as a number.
        is_in_test = "@pytest_ar" in sys._getframe(1).f_globals
        if func is torch.Tensor.item and is_in_test and args[0].is_floating_point() and self.is_symbolic(args):
            return args[0].detach().double().reshape(())
        return func(*args, **named)

    def is_symbolic(self, values: Any) -> bool:
        with unrecorded():
            return not all(self._recording.is_known(self._recording.adopt(each)) for each in tensors_in(values))

    def claim(self, actual: Any, expected: Any) -> None:
        line, interface = user_line(), self._recording.interface
        with torch.no_grad(), self._recording.keeping_to_pytorch():
            pair = torch.broadcast_tensors(*(torch.as_tensor(each) for each in (actual, expected)))
            types = {each.dtype for each in pair}
            is_float = any(each.is_floating_point for each in types)
            dtype = pair[0].dtype if len(types) == 1 else torch.float64 if is_float else torch.int64
            self._counts[line] += 1
            key = line, self._counts[line], pair[0].shape, dtype
            if key not in self._claims.all:
                like = torch.empty(0, dtype=dtype).new_empty(()).expand(pair[0].shape)
                # Another path may not get here.
                start = {} if self._recording.guard is None else {"fill": 0}
                result = interface.declare_dense(like, f"compared_at_{line.number}", "out", line, **start)
                interface.results[result.name] = result
                self._claims.all[key] = Claim(result)
            claim, steps = self._claims.all[key], self._recording.steps
            for tensor, copies in zip(pair, (claim.actual, claim.expected), strict=True):
                before = len(steps)
                unrecorded()(claim.result.stand_in)().copy_(tensor)
                copies += [step for step in steps[before:] if claim.result in step.changes()]


def _paired(actual: Any, expected: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(actual, Mapping) and isinstance(expected, Mapping):
        assert actual.keys() == expected.keys(), f"The keys do not match: {list(actual)} != {list(expected)}."
        for key in actual:
            yield from _paired(actual[key], expected[key])
    elif isinstance(actual, list | tuple) and isinstance(expected, list | tuple):
        assert len(actual) == len(expected), f"The lengths do not match: {len(actual)} != {len(expected)}."
        for pair in zip(actual, expected, strict=True):
            yield from _paired(*pair)
    else:
        yield actual, expected


@contextmanager
def replace_assert_close() -> Iterator[None]:
    """For the whole run, since tests import it by its name."""
    real: Callable[..., None] = torch.testing.assert_close

    @wraps(real)
    def assert_close(actual: Any, expected: Any, **options: Any) -> None:
        __tracebackhide__ = True
        if (comparing := _ACTIVE.get()) is None:
            return real(actual, expected, **options)
        for a, b in _paired(actual, expected):
            if a is None or b is None or not comparing.is_symbolic([a, b]):
                real(a, b, **options)
                continue
            # A number may be compared with what `item` has left a tensor.
            a, b = (
                torch.as_tensor(each, dtype=torch.float64 if type(each) in (int, float) else None) for each in (a, b)
            )
            same = {"shape": True, "dtype": options.get("check_dtype", True), "stride": options.get("check_stride")}
            for name in filter(same.get, same):
                values = [each.stride() if name == "stride" else getattr(each, name) for each in (a, b)]
                assert values[0] == values[1], (
                    f"The values for attribute {name!r} do not match: {values[0]} != {values[1]}."
                )
            comparing.claim(a, b)

    with patch.object(torch.testing, "assert_close", assert_close):
        yield


def function_named(name: str | Function, module: ModuleType) -> Function | None:
    """A name with no dot is one of the test's module, and None if that lacks it."""
    if callable(name):
        return name
    if not isinstance(name, str):
        raise InputError(f"a comparison is a function or its name, and not {name!r}")
    if "." not in name and ":" not in name:
        return getattr(module, name, None)
    try:
        importlib.invalidate_caches()
        found: Function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"the comparison {name} cannot be found: {error}") from None
    return found


def _adapted(function: Function) -> Function:
    @wraps(function)
    def compare(*args: Any, **named: Any) -> Any:
        __tracebackhide__ = True
        sides = [each for each in (*args, *named.values()) if tensors_in(each)][:2]
        if (comparing := _ACTIVE.get()) is None or len(sides) < 2 or not comparing.is_symbolic(sides):
            return function(*args, **named)
        for a, b in _paired(*sides):
            if a is not None or b is not None:
                comparing.claim(a, b)
        return True

    return compare


@contextmanager
def adapting(functions: Sequence[Function | None]) -> Iterator[None]:
    """Has each function claim that its first two tensors are equal, under every name that it has been imported by."""
    with ExitStack() as patches:
        for function in dict.fromkeys(filter(None, functions)):
            adapted, name = _adapted(function), function.__name__
            for module in list(sys.modules.values()):
                names = getattr(module, "__dict__", {})
                # Only a test is searched for other names than the function's own.
                for alias in list(names) if "@pytest_ar" in names else [name]:
                    if names.get(alias) is function:
                        patches.enter_context(patch.object(module, alias, adapted))
            owner = function.__qualname__.rpartition(".")[0]
            if owner and "<locals>" not in owner:
                patches.enter_context(
                    patch.object(pkgutil.resolve_name(f"{function.__module__}:{owner}"), name, adapted)
                )
        yield
