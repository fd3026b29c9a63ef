"""Four kinds of bug that a test on random input misses. Run with pytest; it needs no GPU."""

from functools import partial

import kernels
import pytest
import torch
from torch.nn import functional

import kerneq

CASES = {
    "a boundary value": (functional.hardshrink, kernels.hardshrink, [(1000,)], "inequivalent"),
    "an implicit input": (partial(torch.sum, dim=0), kernels.column_sum, [(8, 128)], "unsafe: uninitialized"),
    "a stray write": (torch.relu, kernels.relu, [(1001,)], "unsafe: out-of-bounds"),
    "an error below the tolerance": (
        lambda x, w: functional.rms_norm(x, (96,), w, 1e-6),
        kernels.rms_norm,
        [(4, 96), (96,)],
        "inequivalent",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_right_kernel_passes_and_the_wrong_one_is_refuted(case):
    reference, wrapper, shapes, verdict = CASES[case]
    inputs = [kerneq.tensor(shape) for shape in shapes]
    kerneq.assert_equivalent(reference, wrapper, *inputs)
    with pytest.raises(AssertionError, match=f"^{verdict}"):
        kerneq.assert_equivalent(reference, partial(wrapper, bug=True), *inputs)
