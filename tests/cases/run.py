#!/usr/bin/env python3
"""Runs kerneq on labelled check files, and compares its verdicts with the labels.

Exits with 0 if all are right, 1 if any is wrong or has no verdict, and 77 if the rest are right but some need an nvcc
or a CUTLASS that is not here.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
import tomllib
from collections import Counter
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
EXIT_CODES = {"equivalent": 0, "safe": 0, "inequivalent": 1, "unstable": 1, "unsafe": 1, "unknown": 3}
EXIT_REFUSED = 2
NOT_FINITE = {"-inf": "may_be_minus_inf", "nan": "may_be_nan"}
EXIT_SKIPPED = 77
CUTLASS = HERE.parents[1] / ".venv/cutlass/cutlass_library/source/include"
GRACE_SECONDS = 30

Table = dict[str, Any]


class Outcome(StrEnum):
    RIGHT = "right"
    WRONG = "wrong"
    OPEN = "open"
    SKIPPED = "skipped"


@dataclass(frozen=True)
class Case:
    path: Path
    labels: dict[str, str]
    tensors: dict[str, Table]

    @staticmethod
    def read(path: Path) -> "Case":
        text = path.read_text()
        comments = (line[2:].partition(":") for line in text.splitlines() if line.startswith("# "))
        spec = tomllib.loads(text)
        labels = {key: value.strip() for key, _, value in comments}
        return Case(path, labels, spec.get("tensors", {}) | spec.get("scalars", {}))

    @property
    def accepted(self) -> list[str]:
        return self.labels["expect"].split(" | ")


def numeric_bounds(tensor: Table) -> dict[str, Fraction]:
    """The bounds that are given as numbers; expressions are left to kerneq's own tests."""
    keys = ("min", "max", "above", "below")
    return {key: Fraction(tensor[key]) for key in keys if isinstance(tensor.get(key), int | float)}


def within(value: Fraction, bounds: dict[str, Fraction]) -> bool:
    inclusive = bounds.get("min", value) <= value <= bounds.get("max", value)
    return inclusive and bounds.get("above", value - 1) < value < bounds.get("below", value + 1)


def witness_flaw(case: Case, witness: Table) -> str | None:
    if witness["reference"] == witness["candidate"]:
        return "the witness's two values are the same"
    if unknown := {witness["tensor"], *witness["inputs"]} - case.tensors.keys():
        return f"the witness names {sorted(unknown)}"
    if len(witness["index"]) != len(case.tensors[witness["tensor"]]["shape"]):
        return f"{witness['tensor']} has no cell {witness['index']}"
    for name, elements in witness["inputs"].items():
        for value in elements.values():
            if value in NOT_FINITE and case.tensors[name].get(NOT_FINITE[value]):
                continue
            if value in (*NOT_FINITE, "inf") or not within(Fraction(value), numeric_bounds(case.tensors[name])):
                return f"the witness sets {name} to {value}, outside its bounds"
    return None


def judge(case: Case, report: Table, exit_code: int) -> tuple[Outcome, str]:
    verdict = report["verdict"]
    if exit_code != EXIT_CODES[verdict]:
        return Outcome.WRONG, f"{verdict} with exit code {exit_code}"
    if verdict == "unknown" and "unknown" not in case.accepted:
        return Outcome.OPEN, report["reason"]
    answer = f"unsafe {report['kind']}" if verdict == "unsafe" else verdict
    if answer not in case.accepted and verdict not in case.accepted:
        return Outcome.WRONG, f"{answer}, and not {case.labels['expect']}"
    if verdict == "unsafe" and report["program"] != case.labels.get("program", "candidate"):
        return Outcome.WRONG, f"it blames the {report['program']}"
    if verdict in ("inequivalent", "unstable") and (flaw := witness_flaw(case, report["witness"])):
        return Outcome.WRONG, flaw
    return Outcome.RIGHT, str(report.get("evidence", answer))


def run(case: Case, command: list[str], timeout: float) -> tuple[Outcome, str]:
    environment = dict(os.environ)
    if case.path.resolve().parent.name == "cutlass":
        folders = environment.setdefault("CPATH", str(CUTLASS)).split(":")
        if not any(Path(folder, "cutlass").is_dir() for folder in folders):
            return Outcome.SKIPPED, "CUTLASS is not on CPATH; run scripts/install-cutlass"
    try:
        done = subprocess.run(
            [*command, case.path, *shlex.split(case.labels.get("options", ""))],
            capture_output=True,
            text=True,
            timeout=timeout + GRACE_SECONDS,
            check=False,
            env=environment,
        )
    except subprocess.TimeoutExpired:
        return Outcome.OPEN, "it ran past --timeout"
    if "needs nvcc" in done.stderr:
        return Outcome.SKIPPED, "there is no nvcc"
    if done.returncode == EXIT_REFUSED and "refused" in case.accepted:
        return Outcome.RIGHT, "refused"
    if not done.stdout:
        return Outcome.OPEN, f"exit code {done.returncode}: {done.stderr.strip()}"
    return judge(case, json.loads(done.stdout), done.returncode)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[HERE], help="check files, or folders of them")
    parser.add_argument("--kerneq", default=str(HERE.parents[1] / "build/kerneq"))
    parser.add_argument("--tier", action="append", help="may be repeated; all tiers by default")
    parser.add_argument("--strict", action="store_true")
    parser.add_argument("--timeout", type=float, default=300)
    args = parser.parse_args()

    files = [file for path in args.paths for file in (sorted(path.rglob("*.toml")) if path.is_dir() else [path])]
    cases = [case for case in map(Case.read, files) if not args.tier or case.labels["tier"] in args.tier]
    command = [args.kerneq, "check", "--json", f"--timeout={args.timeout}", *(["--strict"] if args.strict else [])]
    tally: Counter[Outcome] = Counter()
    for case in cases:
        start = time.monotonic()
        outcome, detail = run(case, command, args.timeout)
        tally[outcome] += 1
        name = f"{case.path.parent.name}/{case.path.stem}"
        print(f"{outcome:7} {time.monotonic() - start:6.1f} s  {name}: {detail}", flush=True)
    print(", ".join(f"{tally[outcome]} {outcome}" for outcome in Outcome))
    if not cases or tally[Outcome.WRONG] or tally[Outcome.OPEN]:
        return 1
    return EXIT_SKIPPED if tally[Outcome.SKIPPED] else 0


if __name__ == "__main__":
    sys.exit(main())
