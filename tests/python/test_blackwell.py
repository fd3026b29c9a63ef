"""Triton's products for sm_100, which go through tensor memory."""

import pytest
import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

import kerneq


@triton.jit
def pointer_kernel(a, b, c, n, k, last, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    columns = tl.program_id(1) * BN + tl.arange(0, BN)
    sums = tl.zeros((BM, BN), tl.float32)
    for start in range(0, last, BK):
        inner = start + tl.arange(0, BK)
        left = tl.load(a + rows[:, None] * k + inner[None, :])
        sums = tl.dot(left, tl.load(b + inner[:, None] * n + columns[None, :]), sums)
    tl.store(c + rows[:, None] * n + columns[None, :], sums.to(c.dtype.element_ty))


def by_pointers(a, b, skipped=0, tile=(64, 64, 32)):
    (m, k), n = a.shape, b.shape[1]
    c = a.new_empty(m, n)
    pointer_kernel[m // tile[0], n // tile[1]](a, b, c, n, k, k - skipped, *tile)
    return c


@triton.jit
def descriptor_kernel(a, b, c, k, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, SPECIALIZED: tl.constexpr):
    row, column = tl.program_id(0) * BM, tl.program_id(1) * BN
    sums = tl.zeros((BM, BN), tl.float32)
    for start in tl.range(0, k, BK, warp_specialize=SPECIALIZED):
        sums = tl.dot(a.load([row, start]), b.load([start, column]), sums)
    c.store([row, column], sums.to(tl.float16))


def by_descriptors(a, b, specialized=False, tile=(128, 64, 64)):
    (m, k), n, (bm, bn, bk) = a.shape, b.shape[1], tile
    c = a.new_empty(m, n)
    maps = (TensorDescriptor.from_tensor(*each) for each in ((a, [bm, bk]), (b, [bk, bn]), (c, [bm, bn])))
    descriptor_kernel[m // bm, n // bn](*maps, k, *tile, specialized)
    return c


@triton.jit
def attention_kernel(q, k, v, out, length, D: tl.constexpr, BM: tl.constexpr, BN: tl.constexpr):
    own = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None] * D + tl.arange(0, D)[None, :]
    queries = tl.load(q + own)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    total = tl.zeros((BM,), tl.float32)
    sums = tl.zeros((BM, D), tl.float32)
    for start in range(0, length, BN):
        others = (start + tl.arange(0, BN))[:, None] * D + tl.arange(0, D)[None, :]
        scores = tl.dot(queries, tl.trans(tl.load(k + others)))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fade = tl.exp(scores - higher[:, None]), tl.exp(peak - higher)
        total = total * fade + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), tl.load(v + others), sums * fade[:, None])
        peak = higher
    tl.store(out + own, (sums / total[:, None]).to(tl.float16))


def attention(q, k, v, tile=(128, 32)):
    out = torch.empty_like(q)
    attention_kernel[(len(q) // tile[0],)](q, k, v, out, len(k), q.shape[1], *tile)
    return out


def halves(*shapes):
    return [kerneq.tensor(*shape, dtype=torch.float16) for shape in shapes]


@pytest.mark.parametrize(
    ("candidate", "verdict"),
    [
        (by_pointers, "equivalent"),
        (lambda a, b: by_pointers(a, b, skipped=32), "inequivalent"),
        (by_descriptors, "equivalent"),
    ],
)
def test_matmul(candidate, verdict):
    assert kerneq.check(torch.mm, candidate, *halves((256, 320), (320, 128)), device="B200").verdict == verdict


def test_attention():
    def reference(q, k, v):
        return (torch.softmax(q.float() @ k.float().T, 1) @ v.float()).half()

    kerneq.assert_equivalent(reference, attention, *halves((128, 16), (64, 16), (64, 16)), device="sm_100")
