"""Runs one call in PyTorch and through kerneq's lowering, and compares the two.

The inputs are concrete, so a check evaluates the lowered kernels. One more kernel, which is written here and uses no
lowering, tests that each cell is within a tolerance of PyTorch's.
"""

import warnings
from dataclasses import dataclass
from typing import Any, Literal

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

import kerneq
from kerneq.capture.recording import active
from kerneq.internals import unrecorded
from kerneq.lowering.kernel import Kernel
from kerneq.lowering.registry import cells
from kerneq.lowering.values import Value
from kerneq.program import tensors_in

from .samples import Call

_TOLERANCES = {torch.float64: 1e-6, torch.float32: 1e-3}
_NARROW_TOLERANCE = 0.05
_LIMITS: Any = {"require_launch": False, "threads": 1, "timeout": 10, "progress": None}


@dataclass(frozen=True)
class Outcome:
    kind: Literal["agrees", "refused", "unknown", "wrong"]
    detail: str = ""


class _OtherLayout(Exception):
    pass


def _copy(tensor: torch.Tensor) -> torch.Tensor:
    """With the same strides, even those that overlap."""
    memory = tensor.new_empty(0).set_(tensor.untyped_storage().clone())
    return memory.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def _results(call: Call, tensors: list[torch.Tensor]) -> list[torch.Tensor]:
    given = iter(tensors)
    args, named = tree_map_only(torch.Tensor, lambda _: next(given), (call.args, call.named))
    leaves = tree_leaves(call.function(*args, **named))
    values = [each for each in leaves if isinstance(each, torch.Tensor | bool | int | float)]
    return [each.detach() if isinstance(each, torch.Tensor) else torch.tensor(each) for each in values]


def _limits(expected: torch.Tensor, tolerance: float) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """The least and the greatest value of each cell, and whether it is NaN."""
    if not expected.is_floating_point():
        return expected, expected, torch.zeros_like(expected, dtype=torch.bool)
    is_nan, values = expected.isnan(), expected.double().nan_to_num(0, torch.inf, -torch.inf)
    finite = values.nan_to_num(0, 0, 0).abs()
    slack = tolerance * (1 + finite + (finite.mean() if tolerance == _NARROW_TOLERANCE else 0))
    # What overflows on the way to a narrow result is finite over the reals.
    is_free = values.isinf() & (expected.dtype != torch.float64)
    return (values - slack).masked_fill(is_free, -torch.inf), (values + slack).masked_fill(is_free, torch.inf), is_nan


def _is_close(actual: torch.Tensor, limits: tuple[torch.Tensor, ...]) -> torch.Tensor:
    with unrecorded():
        recording = active()
        low, high, is_nan = map(recording.constant, limits)
        actual = recording.adopt(actual)

        def cell(k: Kernel) -> Value:
            value = k.element(actual).to(low.dtype)
            return k.element(is_nan).select(value.is_nan(), (value >= k.element(low)) & (value <= k.element(high)))

        out = recording.allocate(is_nan)
        recording.emit(cells(out, cell))
        return out


def _first_line(what: object) -> str:
    return str(what).strip().partition("\n")[0][:200]


def _judge_refusal(call: Call, inputs: list[kerneq.Input], refusal: Exception) -> Outcome:
    def side(*tensors: torch.Tensor) -> Any:
        return _results(call, list(tensors)), torch.ones(1)

    try:
        report = kerneq.check(side, side, *inputs, **_LIMITS)
    except Exception:
        return Outcome("refused")
    return Outcome("wrong", f"it passes, but PyTorch says: {_first_line(refusal)}") if report else Outcome("refused")


def compare(call: Call) -> Outcome:
    tensors = [each.detach() for each in tensors_in((call.args, call.named))]
    with warnings.catch_warnings(action="ignore"):
        try:
            inputs = [kerneq.tensor(each, values=each) for each in tensors]
        except kerneq.InputError as error:
            return Outcome("unknown", _first_line(error))
        try:
            expected = _results(call, [_copy(each) for each in tensors])
        except Exception as refusal:
            return _judge_refusal(call, inputs, refusal)
        if any(each.layout != torch.strided or each.is_complex() for each in expected):
            return Outcome("unknown", "a result is sparse or complex")
        return _judge_values(call, inputs, expected)


def _judge_values(call: Call, inputs: list[kerneq.Input], expected: list[torch.Tensor]) -> Outcome:
    types = [each.dtype for each in inputs] + [each.dtype for each in expected]
    tolerance = max(
        (_TOLERANCES.get(dtype, _NARROW_TOLERANCE) for dtype in types if dtype.is_floating_point), default=0
    )
    limits = [_limits(each, tolerance) for each in expected]

    layout = [(list(each.shape), each.dtype) for each in expected]

    def all_true(*_: torch.Tensor) -> Any:
        return {i: torch.ones(shape, dtype=torch.bool) for i, (shape, _) in enumerate(layout)}, True

    def are_close(*tensors: torch.Tensor) -> Any:
        actual = _results(call, list(tensors))
        if (own := [(list(each.shape), each.dtype) for each in actual]) != layout:
            raise _OtherLayout(f"it gives {own}, and PyTorch {layout}")
        return dict(enumerate(map(_is_close, actual, limits))), True

    try:
        report = kerneq.check(all_true, are_close, *inputs, may_overwrite=inputs, **_LIMITS)
        if "neither proved" in (report.reason or ""):
            # A sum by atomics has no one value on the machine.
            report = kerneq.check(all_true, are_close, *inputs, may_overwrite=inputs, reals_only=True, **_LIMITS)
    except Exception as error:
        return Outcome("wrong", f"{type(error).__name__}: {_first_line(error)}")
    if report or report.verdict == "unknown":
        return Outcome("agrees") if report else Outcome("unknown", _first_line(report.reason))
    if report.verdict != "inequivalent":
        return Outcome("wrong", _first_line(report))
    cell = report.data["witness"]
    result = expected[int(cell["tensor"].rpartition("_")[2])]
    value = result[tuple(cell["index"][: result.dim()])].item()
    return Outcome("wrong", f"{cell['tensor']}{cell['index']} is not {value}, as in PyTorch")
