"""The same four bugs pass on random input. Run with pytest, on a GPU or with TRITON_INTERPRET=1."""

import kernels
import torch
from torch.nn import functional

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def random(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(DEVICE)


def test_no_sample_is_on_the_boundary():
    x = random(1000)
    torch.testing.assert_close(kernels.hardshrink(x, bug=True), functional.hardshrink(x))


def test_fresh_memory_happens_to_be_zero(monkeypatch):
    # So it is in a new process on a GPU. The CPU's allocator hands out used memory at once.
    if DEVICE == "cpu":
        monkeypatch.setattr(torch, "empty", torch.zeros)
    x = random(8, 128)
    torch.testing.assert_close(kernels.column_sum(x, bug=True), x.sum(0))


def test_the_stray_write_lands_in_padding():
    x = random(1001)
    torch.testing.assert_close(kernels.relu(x, bug=True), x.relu())


def test_the_error_is_below_the_tolerance():
    x, w = random(4, 96), random(96)
    torch.testing.assert_close(kernels.rms_norm(x, w, bug=True), functional.rms_norm(x, (96,), w, 1e-6))
