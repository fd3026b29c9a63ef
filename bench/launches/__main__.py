"""Checks programs of ever more launches against themselves, and prints the processor time and the peak memory.

A chain gives each step a new tensor, an RNN keeps every state in its result, and slices are independent of each other.
"""

import argparse
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import tomli_w

import kerneq

WIDTH = 8
KINDS = ("chain", "rnn", "slices")
SOURCE = str(Path(__file__).with_name("kernels.cu"))


def tensors(kind: str, count: int) -> dict[str, Any]:
    shapes = {"x": [count, WIDTH], "w": [WIDTH, WIDTH], "y": [1 if kind == "chain" else count, WIDTH]}
    return {
        name: {"type": "f32", "shape": shape, "role": "out" if name == "y" else "in"} for name, shape in shapes.items()
    }


def check_tables(declared: dict[str, Any], tables: list[dict[str, Any]], timeout: float) -> kerneq.Report:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "check.toml")
        file.write_text(tomli_w.dumps({"reference": tables, "candidate": tables, "tensors": declared}))
        return kerneq.check_file(file, timeout=timeout)


def from_a_check_file(kind: str, count: int, timeout: float) -> kerneq.Report:
    declared, tables, h = tensors(kind, count), [], "x"
    for t in range(count):
        x, out = f"x + {t * WIDTH}", f"y + {t * WIDTH}"
        if kind == "chain" and (out := f"h{t}" if t + 1 < count else "y") != "y":
            declared[out] = {"type": "f32", "shape": [WIDTH], "role": "scratch"}
        args = {"chain": [h, x, out], "rnn": [h, x, out, "w"], "slices": [x, "x", out]}[kind]
        tables.append(
            {"source": SOURCE, "kernel": "recur" if kind == "rnn" else "step", "grid": [2], "block": [4], "args": args}
        )
        h = out
    return check_tables(declared, tables, timeout)


def from_a_host_function(kind: str, count: int, timeout: float) -> kerneq.Report:
    args = ["x", "y", "w", count] if kind == "rnn" else ["x", "y", count]
    return check_tables(tensors(kind, count), [{"source": SOURCE, "function": kind, "args": args}], timeout)


def from_python(kind: str, count: int, timeout: float) -> kerneq.Report:
    """PyTorch's operations against launches."""
    import torch

    step, recur = kerneq.Kernel(SOURCE, "step")[2, 4], kerneq.Kernel(SOURCE, "recur")[2, 4]

    def operations(h: torch.Tensor, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        return (torch.addmv(x, w, h) if kind == "rnn" else 0.5 * h + x).tanh()

    def launch(h: torch.Tensor, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        out = torch.empty_like(h)
        recur(h, x, out, w) if kind == "rnn" else step(h, x, out)
        return out

    def side(advance: Callable[..., torch.Tensor], x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
        states = [x[0]]
        for row in x:
            states.append(advance(row, x[0], w) if kind == "slices" else advance(states[-1], row, w))
        return states[-1] if kind == "chain" else torch.stack(states[1:])

    inputs = kerneq.tensor(count, WIDTH), kerneq.tensor(WIDTH, WIDTH)
    return kerneq.check(partial(side, operations), partial(side, launch), *inputs, timeout=timeout)


WAYS = {"file": from_a_check_file, "host": from_a_host_function, "python": from_python}


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/python launches", description=__doc__)
    parser.add_argument("--ways", nargs="+", choices=WAYS, default=list(WAYS))
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS)
    parser.add_argument("--counts", nargs="+", type=int, default=[1000, 10_000])
    parser.add_argument("--timeout", type=float, default=300)
    options = parser.parse_args()
    for way in options.ways:
        for kind in options.kinds:
            WAYS[way](kind, 2, options.timeout)  # Compiles the source.
            for count in options.counts:
                start = sum(os.times()[:4])
                report = WAYS[way](kind, count, options.timeout)
                seconds, peak = sum(os.times()[:4]) - start, report.stats["peak_memory_bytes"] / 2**20
                outcome = report.reason or report.verdict
                print(f"{way:6} {kind:6} {count:6} {seconds:7.2f} s {peak:6.0f} MiB  {outcome}", flush=True)


if __name__ == "__main__":
    main()
