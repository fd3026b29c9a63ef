"""The subcommand `kernelbench`: one report for two files, or a line for each solution of a folder."""

import ast
import json
from contextlib import closing
from pathlib import Path
from typing import Any

from ..errors import InputError, require_torch
from ..files import write_whole
from ..sweeping.signals import unwinding
from .checks import deliver
from .output import save_sarif, working
from .request import Request

_OF_ONE_REPORT = ("html", "replay", "save", "save_witness")
_EXIT_CODES = {"inequivalent": 1, "unstable": 1, "unsafe": 1, "error": 2, "unknown": 3}
"""The first that any solution has is that of the command."""


def kernelbench(request: Request) -> int:
    if "file" not in request and not request.get("inductor"):
        raise InputError("kerneq: SOLUTION is required, or --inductor in its place")
    overrides = {name: _literal(name, text) for name, text in request.get("set", ())}
    require_torch()
    has_folder = any(Path(request[key]).is_dir() for key in ("problem", "file") if key in request)
    return (_check_folders if has_folder else _check_files)(request, overrides)


def _literal(name: str, text: str) -> Any:
    try:
        return ast.literal_eval(text)
    except (SyntaxError, ValueError, TypeError):
        raise InputError(f'kerneq: --set {name}: "{text}" is not a literal of Python, such as 8 or (2, 3)') from None


def _check_files(request: Request, overrides: dict[str, Any]) -> int:
    with working("loading") as show:
        from ..kernelbench import check_solution

        files = request["problem"], request.get("file")
        report = check_solution(*files, overrides, progress=show, **request["keywords"])
    code = deliver({"file": request["problem"]} | request, report, {})
    if "replay" in request and code == 1:
        write_whole(Path(request["replay"]), report.replay_test())
    return code


@unwinding()
def _check_folders(request: Request, overrides: dict[str, Any]) -> int:
    for name in _OF_ONE_REPORT:
        if name in request:
            raise InputError(f"kerneq: --{name.replace('_', '-')} is for one solution, and not for a folder")
    with working("loading"):
        from ..kernelbench import check_solutions

        paths = request["problem"], request.get("file")
        reports = check_solutions(*paths, overrides, workers=request.get("workers"), **request["keywords"])
    done = []
    with closing(reports):
        for report in reports:
            print(json.dumps(report, default=repr), flush=True)
            done.append(report)
    if "sarif" in request:
        labelled = [(report, f"The solution is {report['solution'] or report['problem']}.") for report in done]
        save_sarif(request["sarif"], labelled, request.get("file") or request["problem"], {})
    outcomes = {"error" if report["error"] else report["verdict"] for report in done}
    return next((code for outcome, code in _EXIT_CODES.items() if outcome in outcomes), 0)
