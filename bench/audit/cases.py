"""Makes ordinary tests of a table of operations: each one in several shapes, types and layouts."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import pytest
import torch

Function = Callable[..., Any]

HUGE = (1 << 19) + 64, 4096
"""Just over 2^31 elements."""


def randn(*shape: int, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def laid_out(values: torch.Tensor, layout: str) -> torch.Tensor:
    """The same values, with reversed strides, in rows with gaps between, or as every other element."""
    if layout == "dense" or values.dim() == 0:
        return values
    if layout == "transposed":
        backwards = list(range(values.dim()))[::-1]
        return values.permute(backwards).contiguous().permute(backwards)
    if layout == "sliced":
        return torch.cat([values, torch.zeros_like(values)], -1)[..., : values.shape[-1]]
    return torch.stack([values, torch.zeros_like(values)], -1)[..., 0]


def tensors_of(values: Any) -> list[torch.Tensor]:
    if isinstance(values, list | tuple):
        return [tensor for each in values for tensor in tensors_of(each)]
    return [values] if isinstance(values, torch.Tensor) else []


def assert_same(actual: Any, expected: Any) -> None:
    """The tolerance counts only where the test is run on numbers."""
    pairs = list(zip(tensors_of(actual), tensors_of(expected), strict=False))
    assert pairs
    for a, b in pairs:
        tolerance = 1e-3 if a.element_size() > 2 else 3e-2 if a.is_floating_point() else 0
        torch.testing.assert_close(a, b, rtol=tolerance, atol=tolerance, check_dtype=False, equal_nan=True)


@dataclass(frozen=True)
class Variant:
    rows: int
    columns: int
    dtype: torch.dtype
    layout: str = "dense"

    def __call__(self, *shape: int) -> torch.Tensor:
        """Any tensor of this type and layout. By default it has these rows and columns."""
        return laid_out(randn(*shape or (self.rows, self.columns), dtype=self.dtype), self.layout)

    def row(self) -> torch.Tensor:
        return self(self.columns)

    def between(self, low: float, high: float, *shape: int) -> torch.Tensor:
        values = torch.empty(shape or (self.rows, self.columns), dtype=self.dtype, device="cuda")
        return laid_out(values.uniform_(low, high), self.layout)

    def indices(self, below: int, *shape: int) -> torch.Tensor:
        return laid_out(torch.randint(below, shape or (self.rows,), device="cuda"), self.layout)


VARIANTS = {
    "ragged": Variant(3, 22, torch.float32),
    "strided": Variant(3, 22, torch.float32, "strided"),
    "huge": Variant(*HUGE, torch.float16),
    "transposed": Variant(3, 22, torch.float16, "transposed"),
    "round": Variant(4, 64, torch.bfloat16),
    "sliced": Variant(3, 32, torch.float16, "sliced"),
    "one row": Variant(1, 22, torch.bfloat16),
    "empty": Variant(0, 32, torch.float16),
}


@contextmanager
def _may_refuse(variant: Variant) -> Iterator[None]:
    try:
        yield
    except (AssertionError, ValueError):
        if variant.layout == "dense" and variant.rows > 0:
            raise
        pytest.skip("the library refuses this input")


@dataclass(frozen=True)
class Operation:
    kernel: Function
    reference: Function
    inputs: Callable[[Variant], Sequence[Any]]
    gradients: int = 0
    """How many of the first inputs have one."""
    scales: bool = True
    """Whether its inputs make sense with 2^31 elements."""
    narrow: torch.dtype = torch.float16
    """What it takes in place of `float16`."""

    def check(self, variant: Variant, is_backward: bool) -> None:
        """At 2^31 elements nothing is compared, so the question is only whether the launches are safe."""
        is_huge = (variant.rows, variant.columns) == HUGE
        variant = replace(variant, dtype=self.narrow) if variant.dtype == torch.float16 else variant
        inputs = self.inputs(variant)
        copies = [each.clone() if isinstance(each, torch.Tensor) and not is_huge else each for each in inputs]
        leaves = [[x.requires_grad_() for x in side[: self.gradients * is_backward]] for side in (inputs, copies)]
        with _may_refuse(variant):
            actual = tensors_of(self.kernel(*inputs))
        expected = [] if is_huge else tensors_of(self.reference(*copies))
        if is_backward:
            incoming = variant(*actual[0].shape) if actual[0].dim() else randn()
            if expected:  # The library may overwrite the incoming gradient.
                expected = list(torch.autograd.grad(expected[0], leaves[1], incoming.to(expected[0].dtype, copy=True)))
            with _may_refuse(variant):
                actual = list(torch.autograd.grad(actual[0], leaves[0], incoming.to(actual[0].dtype)))
        if not is_huge:
            assert_same(actual, expected)


def suite(operations: Mapping[str, Operation]) -> Function:
    """A test function. `turn` is the order in which a short run should take an operation's variants."""
    cases = [
        pytest.param(name, variant, is_backward, turn, id=f"{name}-{variant}{'-backward' * is_backward}")
        for name, operation in operations.items()
        for turn, variant in enumerate(VARIANTS, 1)
        for is_backward in (False, True)[: 1 + bool(operation.gradients)]
        if operation.scales or variant != "huge"
    ]

    @pytest.mark.parametrize(("operation", "variant", "is_backward", "turn"), cases)
    def test(operation: str, variant: str, is_backward: bool, turn: int) -> None:
        operations[operation].check(VARIANTS[variant], is_backward)

    return test
