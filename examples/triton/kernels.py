"""Triton kernels for the tests beside this file. A constexpr `BUG` switches a fault on."""

import torch
import triton
import triton.language as tl


@triton.jit
def hardshrink_kernel(x_ptr, out_ptr, n, threshold, BUG: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    keep = tl.abs(x) >= threshold if BUG else tl.abs(x) > threshold
    tl.store(out_ptr + offsets, tl.where(keep, x, 0.0), mask=offsets < n)


def hardshrink(x, bug=False):
    out = torch.empty_like(x)
    hardshrink_kernel[(triton.cdiv(x.numel(), 128),)](x, out, x.numel(), 0.5, bug, BLOCK=128)
    return out


@triton.jit
def column_sum_kernel(x_ptr, out_ptr, columns, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    row = tl.load(x_ptr + tl.program_id(0) * columns + offsets, mask=offsets < columns, other=0.0)
    tl.atomic_add(out_ptr + offsets, row, mask=offsets < columns)


def column_sum(x, bug=False):
    rows, columns = x.shape
    out = (torch.empty if bug else torch.zeros)(columns, device=x.device)
    column_sum_kernel[(rows,)](x, out, columns, BLOCK=triton.next_power_of_2(columns))
    return out


@triton.jit
def relu_kernel(x_ptr, out_ptr, n, BUG: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)
    tl.store(out_ptr + offsets, tl.maximum(x, 0.0), mask=offsets <= n if BUG else offsets < n)


def relu(x, bug=False):
    out = torch.empty_like(x)
    relu_kernel[(triton.cdiv(x.numel(), 128),)](x, out, x.numel(), bug, BLOCK=128)
    return out


@triton.jit
def rms_norm_kernel(x_ptr, w_ptr, out_ptr, columns, eps, BUG: tl.constexpr, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    mask = offsets < columns
    x = tl.load(x_ptr + tl.program_id(0) * columns + offsets, mask=mask, other=0.0)
    mean_square = tl.sum(x * x) / columns
    scale = tl.rsqrt(mean_square - eps if BUG else mean_square + eps)
    w = tl.load(w_ptr + offsets, mask=mask, other=0.0)
    tl.store(out_ptr + tl.program_id(0) * columns + offsets, x * scale * w, mask=mask)


def rms_norm(x, w, bug=False):
    rows, columns = x.shape
    out = torch.empty_like(x)
    rms_norm_kernel[(rows,)](x, w, out, columns, 1e-6, bug, BLOCK=triton.next_power_of_2(columns))
    return out
