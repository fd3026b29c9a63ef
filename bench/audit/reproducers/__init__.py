"""A test for each bug, which fails under Triton's interpreter. docs/audit.md says what counts as one."""

from collections.abc import Callable, Mapping
from functools import partial

import pytest
import torch

from ..cases import HUGE, VARIANTS, Operation, laid_out, randn

Places = Mapping[str, Callable[[], object]]
"""A call that shows the bug, by the file and the function that are at fault."""


def reproducers(**kinds: Places) -> Callable[..., None]:
    cases = [pytest.param(call, id=f"{kind}: {place}") for kind, each in kinds.items() for place, call in each.items()]

    @pytest.mark.parametrize("operation", cases)
    def test(operation: Callable[[], object]) -> None:
        operation()

    return test


def strided(*shape: int) -> torch.Tensor:
    return laid_out(randn(*shape), "strided")


def transposed(*shape: int) -> torch.Tensor:
    return laid_out(randn(*shape), "transposed")


def huge(*shape: int) -> torch.Tensor:
    return randn(*shape or HUGE, dtype=torch.float16)


def exactly(*values: object) -> torch.Tensor:
    return torch.tensor(values, device="cuda")


def at_scale(operation: Operation, is_backward: bool = False) -> Callable[[], None]:
    """A call of one of the suites' operations on just over 2^31 elements."""
    return partial(operation.check, VARIANTS["huge"], is_backward)


def on_views(operation: Operation, is_backward: bool = False) -> Callable[[], None]:
    """The same on every other element of its tensors."""
    return partial(operation.check, VARIANTS["strided"], is_backward)
