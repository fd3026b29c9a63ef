"""What PyTorch refuses does not pass, at any size."""

import pytest
import torch
from torch.nn import functional as F

import kerneq

REFUSED = {
    "a product of two types": lambda x: F.linear(x.half(), x),
    "a grouped convolution of two types": lambda x: F.conv1d(x[None].half(), x[:, :1, None], groups=len(x)),
    "attention of two types": lambda x: F.scaled_dot_product_attention(x[None], x[None], x[None].half()),
    "a mask that half cannot hold": lambda x: x.half().masked_fill(x > 0, -1e9),
    "a fill that half cannot hold": lambda x: torch.full(x.shape, 1e9, dtype=torch.half, device=x.device),
    "a float into integers": lambda x: x.long().mul_(x),
    "a write to an expanded tensor": lambda x: x[:1].clone().expand_as(x).add_(1),
    "a softmax of integers": lambda x: x.long().softmax(0),
    "bits of floats": lambda x: x & x,
}


@pytest.mark.parametrize("size", [4, 256])
@pytest.mark.parametrize("name", REFUSED)
def test_an_error_of_pytorch_comes_out_of_a_check(name, size):
    with pytest.raises(RuntimeError):
        REFUSED[name](torch.ones(size, size))
    with pytest.raises(RuntimeError):
        kerneq.check(REFUSED[name], REFUSED[name], kerneq.tensor(size, size), require_launch=False)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, at: x * F.one_hot(at, 3),
        lambda x, at: x.index_add(0, at, x[:1]),
        lambda x, at: x.index_copy(0, at, x[:1]),
    ],
)
@pytest.mark.parametrize(("low", "high", "verdict"), [(0, 2, "equivalent"), (-1, 2, "unsafe"), (0, 3, "unsafe")])
def test_a_position_must_be_within_its_axis(function, low, high, verdict):
    at = kerneq.tensor(1, dtype=torch.int64, min=low, max=high)
    assert kerneq.check(function, function, kerneq.tensor(3), at, require_launch=False).verdict == verdict
