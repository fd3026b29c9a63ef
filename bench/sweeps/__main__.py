"""Measures `kerneq sweep` against its goals. It starts a one-node Slurm, and stops it again."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from figures import Row, record

import kerneq

from . import faults, killing

ROOT = Path(__file__).parents[2]
SOFTMAX = ROOT / "examples" / "sweep" / "softmax.toml"


def _seconds(folder: Path, over: list[str], workers: int, **shape: int) -> float:
    start = time.monotonic()
    found = kerneq.sweep(
        SOFTMAX, over, tempfile.mkdtemp(dir=folder), shape={"FAULT": 0, **shape}, workers=workers, threads=1
    )
    assert found
    return time.monotonic() - start


def speed(folder: Path) -> list[Row]:
    _seconds(folder, ["N=1"], 1)
    one, two = (min(_seconds(folder, ["N=1..1000"], workers) for _ in range(2)) for workers in (1, 2))
    each = _seconds(folder, ["R=1..1000"], 1, N=1)
    return [
        ("1,000 shapes of the softmax pair, on two workers", f"{two:.1f} s", "60 s", two < 60),
        ("one worker's time over that", f"{one / two:.2f}", "1.8", one / two >= 1.8),
        ("a point that has almost nothing to check, on one worker", f"{each:.1f} ms", "10 ms", each < 10),
    ]


def budget(folder: Path) -> list[Row]:
    found = shrunk = 0
    for kernel, smallest in faults.SMALLEST.items():
        groups = faults.hunt(folder, kernel).failures
        print(kernel, *(f"{group.smallest['point']} {group.rule}" for group in groups), flush=True)
        found += bool(groups)
        shrunk += min((group.smallest["point"]["N"] for group in groups), default=0) == smallest
    total = len(faults.SMALLEST)
    return [
        ("faults that `--budget 50` finds in `N=1..3000000000`", f"{found} of {total}", "all", found == total),
        ("that are shrunk to their smallest shape", f"{shrunk} of {total}", "all", shrunk == total),
    ]


def kills(folder: Path) -> list[Row]:
    rows: list[Row] = []
    start = [SOFTMAX, "--over", "N=1..900", "--over", "FAULT=0,1", "-o"]
    subprocess.run(killing.command(*start, folder / "calm"), stdout=subprocess.DEVNULL, check=False)
    os.environ["SLURM_CONF"] = str(folder / "slurm" / "slurm.conf")
    subprocess.run([ROOT / "scripts" / "slurm", "start", folder / "slurm"], check=True)
    try:
        for place, more, longest in (("here", [], 0.9), ("on Slurm", ["--slurm", "--wait", "--tasks", 10], 1.8)):
            hits = killing.disturbed([*start, folder / place, *more], 20, longest)
            is_same = killing.findings(folder / place) == killing.findings(folder / "calm")
            figure = f"{'the same' if is_same else 'other'} results after {hits} kills"
            rows.append(
                (f"a sweep that is killed and resumed, {place}", figure, "the same after 20", is_same and hits == 20)
            )
    finally:
        subprocess.run([ROOT / "scripts" / "slurm", "stop", folder / "slurm"], check=True)
    return rows


def main() -> int:
    parts = {part.__name__: part for part in (speed, budget, kills)}
    parser = argparse.ArgumentParser(prog="bench/python sweeps", description=__doc__)
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--only", choices=parts)
    choice.add_argument("--record", action="store_true", help="also rewrite the figures in docs/sweeps.md")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        rows = [row for key, part in parts.items() if args.only in (None, key) for row in part(Path(name))]
    return record(ROOT / "docs" / "sweeps.md" if args.record else None, rows)


if __name__ == "__main__":
    sys.exit(main())
