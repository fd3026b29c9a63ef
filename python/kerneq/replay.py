"""Writes a pytest file that runs both sides on a witness."""

from fractions import Fraction
from typing import Any

import torch

from .functions import Functions
from .inputs import Input
from .parameters import module_of
from .program import Buffer
from .quoting import Quoter, literal
from .report import Report

_HEAD = """\
import os
import sys

import torch

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
"""

_TOOLS = """

def tensor(shape, dtype, strides, offset, rest, elements):
    values = torch.tensor(rest, dtype=dtype).expand(shape).flatten().clone()
    for index, value in elements.items():
        values[index] = value
    places = torch.arange(offset + 1 + sum((n - 1) * s for n, s in zip(shape, strides)))
    memory = torch.zeros(len(places), dtype=dtype)
    memory[places.as_strided(shape, strides, offset).flatten()] = values
    return memory.to(DEVICE).as_strided(shape, strides, offset).detach()


def named(result, name="out"):
    if isinstance(result, tuple | list):
        return named(result[0], name) if len(result) == 1 else named(dict(enumerate(result)), name)
    if isinstance(result, dict):
        return {n: leaf for key, part in result.items() for n, leaf in named(part, f"{name}_{key}").items()}
    return {name: result}

"""

_POISON = """\
    # With this, torch.empty gives NaN, as stale memory may.
    torch.use_deterministic_algorithms(True, warn_only=True)
"""
_SANITIZERS = {"race": "racecheck", "deadlock": "synccheck", "out-of-bounds": "memcheck", "misaligned": "memcheck"}


def _numbers(values: Any) -> str:
    if isinstance(values, list):
        return "[" + ", ".join(map(_numbers, values)) + "]"
    if isinstance(values, dict):
        return "{" + ", ".join(f"{index}: {_numbers(value)}" for index, value in values.items()) + "}"
    return str(literal(values))


