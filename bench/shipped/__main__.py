"""Times checks at the sizes that people ship, against one sampled run of their reference on the same cores."""

import argparse
import json
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from driver.results import Machine
from driver.table import markdown
from figures import Row, record, rewrite, table

PAGE = Path(__file__).parents[2] / "docs" / "shipped.md"
WORKLOADS = Path(__file__).parent / "workloads"
EXPECTED = {"right": {"equivalent"}, "faulty": {"inequivalent", "unsafe"}}
STARTING_SECONDS = 300


@dataclass(frozen=True)
class Measurement:
    seconds: float
    verdict: str
    reason: str = ""


def measure(path: Path, what: str, sizes: str, timeout: int) -> Measurement:
    command = [sys.executable, "-P", "-m", "shipped.measuring", str(path), what, sizes, str(timeout)]
    try:
        run = subprocess.run(command, capture_output=True, text=True, check=False, timeout=timeout + STARTING_SECONDS)
    except subprocess.TimeoutExpired:
        return Measurement(timeout, "unknown", "it ignored its time limit")
    if run.returncode != 0:
        return Measurement(timeout, "error", run.stderr.strip().rpartition("\n")[-1])
    return Measurement(**json.loads(run.stdout.splitlines()[-1]))


@dataclass(frozen=True)
class Result:
    name: str
    sample: Measurement
    checks: dict[str, Measurement]

    def is_right(self, what: str) -> bool:
        return self.checks[what].verdict in EXPECTED[what]

    def ratio(self, what: str, timeout: int) -> float:
        return (self.checks[what].seconds if self.is_right(what) else timeout) / max(1, self.sample.seconds)

    def cells(self) -> list[str]:
        checks = (f"{check.seconds:.1f} s, {check.verdict}" for check in self.checks.values())
        return [self.name, f"{self.sample.seconds:.1f} s", *checks]


def goals(results: list[Result], timeout: int) -> list[Row]:
    ratios = [result.ratio(what, timeout) for result in results for what in EXPECTED]
    right = sum(result.is_right(what) for result in results for what in EXPECTED)
    mean = statistics.geometric_mean(ratios)
    return [
        ("right verdicts", f"{right} of {len(ratios)}", "all", right == len(ratios)),
        ("a check over a sampled run, geometric mean", f"{mean:.2f}", "1", mean <= 1),
        ("the same, at worst", f"{max(ratios):.1f}", "10", max(ratios) <= 10),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench/python shipped", description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, metavar="FILE_OR_FOLDER", help="by default, all the workloads")
    parser.add_argument("--timeout", type=int, default=60, metavar="SECONDS", help="for each check")
    choice = parser.add_mutually_exclusive_group()
    choice.add_argument("--small", action="store_true", help="tiny sizes, to see that everything runs")
    choice.add_argument("--record", action="store_true", help="also rewrite the figures in docs/shipped.md")
    args = parser.parse_args()
    paths = args.paths or [WORKLOADS]
    files = [file for path in paths for file in (sorted(path.glob("[!_]*.py")) if path.is_dir() else [path])]
    if not files:
        parser.error("there is no workload there")
    sizes = "SMALL" if args.small else "SHIPPED"

    results = []
    for file in files:
        sample = measure(file, "sample", sizes, args.timeout)
        if sample.verdict != "sampled":
            print(f"{file}: the reference fails: {sample.reason}", file=sys.stderr)
            return 2
        result = Result(file.stem, sample, {what: measure(file, what, sizes, args.timeout) for what in EXPECTED})
        reasons = [result.checks[what].reason for what in EXPECTED if not result.is_right(what)]
        print(" | ".join(result.cells()), *reasons, sep="\n    ", flush=True)
        results.append(result)

    rows = goals(results, args.timeout)
    if args.record:
        checks = markdown(["workload", "sampled run", *EXPECTED], [result.cells() for result in results])
        rewrite(PAGE, f"Measured on {Machine.this_one(0)}.\n\n{table(rows)}\n\n{checks}")
    return record(None, rows)


if __name__ == "__main__":
    sys.exit(main())
