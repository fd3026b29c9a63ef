"""Searches, activations and quantised types as people write them in Triton. The verdicts are model-labelled."""

import pytest
import torch
import triton
import triton.language as tl
from torch.nn import functional as F
from triton.language.extra import libdevice

import kerneq


@triton.jit
def keep_last(value, index, other, other_index):
    wins = (value > other) | ((value == other) & (index > other_index))
    return tl.where(wins, value, other), tl.where(wins, index, other_index)


@triton.jit
def argmax_kernel(x_ptr, out_ptr, m, n, TIES: tl.constexpr):
    rows, columns = tl.arange(0, 8), tl.arange(0, 64)
    inside = (rows[:, None] < m) & (columns[None, :] < n)
    x = tl.load(x_ptr + rows[:, None] * n + columns[None, :], inside, float("-inf"))
    if TIES == "last":
        best = tl.reduce((x, tl.broadcast_to(columns[None, :], x.shape)), 1, keep_last)[1]
    else:
        best = tl.argmax(x, 1, tie_break_left=TIES == "first")
    tl.store(out_ptr + rows, best, rows < m)


@pytest.mark.parametrize(("ties", "verdict"), [("first", "equivalent"), ("last", "inequivalent"), ("any", "unsafe")])
def test_a_row_argmax_must_take_the_first_of_a_tie(ties, verdict):
    def candidate(x):
        out = x.new_empty(3, dtype=torch.int64)
        argmax_kernel[(1,)](x, out, *x.shape, ties)
        return out

    assert kerneq.check(lambda x: x.argmax(1), candidate, kerneq.tensor(3, 50, dtype=torch.float16)).verdict == verdict


@triton.jit
def tiled_argmax_kernel(x_ptr, out_ptr, n, KEEPS_FIRST: tl.constexpr):
    best, position = float("-inf"), 0
    for start in range(0, n, 32):
        offsets = start + tl.arange(0, 32)
        value, index = tl.max(tl.load(x_ptr + offsets, offsets < n, float("-inf")), 0, return_indices=True)
        wins = value > best if KEEPS_FIRST else value >= best
        best, position = tl.where(wins, value, best), tl.where(wins, start + index, position)
    tl.store(out_ptr, position)


@pytest.mark.parametrize(("keeps_first", "verdict"), [(True, "equivalent"), (False, "inequivalent")])
def test_an_argmax_by_tiles(keeps_first, verdict):
    def candidate(x):
        out = x.new_empty((), dtype=torch.int64)
        tiled_argmax_kernel[(1,)](x, out, len(x), keeps_first, num_warps=1)
        return out

    assert kerneq.check(torch.argmax, candidate, kerneq.tensor(90)).verdict == verdict


@triton.jit
def map_kernel(x_ptr, out_ptr, FUNCTION: tl.constexpr, N: tl.constexpr):
    offsets = tl.arange(0, N)
    tl.store(out_ptr + offsets, FUNCTION(tl.load(x_ptr + offsets)))


def mapped(function, dtype=torch.float32):
    def candidate(x):
        out = torch.empty_like(x, dtype=dtype)
        map_kernel[(1,)](x, out, function, len(x))
        return out

    return candidate


@triton.jit
def selu(x):
    return 1.0507009873554805 * (tl.maximum(0, x) + tl.minimum(0, 1.6732632423543772 * (tl.exp(x) - 1)))


@triton.jit
def celu(x):
    return tl.maximum(0, x) + tl.minimum(0, 0.7 * (tl.exp(x / 0.7) - 1))


@triton.jit
def celu_with_a_late_kink(x):
    return tl.maximum(0, x) + tl.minimum(0, 0.7 * (tl.exp(x / 0.7) - 1.001))


@triton.jit
def softplus(x):
    return tl.maximum(x, 0) + tl.log(1 + tl.exp(-tl.abs(x)))


@triton.jit
def mish(x):
    return x * (2 * tl.sigmoid(2 * tl.log(1 + tl.exp(x))) - 1)


