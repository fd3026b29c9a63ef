"""Products of quantised matrices, and fake quantisation. Casts, shifts and views of bits need no rule of their own."""

from collections.abc import Sequence
from typing import Any

import torch

from ..errors import Undecided
from ..internals import private_aten
from .registry import aten, rewrite

_BLOCK = 128


def _for_each_element(scale: torch.Tensor, matrix: torch.Tensor) -> torch.Tensor:
    """A matrix's scales, of which an axis has one, one for each element, or one for each block."""
    for axis, extent in enumerate(matrix.shape):
        if scale.shape[axis] not in (1, extent):
            scale = scale.repeat_interleave(_BLOCK, axis).narrow(axis, 0, extent)
    return scale


@rewrite(private_aten.scaled_mm.default)
def scaled_mm(
    a: torch.Tensor,
    b: torch.Tensor,
    scale_a: torch.Tensor,
    scale_b: torch.Tensor,
    bias: torch.Tensor | None = None,
    scale_result: torch.Tensor | None = None,
    *_: Any,
) -> torch.Tensor:
    if scale_result is not None:
        raise Undecided("what scale_result does depends on the device, and is not modelled")
    if scale_a.dtype != torch.float32 or scale_b.dtype != torch.float32:
        raise Undecided("scales that are not float32 have a layout of the device's own, which is not modelled")
    a, b = a.float(), b.float()
    scale_a, scale_b = _for_each_element(torch.atleast_2d(scale_a), a), _for_each_element(torch.atleast_2d(scale_b), b)
    is_outside = scale_a.shape[1] == scale_b.shape[0] == 1
    product = (a @ b) * scale_a * scale_b if is_outside else (a * scale_a) @ (b * scale_b)
    return product if bias is None else product + bias.float()


@rewrite(private_aten.scaled_mm_v2.default)
def scaled_mm_by_recipes(
    a: torch.Tensor,
    b: torch.Tensor,
    scales_a: Sequence[torch.Tensor],
    recipes_a: Sequence[int],
    swizzles_a: Sequence[int],
    scales_b: Sequence[torch.Tensor],
    recipes_b: Sequence[int],
    swizzles_b: Sequence[int],
    bias: torch.Tensor | None,
    out_dtype: torch.dtype | None,
    contracted: Sequence[int] = (),
    *_: Any,
) -> torch.Tensor:
    """`F.scaled_mm`. Its first two recipes have a scale for the whole tensor, and for each row or column."""
    if max(*recipes_a, *recipes_b) > 1 or any((*swizzles_a, *swizzles_b)) or list(contracted) not in ([], [1, 0]):
        raise Undecided("scaled_mm is modelled only with a scale for each tensor or for each row")
    return scaled_mm(a, b, scales_a[0].reshape(-1, 1), scales_b[0].reshape(1, -1), bias)


@rewrite(private_aten.weight_int8pack_mm.default)
def weight_int8_mm(x: torch.Tensor, weight: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    return (x.float() @ weight.float().T) * scales.float()


@rewrite(aten.fake_quantize_per_tensor_affine_cachemask.default)
def fake_quantize(x: torch.Tensor, scale: Any, zero_point: Any, least: int, most: int) -> Any:
    """With the mask of the elements that are not clipped."""
    scale = scale.float() if isinstance(scale, torch.Tensor) else x.new_full((), scale, dtype=torch.float32)
    level = (
        x * scale.reciprocal() if x.dtype == torch.float64 else x.float() * scale.reciprocal()
    ).round() + zero_point
    clipped = level.fmax(level.new_full((), least)).clamp_max(most)
    return ((clipped - zero_point) * scale).to(x.dtype), (level >= least) & (level <= most)


@rewrite(aten.fake_quantize_per_channel_affine_cachemask.default)
def fake_quantize_channels(
    x: torch.Tensor, scale: torch.Tensor, zero_point: torch.Tensor, axis: int, *ends: int
) -> Any:
    if zero_point.is_floating_point():
        raise Undecided("fake quantisation with a zero point that is a float is not modelled")
    shape = [-1 if each == axis else 1 for each in range(x.dim())]
    return fake_quantize(x, scale.view(shape), zero_point.view(shape), *ends)
