"""One measurement of one workload, in a process of its own. It prints a `Measurement` as JSON.

A workload is a Python file with

    SHIPPED, SMALL            sizes, as keyword arguments of `inputs`
    inputs(**sizes)           a list of (shape, dtype), (shape, dtype, least, most), or tensors, which keep their values
    reference(*tensors)
    candidate(*tensors, bug)  right with bug=False, and wrong in a few cells with bug=True
"""

import functools
import json
import runpy
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
import triton

import kerneq

MEMORY = 4 << 30
Workload = dict[str, Any]


def _symbolic(shape: Sequence[int], dtype: torch.dtype, least: int | None = None, most: int | None = None) -> object:
    return kerneq.tensor(*shape, dtype=dtype, min=least, max=most)


def _sampled(shape: Sequence[int], dtype: torch.dtype, least: int = -1, most: int = 1) -> object:
    if dtype.is_floating_point:
        return torch.empty(shape).uniform_(least, most)
    return torch.randint(least, most + 1, shape, dtype=dtype)


def _tensors(workload: Workload, sizes: str, make: Callable[..., object]) -> list[object]:
    return [entry if torch.is_tensor(entry) else make(*entry) for entry in workload["inputs"](**workload[sizes])]


def check(workload: Workload, sizes: str, is_faulty: bool, timeout: float) -> kerneq.Report:
    candidate = functools.partial(workload["candidate"], bug=is_faulty)
    tensors = _tensors(workload, sizes, _symbolic)
    return kerneq.check(workload["reference"], candidate, *tensors, timeout=timeout, max_memory=MEMORY)


def time_sample(workload: Workload, sizes: str) -> dict[str, object]:
    tensors = _tensors(workload, sizes, _sampled)
    start = time.monotonic()
    workload["reference"](*tensors)
    return {"seconds": time.monotonic() - start, "verdict": "sampled"}


def time_check(workload: Workload, sizes: str, is_faulty: bool, timeout: float) -> dict[str, object]:
    check(workload, "SMALL", is_faulty, timeout)  # loads the modules that PyTorch imports late
    compiling: list[float] = []
    triton.knobs.compilation.listener = lambda *, times, **_: compiling.append(times.total / 1e6)
    start = time.monotonic()
    report = check(workload, sizes, is_faulty, timeout)
    seconds = time.monotonic() - start - sum(compiling)
    return {"seconds": seconds, "verdict": report.verdict, "reason": report.reason or ""}


def main(path: str, what: str, sizes: str, timeout: str) -> None:
    workload = runpy.run_path(path)
    if what == "sample":
        print(json.dumps(time_sample(workload, sizes)))
    else:
        print(json.dumps(time_check(workload, sizes, what == "faulty", float(timeout))))


if __name__ == "__main__":
    main(*sys.argv[1:])
