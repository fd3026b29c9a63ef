"""Our own tiled matrix product and fused attention at full size, each of which has a minute."""

import math
from functools import partial
from pathlib import Path

import torch
from torch.nn import functional as F

from kerneq import Input
from kerneq import tensor as t
from kerneq.loading import load_module

from .operation import Operation, forward

_kernels = load_module(Path(__file__).parents[2] / "examples" / "triton" / "large.py")


def _heads(is_causal: bool, *_: int) -> list[Input]:
    """The causal kernel masks by adding -10^6, which hides a score only if no score is that large."""
    bound = 100 if is_causal else math.inf
    return [t(2, 4, 1024, 64, dtype=torch.float16, min=-bound, max=bound) for _ in "qkv"]


OPERATIONS: dict[str, Operation] = {}
for _arch in ("sm_80", "sm_90"):
    OPERATIONS[f"matmul 4096×4096×4096, {_arch}"] = forward(
        torch.matmul, _kernels.matmul, lambda *_: [t(4096, 4096, dtype=torch.float16) for _ in "ab"], device=_arch
    )
    for _causal in (False, True):
        OPERATIONS[f"{'causal ' * _causal}attention 2×4×1024×64, {_arch}"] = forward(
            partial(F.scaled_dot_product_attention, is_causal=_causal),
            partial(_kernels.attention, is_causal=_causal),
            partial(_heads, _causal),
            device=_arch,
        )
