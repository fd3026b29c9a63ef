"""The commands that give one report: `check`, `bound` and `kernelbench`."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..api import bound_file, check_file
from ..errors import require_torch
from ..files import write_whole
from ..report import Report
from .options import Request, add_check_options, add_command, options_of, shape_of


def _add_outputs(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print the report as one JSON object")
    command.add_argument("--html", type=Path, metavar="F.html", help="also write the report as a page")
    command.add_argument("--save-witness", type=Path, metavar="F.npz", help="write the witness's input for NumPy")
    command.add_argument("--save", type=Path, metavar="F.toml", help="write what was captured as a check file")


@contextmanager
def _output_to_stderr() -> Iterator[None]:
    """What the user's code prints must not get into the report."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout.flush()
        os.dup2(kept, 1)
        os.close(kept)


def _report(request: Request, make: Callable[[], Report]) -> Report:
    with _output_to_stderr():
        report = make()
    print(json.dumps(report.data, indent=2) if request.json else report.text.rstrip("\n"), flush=True)
    if request.save_witness and not report.save_witness(request.save_witness):
        print(f"kerneq: this verdict has no witness, so {request.save_witness} was not written", file=sys.stderr)
    if request.html:
        write_whole(request.html, report.page(request.file.name))
    if request.save:
        report.save(request.save)
    return report


def _check(request: Request) -> int:
    shape, options = shape_of(request), options_of(request)
    return _report(request, lambda: check_file(request.file, shape, across=request.across, **options)).exit_code


def _bound(request: Request) -> int:
    wanted = {name: getattr(request, name) for name in ("atol", "rtol", "inputs", "exact_reference")}
    return _report(
        request, lambda: bound_file(request.file, shape_of(request), **wanted, **options_of(request))
    ).exit_code


def _kernelbench(request: Request) -> int:
    require_torch()
    from ..kernelbench import check_solution

    def make() -> Report:
        overrides, options = dict(request.set), options_of(request)
        return check_solution(request.problem, request.file, overrides, request.shrink, request.device, **options)

    report = _report(request, make)
    if request.replay and report.exit_code == 1:
        write_whole(request.replay, report.replay_test())
    return report.exit_code


def add_commands(commands: Any) -> None:
    check = add_command(commands, "check", _check, "Check the candidate of a check file against its reference")
    check.add_argument("file", type=Path, metavar="FILE")
    check.add_argument("--across", action="store_true", help="compare the candidate with itself, built in other ways")
    add_check_options(check)

    bound = add_command(commands, "bound", _bound, "Bound the rounding errors of both sides of a check file")
    bound.add_argument("file", type=Path, metavar="FILE")
    bound.add_argument(
        "--atol", type=float, help="prove or refute |candidate - reference| <= atol + rtol * |reference|"
    )
    bound.add_argument("--rtol", type=float, help="the same; one that is not given is 0")
    bound.add_argument("--inputs", type=int, metavar="N", help="how many inputs to search")
    bound.add_argument("--exact-reference", action="store_true", help="take the reference to have no rounding")
    add_check_options(bound)

    bench = add_command(commands, "kernelbench", _kernelbench, "Check a KernelBench solution against its problem")
    bench.add_argument("problem", type=Path, metavar="PROBLEM.py")
    bench.add_argument("file", type=Path, metavar="SOLUTION.py")
    shrink = "halve sizes until no input or parameter has more elements than this [4096]"
    bench.add_argument("--shrink", type=int, nargs="?", const=4096, metavar="N", help=shrink)
    bench.add_argument("--device", metavar="A100|H100", help="the GPU that the solution is told it has [A100]")
    bench.add_argument("--replay", type=Path, metavar="TEST.py", help="on a failure, write a test that shows it")
    add_check_options(bench, "a global")

    for command in (check, bound, bench):
        _add_outputs(command)
