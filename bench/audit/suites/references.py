"""References, inputs and shapes that several libraries' suites share."""

import torch
from torch.nn import functional as F

EPS = 1e-5


def matrices(count, rows=0):
    """Some matrices, and then some vectors of the length of a row."""
    return lambda v: [v() for _ in range(count)] + [v.row() for _ in range(rows)]


def rms(x, weight=1.0):
    return (x * torch.rsqrt(x.float().square().mean(-1, keepdim=True) + EPS) * weight).to(x.dtype)


def layer_norm(x, weight, bias):
    return F.layer_norm(x, weight.shape, weight, bias, EPS)


def swiglu(a, b):
    return F.silu(a) * b


def geglu(a, b):
    return F.gelu(a) * b


def tanh_geglu(a, b):
    return F.gelu(a, approximate="tanh") * b


def packed(function):
    """Of the two halves of each row."""
    return lambda x: function(*x.chunk(2, -1))


def rotated(x, cos, sin):
    """`cos` and `sin` have half as many columns."""
    low, high = x.chunk(2, -1)
    return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)


def labelled(v):
    """Logits and their classes."""
    return [v(), v.indices(v.columns)]


def losses(logits, labels, **settings):
    return F.cross_entropy(logits.float(), labels, reduction="none", **settings)
