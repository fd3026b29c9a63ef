"""Runs a constructor without giving its large tensors any memory.

A model's weights are symbolic in a check, so their gigabytes of random numbers would never be read. A large tensor is
therefore made *hollow*: on the `meta` device, as is all that is computed from it. If its values turn out to be needed,
as those of a mask are, the constructor runs again, and the allocations that it came from are then real.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence, Set
from typing import Any, TypeVar

import torch
from torch.overrides import TorchFunctionMode

from ..errors import Line, Undecided, user_line
from ..internals import HOST_VIEWS, DispatchMode, is_mutating, storage_identity, tree_leaves
from ..program import map_tensors, tensors_in

Made = TypeVar("Made")

_LARGE = 1 << 18
_MOST_REAL = 1 << 24
"""Both are in elements."""
_READS_VALUES = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class _Needed(BaseException):
    """The host has asked for the values of hollow tensors. It is no `Exception`, so that no constructor catches it."""

    def __init__(self, tensors: Iterable[torch.Tensor]) -> None:
        self.tensors = list(tensors)


class _Reads(TorchFunctionMode):
    """Sees the reads that are no operations of ATen."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        if func in HOST_VIEWS and args[0].is_meta:
            raise _Needed(args[:1])
        return func(*args, **(kwargs or {}))


class _Hollowing(DispatchMode):
    def __init__(self, real: Set[int]) -> None:
        """The large allocations are numbered as they come, and `real` has the numbers of those that get memory."""
        super().__init__()
        self._real = real
        self.allocations: list[tuple[int, Line]] = []
        """The size of each, and where it is made."""
        self._origins: dict[int, tuple[torch.UntypedStorage, set[int]]] = {}

    def origins(self, tensors: Iterable[torch.Tensor]) -> set[int]:
        """The hollow allocations that these are computed from."""
        keys = {storage_identity(each) for each in tensors} & self._origins.keys()
        return {number for key in keys for number in self._origins[key][1]}

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        named = dict(kwargs or {})
        operands = tensors_in((args, named))
        origins = self.origins(operands)
        if origins and (_READS_VALUES.intersection(func.tags) or (is_mutating(func) and not operands[0].is_meta)):
            raise _Needed(operands)
        size = operands[0].numel() if operands else 0
        if not operands and "device" in named:
            size = func(*args, **named | {"device": "meta"}).numel()
            named["device"] = torch.device("cpu")
            if size > _LARGE:
                origins = {len(self.allocations)} - self._real
                self.allocations.append((size, user_line()))
        # A hollow draw takes no numbers, so what follows a large one is seeded anew, whether that is hollow or not.
        is_large_draw = torch.Tag.nondeterministic_seeded in func.tags and size > _LARGE
        seed = int(torch.randint(1 << 62, (), device="cpu")) + size if is_large_draw else None
        result = self._without_values(func, args, named, origins) if origins else func(*args, **named)
        if seed is not None:
            torch.default_generator.manual_seed(seed)
        return result

    def _without_values(self, func: Any, args: Sequence[Any], named: Mapping[str, Any], origins: set[int]) -> Any:
        args, named = map_tensors(lambda each: each.to("meta"), (args, named))
        result = func(*args, **({**named, "device": torch.device("meta")} if "device" in named else named))
        for each in tensors_in(result):
            # The storage is kept, so that no other takes its identity.
            self._origins[storage_identity(each)] = each.untyped_storage(), origins | self.origins([each])
        return result


def hollow(make: Callable[[], Made], read: Callable[[Made], Iterable[torch.Tensor]]) -> Made:
    """What `make` gives, in which the tensors that `read` lists have their values, and other large ones have none."""
    real: set[int] = set()
    while True:
        mode = _Hollowing(real)
        try:
            with _Reads(), mode:
                made = make()
            if not (needed := mode.origins(read(made))):
                return made
        except _Needed as need:
            needed = mode.origins(need.tensors)
        if not needed:
            raise Undecided("the values of a tensor on the meta device are read")
        size, line = max((mode.allocations[number] for number in needed), key=lambda allocation: allocation[0])
        if size > _MOST_REAL:
            raise Undecided(
                f"{line}: the values of this tensor are needed, and it has {size:,} elements; "
                "only a parameter or a symbolic input may be that large, so shrink the problem"
            )
        real |= needed


def constants_of(model: torch.nn.Module) -> list[torch.Tensor]:
    """The tensors that it holds, other than its parameters and their views."""
    parameters = {storage_identity(each) for each in model.parameters()}
    held = tree_leaves([vars(module) for module in model.modules()])
    return [each for each in held if isinstance(each, torch.Tensor) and storage_identity(each) not in parameters]
