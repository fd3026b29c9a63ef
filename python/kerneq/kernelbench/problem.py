"""A problem file: its model, and what its inputs can be."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from ..errors import InputError
from ..inputs import tensor
from ..interface import mark_uninitialised
from ..internals import UNINITIALISED, changes_of, tree_flatten, tree_leaves, tree_unflatten
from ..loading import load_module
from .hollow import constants_of, hollow

_SAME_VALUES = {getattr(torch.Tensor, name) for name in ("to", "int", "long", "view", "reshape", "contiguous", "clone")}


def _is_gpu(device: object) -> bool:
    return type(device) is int or (isinstance(device, str | torch.device) and str(device).startswith("cuda"))


class _OnDevice(TorchFunctionMode):
    """Sends whatever asks for a device to one, and notes the range of each `randint`."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = device
        self._ranges: list[tuple[torch.Tensor, int, tuple[int, int]]] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        named = dict(kwargs or {})
        if func is torch.Tensor.cuda:
            return args[0]
        if _is_gpu(named.get("device")):
            named["device"] = self._device
        if func is torch.Tensor.to and len(args) > 1 and _is_gpu(args[1]):
            args = (args[0], self._device, *args[2:])
        result = func(*args, **named)
        if func in UNINITIALISED:
            mark_uninitialised(result)
        elif func is torch.randint:
            limits = [value for value in (*args, named.get("low"), named.get("high")) if isinstance(value, int)]
            self._ranges.append((result, changes_of(result), (limits[0] if len(limits) > 1 else 0, limits[-1] - 1)))
        elif func in _SAME_VALUES and (known := self.range_of(args[0])) and not result.is_floating_point():
            self._ranges.append((result, changes_of(result), known))
        return result

    def range_of(self, example: torch.Tensor) -> tuple[int, int] | None:
        found = (
            limits for drawn, version, limits in self._ranges if drawn is example and version == changes_of(example)
        )
        return next(found, None)


def on_cpu() -> TorchFunctionMode:
    return _OnDevice("cpu")


def exported(module: ModuleType, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        raise InputError(f"{module.__file__}: it defines no {name}")
    return getattr(module, name)


@contextmanager
def _seeded() -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def build(model: Any, problem: ModuleType) -> Any:
    """From one seed, so that random tensors which are not parameters are the same in both models."""
    with _seeded():
        return model(*exported(problem, "get_init_inputs")()).eval()


class Problem:
    def __init__(self, file: Path, overrides: Mapping[str, Any]) -> None:
        with on_cpu():
            self.module = load_module(file, None, overrides)

    def model(self, file: ModuleType, name: str) -> Any:
        """A class of this file or of a solution, with the problem's arguments. Large parameters get no values."""
        return hollow(lambda: build(exported(file, name), self.module), constants_of)

    def examples(self) -> tuple[list[Any], _OnDevice]:
        with torch.device("meta"), _OnDevice("meta") as mode:
            return list(exported(self.module, "get_inputs")()), mode

    def _drawn(self, positions: Sequence[int]) -> dict[int, torch.Tensor]:
        def draw() -> dict[int, torch.Tensor]:
            with _seeded(), on_cpu():
                leaves = tree_leaves(list(self.module.get_inputs()))
            return {position: leaves[position] for position in positions}

        return hollow(draw, dict.values) if positions else {}

    def inputs(self) -> list[Any]:
        """Floats may be anything, whatever `get_inputs` draws them from. Integers keep the range of their `randint`.

        Other integers, such as offsets or a permutation, are right only together, so they keep their values.
        """
        examples, mode = self.examples()
        leaves, structure = tree_flatten(examples)

        def described(example: Any) -> Any:
            if not isinstance(example, torch.Tensor):
                return example
            if example.is_floating_point() or example.dtype == torch.bool:
                return tensor(example)
            limits = mode.range_of(example)
            return example if limits is None else tensor(example, min=limits[0], max=limits[1])

        given = [described(each) for each in leaves]
        drawn = self._drawn([position for position, each in enumerate(given) if isinstance(each, torch.Tensor)])
        return list(tree_unflatten([drawn.get(*each) for each in enumerate(given)], structure))
