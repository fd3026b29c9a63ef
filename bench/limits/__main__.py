"""Measures how far a stuck check goes past its limits, and what a small check costs. See docs/limits.md."""

import argparse
import re
import statistics
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from figures import Row, record

from .interfaces import INTERFACES, run
from .stuck import IN_PYTHON, STAGES, write_passing

ROOT = Path(__file__).parents[2]
_TIMED = """import resource, statistics, time
{setup}
def cpu():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
times = []
for _ in range({count}):
    start = cpu()
    {statement}
    times.append(cpu() - start)
print(statistics.median(times))
"""
_RELU = "import kerneq, torch; from examples.triton.kernels import relu"
_COSTS = [
    ("`import kerneq`", "", "import kerneq", 1, 0.1),
    ("a small check of PTX", "import kerneq", "assert kerneq.check_file('examples/rotary/right-ptx.toml')", 21, 0.05),
    ("a small check of Triton", _RELU, "assert kerneq.check(torch.relu, relu, kerneq.tensor(100))", 21, 0.05),
    ("the same with a timeout", _RELU, "assert kerneq.check(torch.relu, relu, kerneq.tensor(100), timeout=99)", 21, 0),
]


def cost(what: str, setup: str, statement: str, count: int, goal: float) -> Row:
    command = [sys.executable, "-c", _TIMED.format(setup=setup, statement=statement, count=count)]
    runs = [float(subprocess.check_output(command, cwd=ROOT)) for _ in range(5 if count == 1 else 1)]
    seconds = statistics.median(runs)
    return what, f"{seconds * 1000:.0f} ms", f"under {goal * 1000:g} ms" if goal else "", not goal or seconds < goal


@cache
def usual_bytes(interface: str, in_python: bool) -> int:
    with tempfile.TemporaryDirectory() as folder:
        write_passing(Path(folder), in_python)
        return run(interface, Path(folder), ["--timeout", "200"], {}).peak_bytes


def overshoot(stage: str, interface: str, seconds: float, mebibytes: int) -> Row:
    runs = []
    for grows, limit in enumerate((["--timeout", str(seconds)], ["--max-memory", f"{mebibytes}M"])):
        with tempfile.TemporaryDirectory() as folder:
            runs.append(run(interface, Path(folder), limit, STAGES[stage](Path(folder), bool(grows))))
    timed, grown = runs
    late = timed.seconds - seconds
    share = (grown.peak_bytes - usual_bytes(interface, stage in IN_PYTHON)) / (mebibytes << 20)
    is_clean = "time limit" in timed.report and "memory limit" in grown.report and not timed.left + grown.left
    print(stage, interface, *runs, sep="\n  ", file=sys.stderr)
    return f"{stage}, {interface}", f"{late:+.1f} s, {share:.2f}×", "2 s, 1.25×", is_clean and late < 2 and share < 1.25


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m limits", description=__doc__)
    add = parser.add_argument
    add("--filter", type=re.compile, default="", metavar="RE", help="only the rows whose names match")
    add("--seconds", type=float, default=10, metavar="S", help="the timeout, in which PyTorch must load [10]")
    add("--mebibytes", type=int, default=200, metavar="N", help="the memory limit [200]")
    add("--record", action="store_true", help="also rewrite the figures in docs/limits.md")
    args = parser.parse_args()
    rows = [cost(*each) for each in _COSTS if args.filter.search(each[0])]
    cases = [(stage, each) for stage in STAGES for each in INTERFACES if args.filter.search(f"{stage}, {each}")]
    rows += [overshoot(*case, args.seconds, args.mebibytes) for case in cases]
    return record(ROOT / "docs" / "limits.md" if args.record else None, rows)


if __name__ == "__main__":
    sys.exit(main())
