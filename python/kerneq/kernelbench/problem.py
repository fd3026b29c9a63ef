"""A problem file: its model, and what its inputs can be."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

from ..errors import InputError
from ..inputs import Input, tensor
from ..loading import load_module


class _OnDevice(TorchFunctionMode):
    """Sends whatever asks for a device to one, and notes the range of each `randint`."""

    def __init__(self, device: str) -> None:
        super().__init__()
        self._device = device
        self.ranges: list[tuple[torch.Tensor, int, int]] = []

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Mapping[str, Any] | None = None
    ) -> Any:
        named = dict(kwargs or {})
        if func is torch.Tensor.cuda:
            return args[0]
        if "device" in named and str(named["device"]).startswith("cuda"):
            named["device"] = self._device
        if func is torch.Tensor.to and str(args[1:2] and args[1]).startswith("cuda"):
            args = (args[0], self._device, *args[2:])
        result = func(*args, **named)
        if func is torch.randint:
            limits = [value for value in (*args, named.get("low"), named.get("high")) if isinstance(value, int)]
            self.ranges.append((result, limits[0] if len(limits) > 1 else 0, limits[-1] - 1))
        return result


def on_cpu() -> TorchFunctionMode:
    return _OnDevice("cpu")


def exported(module: ModuleType, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        raise InputError(f"{module.__file__}: it defines no {name}")
    return getattr(module, name)


def build(model: Any, problem: ModuleType) -> Any:
    """From one seed, so that random tensors which are not parameters are the same in both models."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return model(*exported(problem, "get_init_inputs")()).eval()


class Problem:
    def __init__(self, file: Path, overrides: Mapping[str, Any]) -> None:
        with on_cpu():
            self.module = load_module(file, None, overrides)

    def model(self) -> Any:
        return build(exported(self.module, "Model"), self.module)

    def examples(self) -> tuple[list[Any], _OnDevice]:
        with torch.device("meta"), _OnDevice("meta") as mode:
            return list(exported(self.module, "get_inputs")()), mode

    def inputs(self) -> list[Any]:
        """Floats may be anything, whatever `get_inputs` draws them from. Integers keep the range of their `randint`."""
        examples, mode = self.examples()

        def described(example: torch.Tensor) -> Input:
            ranges = [(low, high) for drawn, low, high in mode.ranges if drawn is example]
            if ranges and not example.is_floating_point():
                return tensor(example, min=ranges[0][0], max=ranges[0][1])
            return tensor(example)

        return list(tree_map_only(torch.Tensor, described, examples))
