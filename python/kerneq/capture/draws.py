"""Random tensors as symbolic inputs: `randn` is any finite tensor, and `rand` any tensor in [0, 1).

A draw is named by the next number of its generator. So a run that is repeated meets the same inputs, and so does code
that sets one seed twice. Each draw also has the values that it would usually get. They count only if the host reads
them, as it does a size, and the draw is then no longer symbolic.
"""

import ast
import linecache
import random
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import torch

from ..errors import Line, user_line
from ..interface import Draw
from ..internals import arguments_by_name, is_mutating, parameters_of
from ..program import Place, flat_copy, map_tensors, tensors_in
from .cuda import GENERATOR
from .recording import Recording

Law = tuple[torch.dtype, dict[str, float]]
"""The type of an input, and its bounds."""

_DRAWS = re.compile("rand|normal|uniform|bernoulli|cauchy|exponential")
_PARAMETERS: dict[str, dict[str, float]] = {
    "normal": {"mean": 0, "std": 1},
    "log_normal": {"mean": 1, "std": 2},
    "cauchy": {"median": 0, "sigma": 1},
    "exponential": {"lambd": 1},
    "bernoulli": {"p": 0.5},
}
_MOST_INTEGERS = 1 << 22
_MOST_FLOATS = 1 << 14
"""For which the usual values are kept. Whatever is computed from them is also computed on the CPU."""


@contextmanager
def generators_restored() -> Iterator[None]:
    numpy = sys.modules.get("numpy.random")
    states = random.getstate(), numpy and numpy.get_state(), torch.get_rng_state(), GENERATOR.get_state()
    try:
        yield
    finally:
        random.setstate(states[0])
        if numpy:
            numpy.set_state(states[1])
        torch.set_rng_state(states[2])
        GENERATOR.set_state(states[3])


def next_seed(generator: torch.Generator | None, is_on_gpu: bool) -> int:
    """From one seed, the GPU gets other numbers than the CPU."""
    generator = generator or (GENERATOR if is_on_gpu else torch.default_generator)
    return int(torch.randint(1 << 62, (), generator=generator, device="cpu")) ^ is_on_gpu


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    state = torch.get_rng_state()
    torch.default_generator.manual_seed(seed)
    try:
        yield
    finally:
        torch.set_rng_state(state)


def _integers(low: int, high: int, dtype: torch.dtype) -> Law:
    if dtype == torch.bool:
        return dtype, {}
    return torch.int64 if dtype.is_floating_point else dtype, {"min": low, "max": high - 1}


def _law(name: str, given: Mapping[str, Any], dtype: torch.dtype) -> Law | None:
    """None if no bounds describe the values, as for a permutation, or if there is only one."""
    low, high = given.get("from", given.get("low", 0)), given.get("to", given.get("high"))
    if any(isinstance(scale := given.get(key), int | float) and scale <= 0 for key in ("std", "sigma", "lambd")):
        return None
    if not dtype.is_floating_point and name not in ("randint", "random", "bernoulli"):
        return None
    match name:
        case "randn" | "cauchy" | "normal" | "normal_functional":
            return dtype, {}
        case "exponential" | "log_normal":
            return dtype, {"above": 0}
        case "rand" | "uniform" if low < (high := 1 if high is None else high):
            return dtype, {"min": low, "below": high}
        case "randint" | "random" if isinstance(high, int) and high - low > 1:
            return _integers(low, high, dtype)
        case "bernoulli" if 0 < given.get("p", 0.5) < 1:
            return torch.bool, {}
    return None


def _distribution(name: str, given: Mapping[str, Any]) -> tuple[Any, ...]:
    """What two draws from one seed must share, besides their bounds, to have the same values."""
    family = {"randn": "normal", "normal_functional": "normal", "rand": "uniform", "randint": "random"}.get(name, name)
    return family, *(given.get(key, usual) for key, usual in _PARAMETERS.get(family, {}).items())