class _Writer:
    def __init__(self, functions: Functions, report: Report, quoter: Quoter) -> None:
        self._functions, self._report, self._quoter = functions, report, quoter
        self._witness = report._native.witness(report._spec) or {}

    def _tensor(self, buffer: Buffer, given: Input | None = None) -> str:
        limits = buffer.declaration or {}
        low, high = (limits.get(a, limits.get(b)) for a, b in (("min", "above"), ("max", "below")))
        usual = (low + high) / 2 if low is not None and high is not None else high - 1 if high else (low or 0) + 1
        rest, elements = self._witness.get(buffer.name, (usual if buffer.dtype.is_floating_point else low or 0, {}))
        values = given.values.tolist() if given is not None and given.values is not None else rest
        layout = f"{buffer.shape}, {buffer.dtype}, {buffer.strides}, {given.offset if given else 0}"
        return f"tensor({layout}, {_numbers(values)}, {_numbers(elements)})"

    def _argument(self, value: Any) -> str:
        if isinstance(value, Input):
            return f"tensors[{self._functions.inputs[value].name!r}]"
        if type(value) in (list, tuple):
            return f"{type(value).__name__}([{', '.join(map(self._argument, value))}])"
        if type(value) is dict:
            return "{" + ", ".join(f"{key!r}: {self._argument(entry)}" for key, entry in value.items()) + "}"
        if (text := literal(value)) is None:
            text = f"argument_{len(self._quoter.statements)}"
            self._quoter.bind(text, value)
        return text

    def _parameters(self, side: str) -> dict[str, str]:
        module = module_of(self._functions.sides[side])
        own = {} if module is None else dict(module.named_parameters()) | dict(module.named_buffers())
        names = {id(real): buffer.name for buffer, reals in self._functions.parameters.items() for real in reals}
        return {name: names[id(real)] for name, real in own.items() if id(real) in names}

    def run(self) -> str:
        functions = self._functions
        tensors = [(buffer, given) for given, buffer in functions.inputs.items()]
        others = [*functions.parameters, *(functions.incoming or {}).values()]
        rows = ["def run(side, parameters):", "    tensors = {"]
        for buffer, given in (*tensors, *((buffer, None) for buffer in others)):
            rows.append(f"        {buffer.name!r}: {self._tensor(buffer, given)},")
        rows.append("    }")
        if functions.parameters:
            rows += [
                '    state = getattr(side, "__self__", side).state_dict(keep_vars=True) if parameters else {}',
                "    for own, name in parameters.items():",
                "        state[own].data, state[own].grad = tensors[name], None",
                "        tensors[name] = state[own]",
            ]
        variables = [b.name for b, given in tensors if b.dtype.is_floating_point and given.values is None]
        if functions.backward:
            rows += [f"    tensors[{name!r}].requires_grad_()" for name in variables]
        rows.append(f"    results = named(side({', '.join(map(self._argument, functions.args))}))")
        if functions.backward:
            incoming = {name: buffer.name for name, buffer in (functions.incoming or {}).items()}
            rows += [
                f"    roots = {{results[a]: tensors[b] for a, b in {incoming!r}.items() if results[a].requires_grad}}",
                "    results = {name: each.detach().clone() for name, each in results.items() if each is not None}",
                "    torch.autograd.backward(list(roots), list(roots.values()))",
                "    for name, each in tensors.items():",
                "        if each.requires_grad:",
                '            results[f"grad_{name}"] = torch.zeros_like(each) if each.grad is None else each.grad',
            ]
        return "\n".join([*rows, "    return tensors | results\n"])

    def test(self) -> str:
        report, rows = self._report, ["def test_replay():"]
        if report.kind == "uninitialized":
            rows.append(_POISON.rstrip())
        for side, name in (("reference", "expected"), ("candidate", "actual")):
            if side in self._functions.sides:
                rows.append(f"    {name} = run({side}, {self._parameters(side)!r})")
        keys = {buffer.name: key for key, buffer in self._functions.interface.results.items() if buffer is not None}
        cell = report.data.get("witness", {})
        if "tensor" in cell:
            name = keys.get(cell["tensor"], cell["tensor"])
            index = cell["index"] if self._functions.interface.declared[cell["tensor"]].shape else []
            pair = ", ".join(f"{side}[{name!r}][{tuple(index)}].double()" for side in ("actual", "expected"))
            rows.append(f"    torch.testing.assert_close({pair}, rtol=0, atol={_half_gap(cell):.3g}, equal_nan=True)")
        elif "reference" in self._functions.sides:
            rows.append(f"    for name in {list(self._functions.interface.results)!r}:")
            rows.append(
                "        torch.testing.assert_close(actual[name], expected[name], check_dtype=False, equal_nan=True)"
            )
        else:
            rows.append("    assert not any(each.isnan().any() for each in actual.values() if torch.is_tensor(each))")
        return "\n".join(rows) + "\n"


def _half_gap(cell: dict[str, Any]) -> float:
    """Between the machine's values, if they are known. It is 0 if either is an infinity or NaN."""
    values = cell.get("machine", cell)
    try:
        return abs(float(Fraction(values["reference"]) - Fraction(values["candidate"]))) / 2
    except (ValueError, OverflowError):
        return 0


def replay_test(functions: Functions, report: Report, quoter: Quoter | None = None) -> str:
    """`quoter` may already have bound the sides, by the names `reference` and `candidate`."""
    quoter = quoter or Quoter()
    notes = [report.text.partition("\n")[0]]
    if report.configuration:
        notes.append(f"It shows only if the autotuner picks {report.configuration}.")
    if report.kind in _SANITIZERS:
        tool = _SANITIZERS[report.kind]
        notes.append(f"Run it as: PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool {tool} pytest FILE")
    quoter.bind("torch", torch)
    for side, function in functions.sides.items():
        if settings := getattr(function, "kerneq_settings", None):
            notes.append(f"The {side} was checked with {settings}; set that in its launches.")
        quoter.bind(side, function.__wrapped__ if settings else function)  # type: ignore[attr-defined]
    writer = _Writer(functions, report, quoter)
    run, test = writer.run(), writer.test()
    comments = "".join(f"# {line}\n" for note in notes for line in note.splitlines())
    paths = "".join(f"sys.path.insert(0, {folder!r})\n" for folder in quoter.folders)
    statements = "\n".join(statement for statement in quoter.statements if statement != "import torch")
    return f"{comments}{_HEAD}{paths}\n{statements}\n{_TOOLS}\n{run}\n\n{test}"
