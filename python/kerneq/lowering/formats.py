"""Between a value as it is computed, and as it is in memory. There and back is what rounds a narrow float."""

import torch

from . import indices
from .terms import Term, constant
from .values import Operand, Value, convert, instruction, kind_of

HALVES = {torch.float16: "f16", torch.bfloat16: "bf16"}
_QUARTERS = {torch.float8_e4m3fn: "e4m3x2", torch.float8_e5m2: "e5m2x2"}
_E5M2_OVERFLOW = 61440


def _is_narrow(dtype: torch.dtype) -> bool:
    return dtype in HALVES or dtype in _QUARTERS


def memory_kind(dtype: torch.dtype) -> str:
    """The PTX type of a load or a store."""
    bits = 8 * dtype.itemsize
    if dtype.is_floating_point:
        return f"f{bits}" if bits >= 32 else f"b{bits}"
    return f"s{bits}" if dtype.is_signed else f"u{bits}"


def register_kind(dtype: torch.dtype) -> str:
    """The PTX type of the register that it goes through."""
    return "b16" if _is_narrow(dtype) else "s32" if dtype == torch.bool else kind_of(dtype)


def unpacked(raw: Term, dtype: torch.dtype) -> Value:
    if dtype in _QUARTERS:
        raw = instruction("b16", "cvt.u16.u32", instruction("b32", f"cvt.rn.f16x2.{_QUARTERS[dtype]}", raw))
    if _is_narrow(dtype):
        return Value(instruction("f32", f"cvt.f32.{HALVES.get(dtype, 'f16')}", raw), dtype)
    return Value(raw, torch.int32 if dtype == torch.bool else dtype).to(dtype)


def packed(value: Operand, dtype: torch.dtype) -> Term:
    """What a load would give after a store of the value."""
    typed = convert(value, dtype)
    if not _is_narrow(dtype):
        return (typed.to(torch.int32) if dtype == torch.bool else typed.wrapped()).term
    if dtype in HALVES:
        is_unpacked = typed.term.detail == f"cvt.f32.{HALVES[dtype]}"
        return typed.term.operands[0] if is_unpacked else instruction("b16", f"cvt.rn.{HALVES[dtype]}.f32", typed.term)
    raw = instruction("b16", f"cvt.rn.satfinite.{_QUARTERS[dtype]}.f32", typed.like(0).term, typed.term)
    if dtype == torch.float8_e5m2:
        # The instruction always saturates, and PyTorch's cast to this type does not.
        for overflows, infinity in ((typed >= _E5M2_OVERFLOW, 0x7C), (typed <= -_E5M2_OVERFLOW, 0xFC)):
            raw = indices.select(overflows.term, constant("b16", infinity), raw)
    return raw


def cast(value: Value, dtype: torch.dtype) -> Value:
    """As `Tensor.to` does."""
    if value.dtype == dtype or not _is_narrow(dtype):
        return value.to(dtype)
    return unpacked(packed(value, dtype), dtype)
