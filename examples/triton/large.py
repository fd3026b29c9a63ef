"""A tiled matrix product and fused attention, as they are usually written in Triton."""

import math

import torch
import triton
import triton.language as tl


@triton.jit
def matmul_kernel(
    a_ptr, b_ptr, c_ptr, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr, GROUP: tl.constexpr
):
    # Programs go down a group of rows of tiles before they go across, to share the cache.
    in_group = GROUP * tl.cdiv(N, BN)
    first_row = tl.program_id(0) // in_group * GROUP
    height = min(tl.cdiv(M, BM) - first_row, GROUP)
    within = tl.program_id(0) % in_group
    rows = (first_row + within % height) * BM + tl.arange(0, BM)
    columns = within // height * BN + tl.arange(0, BN)
    steps = tl.arange(0, BK)
    a_ptrs = a_ptr + (rows % M)[:, None] * K + steps[None, :]
    b_ptrs = b_ptr + steps[:, None] * N + (columns % N)[None, :]
    total = tl.zeros((BM, BN), tl.float32)
    for start in range(0, K, BK):
        a = tl.load(a_ptrs, mask=steps[None, :] < K - start, other=0.0)
        b = tl.load(b_ptrs, mask=steps[:, None] < K - start, other=0.0)
        total = tl.dot(a, b, total)
        a_ptrs += BK
        b_ptrs += BK * N
    mask = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c_ptr + rows[:, None] * N + columns[None, :], total.to(tl.float16), mask=mask)


def matmul(a, b):
    (m, k), n = a.shape, b.shape[1]
    c = torch.empty(m, n, device=a.device, dtype=torch.float16)
    grid = (triton.cdiv(m, 128) * triton.cdiv(n, 128),)
    matmul_kernel[grid](a, b, c, m, n, k, BM=128, BN=128, BK=32, GROUP=8, num_warps=4, num_stages=4)
    return c


@triton.jit
def attend(
    out, total, top, q, k_ptr, v_ptr, rows, begin, end, scale, D: tl.constexpr, BN: tl.constexpr, MASK: tl.constexpr
):
    features = tl.arange(0, D)
    for start in range(begin, end, BN):
        keys = start + tl.arange(0, BN)
        scores = tl.dot(q, tl.load(k_ptr + keys[None, :] * D + features[:, None])) * scale
        if MASK:
            scores += tl.where(rows[:, None] >= keys[None, :], 0.0, -1.0e6)
        new_top = tl.maximum(top, tl.max(scores, 1))
        weights = tl.exp2(scores - new_top[:, None])
        rescale = tl.exp2(top - new_top)
        total = total * rescale + tl.sum(weights, 1)
        v = tl.load(v_ptr + keys[:, None] * D + features[None, :])
        out = tl.dot(weights.to(tl.float16), v, out * rescale[:, None])
        top = new_top
    return out, total, top


@triton.jit
def attention_kernel(
    q_ptr,
    k_ptr,
    v_ptr,
    out_ptr,
    length,
    scale,
    D: tl.constexpr,
    BM: tl.constexpr,
    BN: tl.constexpr,
    CAUSAL: tl.constexpr,
):
    head = tl.program_id(1).to(tl.int64) * length * D
    first = tl.program_id(0) * BM
    rows = first + tl.arange(0, BM)
    tile = head + rows[:, None] * D + tl.arange(0, D)[None, :]
    q, k_ptr, v_ptr = tl.load(q_ptr + tile), k_ptr + head, v_ptr + head
    scale *= 1.44269504
    out, total, top = (
        tl.zeros((BM, D), tl.float32),
        tl.full((BM,), 1.0, tl.float32),
        tl.full((BM,), -math.inf, tl.float32),
    )
    out, total, top = attend(
        out, total, top, q, k_ptr, v_ptr, rows, 0, first if CAUSAL else length, scale, D, BN, False
    )
    if CAUSAL:
        out, total, top = attend(out, total, top, q, k_ptr, v_ptr, rows, first, first + BM, scale, D, BN, True)
    tl.store(out_ptr + tile, (out / total[:, None]).to(tl.float16))


def attention(q, k, v, is_causal=False):
    batch, heads, length, features = q.shape
    out = torch.empty_like(q)
    grid = (length // 128, batch * heads)
    attention_kernel[grid](
        q, k, v, out, length, features**-0.5, features, 128, 64, is_causal, num_warps=4, num_stages=3
    )
    return out
