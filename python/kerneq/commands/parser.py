"""The command line, for the commands that run in Python."""

import argparse
import ast
import json
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

from .. import _native
from ..api import check_file
from ..errors import InputError, require_torch
from ..options import Options
from ..report import Report

Request = argparse.Namespace


def size(text: str) -> int:
    found = re.fullmatch(r"([\d.e+]+)(?:([kmgt])(?:i?b)?|b)?", text.lower())
    if found is None:
        raise ValueError(text)
    return int(float(found[1]) * 1024 ** " kmgt".index(found[2] or " "))


def assignment(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    try:
        return name.strip(), ast.literal_eval(value.strip())
    except SyntaxError:
        raise ValueError(text) from None


def _add_check_options(command: argparse.ArgumentParser) -> None:
    def option(*names: str, **settings: Any) -> None:
        command.add_argument(*names, default=argparse.SUPPRESS, **settings)

    option("--strict", action="store_true", help="accept only a proof as evidence for `equivalent`")
    option("--assume-converged-warps", action="store_true", help="take the threads of a warp to run together")
    option("--timeout", type=float, metavar="SECONDS", help="answer `unknown` after this long")
    option("--max-memory", type=size, metavar="SIZE", help="answer `unknown` above this, such as 4G")
    option("--max-steps", type=int, metavar="N", help="take a CTA for endless after N instructions")
    option("--backend", choices=["auto", "cpu", "cuda"], help="where fingerprints are evaluated")
    option("--threads", type=int, metavar="N", help="CPU threads [one for each core]")
    option("--seed", type=int, metavar="N", help="seed of the random primes and points [0]")
    option("--no-templates", dest="templates", action="store_false", help="run every CTA")
    option("--cache-dir", dest="cache", type=Path, metavar="FOLDER", help="where compiled PTX is kept")
    option("--configurations", type=int, metavar="N", help="check only N of the autotuned configurations")
    option("--tuning-budget", type=float, metavar="SECONDS", help="start no autotuned configuration after this")


def _add_outputs(command: argparse.ArgumentParser) -> None:
    command.add_argument("--json", action="store_true", help="print the report as one JSON object")
    command.add_argument("--save-witness", type=Path, metavar="F.npz", help="write the witness's input for NumPy")
    command.add_argument("--save", type=Path, metavar="F.toml", help="write what was captured as a check file")


def options_of(request: Request) -> Options:
    return cast(Options, {name: value for name, value in vars(request).items() if name in Options.__annotations__})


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
    if request.save:
        report.save(request.save)
    return report


def _check(request: Request) -> int:
    if wrong := [name for name, value in request.set if not isinstance(value, int)]:
        raise InputError(f"--set {wrong[0]} must be given an integer")
    return _report(request, lambda: check_file(request.file, dict(request.set), **options_of(request))).exit_code


def _kernelbench(request: Request) -> int:
    require_torch()
    from ..kernelbench import check_solution

    def make() -> Report:
        overrides, options = dict(request.set), options_of(request)
        return check_solution(request.problem, request.solution, overrides, request.shrink, request.device, **options)

    report = _report(request, make)
    if request.replay and report.exit_code == 1:
        request.replay.write_text(report.replay_test(), encoding="utf-8")
    return report.exit_code


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="kerneq", allow_abbrev=False)
    top.add_argument("--version", action="version", version=f"kerneq {_native.version}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, run: Callable[[Request], int], summary: str, settable: str) -> argparse.ArgumentParser:
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(command=run)
        help = f"override {settable}; may be repeated"
        command.add_argument("--set", type=assignment, action="append", default=[], metavar="NAME=VALUE", help=help)
        _add_check_options(command)
        _add_outputs(command)
        return command

    check = add("check", _check, "Check the candidate of a check file against its reference", "an integer of [shape]")
    check.add_argument("file", type=Path, metavar="FILE")

    bench = add("kernelbench", _kernelbench, "Check a KernelBench solution against its problem", "a global")
    bench.add_argument("problem", type=Path, metavar="PROBLEM.py")
    bench.add_argument("solution", type=Path, metavar="SOLUTION.py")
    shrink = "halve sizes until no input or parameter has more elements than this [4096]"
    bench.add_argument("--shrink", type=int, nargs="?", const=4096, metavar="N", help=shrink)
    bench.add_argument("--device", metavar="A100|H100", help="the GPU that the solution is told it has [A100]")
    bench.add_argument("--replay", type=Path, metavar="TEST.py", help="on a failure, write a test that shows it")
    return top
