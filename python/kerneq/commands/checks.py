"""The subcommands that give one report: `check`, `bound` and `run`."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from ..api import bound_file, check_file
from ..files import write_whole
from ..programs import run as run_program
from ..report import Report
from .output import save_sarif, working
from .request import Request


def check(request: Request) -> int:
    return _run_file(request, check_file)


def bound(request: Request) -> int:
    return _run_file(request, bound_file)


def run(request: Request) -> int:
    with working("loading") as show:
        report = run_program(request["sources"], request.get("arguments", ()), progress=show, **request["keywords"])
    return deliver(request | {"file": request["sources"][0]}, report, {})


def _run_file(request: Request, run: Callable[..., Report]) -> int:
    shape = dict(request.get("set", ()))
    with working("loading") as show:
        report = run(request["file"], shape, progress=show, **request["keywords"])
    return deliver(request, report, shape)


def deliver(request: Request, report: Report, shape: dict[str, int]) -> int:
    print(json.dumps(report.data, indent=2) if request.get("json") else report.text.rstrip("\n"), flush=True)
    if "sarif" in request:
        save_sarif(request["sarif"], [(report.data, "")], request["file"], shape)
    if "save_witness" in request and not report.save_witness(request["save_witness"]):
        print(f"kerneq: this verdict has no witness, so {request['save_witness']} was not written", file=sys.stderr)
    if "html" in request:
        write_whole(Path(request["html"]), report.page(Path(request["file"]).name))
    if "save" in request:
        report.save(request["save"])
    return report.exit_code