@pytest.mark.parametrize(
    ("reference", "function", "verdict"),
    [
        (F.selu, selu, "equivalent"),
        (lambda x: F.celu(x, 0.7), celu, "equivalent"),
        (lambda x: F.celu(x, 0.7), celu_with_a_late_kink, "inequivalent"),
        (F.softplus, softplus, "equivalent"),
        (F.mish, mish, "equivalent"),
    ],
)
def test_activations(reference, function, verdict):
    assert kerneq.check(reference, mapped(function), kerneq.tensor(512)).verdict == verdict


@triton.jit
def clamped(x):
    return tl.clamp(x * 3, -448, 448)


@pytest.mark.parametrize(
    ("dtype", "device"), [(torch.float8_e4m3fn, "H100"), (torch.float8_e5m2, "H100"), (torch.float8_e5m2, "A100")]
)
def test_a_cast_to_fp8(dtype, device):
    candidate = mapped(clamped, dtype)
    kerneq.assert_equivalent(lambda x: (x * 3).clamp(-448, 448).to(dtype), candidate, kerneq.tensor(512), device=device)


@triton.jit
def to_even(x):
    return libdevice.llrint(tl.div_rn(x, tl.maximum(tl.max(tl.abs(x)), 1) * (1 / 127)))


@triton.jit
def to_even_approximately(x):
    return libdevice.llrint(x / (tl.maximum(tl.max(tl.abs(x)), 1) * (1 / 127)))


@triton.jit
def away_from_zero(x):
    return libdevice.round(tl.div_rn(x, tl.maximum(tl.max(tl.abs(x)), 1) * (1 / 127)))


@pytest.mark.parametrize(
    ("function", "reals_only", "verdict"),
    [
        (to_even, False, "equivalent"),
        (to_even_approximately, True, "equivalent"),
        (away_from_zero, False, "inequivalent"),
    ],
)
def test_a_quantiser_to_int8(function, reals_only, verdict):
    def reference(x):
        return (x / (x.abs().max().clamp(min=1) / 127)).round().to(torch.int8)

    report = kerneq.check(reference, mapped(function, torch.int8), kerneq.tensor(32), reals_only=reals_only)
    assert report.verdict == verdict, report.text


@triton.jit
def product_kernel(a_ptr, b_ptr, out_ptr, K: tl.constexpr, PACKED: tl.constexpr):
    m, n, k = tl.arange(0, 16), tl.arange(0, 32), tl.arange(0, 64)
    total = tl.zeros((16, 32), tl.float32)
    for start in range(0, K, 64):
        a = tl.load(a_ptr + m[:, None] * K + start + k[None, :])
        if PACKED:
            words = tl.load(b_ptr + n[None, :] * (K // 8) + (start + k[:, None]) // 8)
            b = (words >> (k[:, None] % 8 * 4) & 15) - 8
        else:
            b = tl.load(b_ptr + n[None, :] * K + start + k[:, None])
        total += tl.dot(a, b.to(tl.float16))
    tl.store(out_ptr + m[:, None] * 32 + n[None, :], total)


@pytest.mark.parametrize("packed", [False, True], ids=["int8", "int4"])
def test_a_product_with_quantised_weights(packed):
    def reference(a, b):
        shifts = torch.arange(0, 32, 4, device=b.device, dtype=torch.int32)
        return a.float() @ ((b[:, :, None] >> shifts & 15).flatten(1) - 8 if packed else b).float().T

    def candidate(a, b):
        out = a.new_empty(16, 32, dtype=torch.float32)
        product_kernel[(1,)](a, b, out, 128, packed)
        return out

    weights = kerneq.tensor(32, 16, dtype=torch.int32) if packed else kerneq.tensor(32, 128, dtype=torch.int8)
    kerneq.assert_equivalent(reference, candidate, kerneq.tensor(16, 128, dtype=torch.float16), weights)
