"""Times the checks of our own tiled matrix product and fused attention, at full size."""

import math
from functools import partial
from typing import Any

import torch
from torch.nn import functional as F

import kerneq
from kerneq.loading import load_module

from .libraries import HERE


def _time(name: str, *arguments: Any) -> bool:
    reports = {device: kerneq.check(*arguments, device=device, timeout=600) for device in ("sm_80", "sm_90")}
    for device, report in reports.items():
        print(f"| {name}, {device} | {report.verdict} | {report.stats['seconds']['total']:.1f} s |")
    return all(reports.values())


def main() -> int:
    kernels = load_module(HERE.parents[1] / "examples" / "triton" / "large.py")
    matrices = [kerneq.tensor(4096, 4096, dtype=torch.float16) for _ in "ab"]
    passes = [_time("matmul 4096×4096×4096", torch.matmul, kernels.matmul, *matrices)]
    # The causal kernel masks by adding -10^6, which hides a score only if no score is that large.
    for is_causal, bound in (False, math.inf), (True, 100):
        heads = [kerneq.tensor(2, 4, 1024, 64, dtype=torch.float16, min=-bound, max=bound) for _ in "qkv"]
        sides = [partial(each, is_causal=is_causal) for each in (F.scaled_dot_product_attention, kernels.attention)]
        passes.append(_time(f"{'causal ' * is_causal}attention 2×4×1024×64", *sides, *heads))
    return 0 if all(passes) else 1
