"""The tables of rules and rewrites. Both take an operation's arguments as its schema names them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

import torch

from ..internals import OpOverload, is_mutating
from ..program import Step, map_tensors
from .kernel import Kernel
from .values import Operand, computed_in

aten: Any = torch.ops.aten

Rule = Callable[..., Iterable[Step]]
RULES: dict[Any, Rule] = {}
"""A rule gets the results, allocated but not written, and then the arguments."""
REWRITES: dict[Any, Callable[..., Any]] = {}
"""A rewrite computes the results with other operations, or returns NotImplemented to leave them to a rule."""
LAYOUTS: dict[Any, Callable[..., torch.Tensor]] = {}
"""Where a GPU chooses other strides than the `meta` device: given its result and the arguments, the GPU's result."""

F = TypeVar("F", bound=Callable[..., Any])


def _enter(table: dict[Any, Any], operations: Iterable[Any], entry: Any) -> None:
    for operation in operations:
        if isinstance(operation, OpOverload):
            table[operation] = entry
            continue
        for name in operation.overloads():
            overload = getattr(operation, name)
            if not is_mutating(overload):
                table[overload] = entry


def rule(*operations: Any) -> Callable[[F], F]:
    """An operation is one overload, or all the overloads of a name that change no argument."""

    def register(function: F) -> F:
        _enter(RULES, operations, function)
        return function

    return register


def rewrite(*operations: Any) -> Callable[[F], F]:
    def register(function: F) -> F:
        _enter(REWRITES, operations, function)
        return function

    return register


def widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a rewrite that computes: PyTorch's kernel does so in float32, and rounds only its result."""

    def in_wide_types(*args: Any, **named: Any) -> Any:
        args, named = map_tensors(lambda each: each.to(computed_in(each.dtype)), (args, named))
        return function(*args, **named)

    return in_wide_types


def cells(out: torch.Tensor, value: Callable[[Kernel], Operand]) -> Iterator[Step]:
    """A kernel with a thread for each cell of `out`, which stores the value there."""
    if out.numel() > 0:
        kernel = Kernel(out.shape, out.dtype)
        kernel.store(out, kernel.index, value(kernel))
        yield kernel.step(fills=out)


def cell_rule(*operations: Any) -> Callable[[F], F]:
    """A rule for an operation with one result: it gets a `Kernel` and the arguments, and gives that cell's value."""

    def register(function: F) -> F:
        _enter(RULES, operations, lambda out, *args, **kwargs: cells(out, lambda k: function(k, *args, **kwargs)))
        return function

    return register
