"""The subcommands that give one report: `check`, `bound` and `kernelbench`."""

import ast
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..api import bound_file, check_file
from ..errors import InputError, require_torch
from ..files import write_whole
from ..report import Report
from .output import save_sarif, working
from .request import Request


def check(request: Request) -> int:
    return _run_file(request, check_file)


def bound(request: Request) -> int:
    return _run_file(request, bound_file)


def _run_file(request: Request, run: Callable[..., Report]) -> int:
    shape = dict(request.get("set", ()))
    with working("loading") as show:
        report = run(request["file"], shape, progress=show, **request["keywords"])
    return _deliver(request, report, shape)


def kernelbench(request: Request) -> int:
    overrides = {name: _literal(name, text) for name, text in request.get("set", ())}
    require_torch()
    with working("loading") as show:
        from ..kernelbench import check_solution

        report = check_solution(request["problem"], request["file"], overrides, progress=show, **request["keywords"])
    code = _deliver(request, report, {})
    if "replay" in request and code == 1:
        write_whole(Path(request["replay"]), report.replay_test())
    return code


def _literal(name: str, text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError):
        raise InputError(f'kerneq: --set {name}: "{text}" is not a literal of Python, such as 8 or (2, 3)') from None


def _deliver(request: Request, report: Report, shape: dict[str, int]) -> int:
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