def _from_plain_draw(name: str, op: Any, given: Mapping[str, Any], model: torch.Tensor) -> Callable[[], Any] | None:
    """For a draw whose parameters are tensors."""
    if not all(each.is_floating_point() for each in tensors_in([given.get("mean"), given.get("std")])):
        return None
    named: dict[str, Any] = {
        "size": model.shape,
        "dtype": model.dtype,
        "device": "meta",
        "generator": given.get("generator"),
    }
    if name == "normal" and tensors_in([given.get("mean"), given.get("std")]):
        return lambda: given["mean"] + given.get("std", 1.0) * torch.randn(**named)
    chance = given.get("p", None if is_mutating(op) else given.get("self"))
    if name == "bernoulli" and isinstance(chance, torch.Tensor) and chance.is_floating_point():
        named["dtype"] = torch.float32
        return lambda: (torch.rand(**named) < chance).to(model.dtype)
    return None


def _name_at(line: Line, earlier: int) -> str:
    """What a draw is assigned to, after so many others in its line, as in `n, x, y = 3, randn(n), rand(n)`."""
    text = linecache.getline(line.file, line.number).strip()
    names = re.findall(r"^[\w.]+(?=\s*=)", text)
    with suppress(SyntaxError):
        match ast.parse(text).body:
            case [ast.Assign([ast.Tuple(targets)], ast.Tuple(values))]:
                pairs = zip(map(ast.unparse, targets), map(ast.unparse, values), strict=False)
                names = [target for target, value in pairs if _DRAWS.search(value)]
            case [ast.Assign([ast.Tuple(targets)], ast.GeneratorExp() | ast.ListComp())]:
                names = list(map(ast.unparse, targets))
    return names[earlier % len(names)].rpartition(".")[2] if names else f"random_{line.number}"


def draw(
    recording: Recording, op: Any, args: Sequence[Any], named: Mapping[str, Any], within: Callable[..., Any]
) -> tuple[torch.Tensor, torch.Tensor] | None:
    """A tensor that is laid out as the result, and one with its values. None if the operation is not a plain draw.

    `within` calls a function whose operations are to be recorded.
    """
    name = op.overloadpacket.__name__.removesuffix("_").removesuffix("_like")
    given = arguments_by_name(op, args, named)
    plain = {key: value for key, value in named.items() if key != "generator"}
    plain |= {"generator": None} if "generator" in named else {}
    has_device = "device" in parameters_of(op)
    model = args[0] if is_mutating(op) else op(*args, **plain | ({"device": "meta"} if has_device else {}))
    if not isinstance(model, torch.Tensor):
        return None
    if model.numel() == 0:
        return model, recording.allocate(model)
    if (compute := _from_plain_draw(name, op, given, model)) is not None:
        return model, within(compute, (), {})

    law, line = _law(name, given, model.dtype), user_line()
    if law is None and is_mutating(op) and len(tensors_in((args, named))) > 1:
        return None
    seed = recording.next_seed or next_seed(given.get("generator"), recording.place == Place.DEVICE)
    uses_values = law is None and not is_mutating(op) and name not in ("randint", "bernoulli")

    def operand(tensor: torch.Tensor) -> torch.Tensor:
        values = recording.read(tensor) if uses_values else torch.empty_like(tensor, device="cpu")
        return recording.give_up(f"{op} draws from a law that depends on symbolic data") if values is None else values

    def usual_values() -> torch.Tensor:
        on_cpu, keywords = map_tensors(operand, (args, plain | ({"device": "cpu"} if has_device else {})))
        with seeded(seed):
            values: torch.Tensor = op(*on_cpu, **keywords)
        return values

    interface = recording.interface
    if law is None or recording.draws_as_usual:
        interface.assume(f"{line}: the values of {name} are drawn as usual")
        return model, recording.constant(usual_values())
    dtype, bounds = law
    key = seed, tuple(model.shape), model.dtype == torch.float64, *_distribution(name, given), *bounds.items()
    if key not in interface.draws:
        label = _name_at(line, sum(each.buffer.line == line for each in interface.draws.values()))
        buffer = interface.declare_dense(model.new_empty(model.shape, dtype=dtype), label, "in", line, **bounds)
        most = _MOST_INTEGERS if not dtype.is_floating_point else _MOST_FLOATS if "below" in bounds else 1
        values = flat_copy(usual_values().to(dtype)) if model.numel() <= most else None
        interface.draws[key] = Draw(buffer, values, given.get("p", 0.5) if name == "bernoulli" else None)
    recording.shadows.offer(interface.draws[key])
    return model, interface.draws[key].buffer.stand_in()
