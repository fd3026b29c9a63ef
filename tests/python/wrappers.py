"""Triton kernels and their wrappers, for the tests of capture."""

from typing import Any

import torch
import triton
import triton.language as tl
from triton.language.extra import libdevice
from triton.tools.tensor_descriptor import TensorDescriptor


@triton.jit
def scale_kernel(x_ptr, out_ptr, n, stride, factor, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets * stride, mask=offsets < n)
    tl.store(out_ptr + offsets, x * factor, mask=offsets < n)


def scale(x, factor=2.0, out=None, stride=1):
    assert x.is_cuda and x.device.type == "cuda"
    out = torch.empty(x.shape, device=x.device, dtype=x.dtype) if out is None else out
    with torch.cuda.device(x.device):
        scale_kernel[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](x, out, x.numel(), stride, factor, BLOCK=64)
    return out


@triton.jit
def sum_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    partial = tl.zeros([BLOCK], tl.float32)
    for start in range(0, n, BLOCK):
        partial += tl.load(x_ptr + start + offsets, mask=start + offsets < n)
    tl.store(out_ptr, tl.sum(partial))


def total(x, block=64):
    out = x.new_empty(())
    sum_kernel[(1,)](x, out, x.numel(), BLOCK=block)
    return out


def tuned(*blocks, **settings):
    settings = {"reset_to_zero": ["out_ptr"]} | settings
    return triton.autotune([triton.Config({"BLOCK": block}) for block in blocks], key=["n"], **settings)


@triton.jit
def add_up_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    tl.static_assert(BLOCK != 16)
    offsets = tl.arange(0, BLOCK)
    tl.atomic_add(out_ptr, tl.sum(tl.load(x_ptr + offsets, mask=offsets < n, other=0.0)))


def add_up(tuner, allocate=torch.zeros):
    kernel = tuner(add_up_kernel)

    def wrapper(x):
        out = allocate((), device="cuda")
        kernel[(1,)](x, out, x.numel())
        return out

    return wrapper


@triton.jit
def tile_kernel(source, target):
    target.store([0, 0], source.load([0, 0]) * 2)


def double_tile(x):
    out = torch.empty_like(x)
    tile_kernel[(1,)](*(TensorDescriptor.from_tensor(each, [8, 32]) for each in (x, out)))
    return out


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x, slope):
        ctx.slope = slope
        return scale(x)

    @staticmethod
    def backward(ctx: Any, grad):
        return scale(grad, ctx.slope, out=grad), None


@torch.library.custom_op("kerneq_tests::scale", mutates_args=())
def scale_op(x: torch.Tensor, factor: float) -> torch.Tensor:
    return scale(x, factor)


@scale_op.register_fake
def _(x, factor):
    return torch.empty_like(x)


@triton.jit
def greatest_kernel(x_ptr, out_ptr, n, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.atomic_max(out_ptr, tl.max(tl.load(x_ptr + offsets, mask=offsets < n, other=-float("inf"))))


def greatest(x, first=-float("inf")):
    out = x.new_full((), first)
    greatest_kernel[(triton.cdiv(x.numel(), 32),)](x, out, x.numel(), BLOCK=32)
    return out


@triton.jit
def quantise_kernel(x_ptr, out_ptr, steps, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(x_ptr + offsets)
    step = tl.maximum(tl.max(tl.abs(x)), 1e-5) / steps
    tl.store(out_ptr + offsets, libdevice.rint(x / step).to(tl.int8))


def quantise(x, steps=127.0):
    out = torch.empty_like(x, dtype=torch.int8)
    quantise_kernel[(x.shape[0],)](x, out, steps, BLOCK=x.shape[1])
    return out
