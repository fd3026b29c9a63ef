"""`kerneq sweep`, and its actions on a folder."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..sweeping.api import Slurm, sweep
from ..sweeping.outcome import Sweep
from ..sweeping.plan import Plan
from ..sweeping.running import Runner, cancel, write_reports
from .options import Request, add_check_options, add_command, options_of, shape_of

_ACTIONS = ("status", "resume", "cancel", "report", "task")


def with_action_joined(arguments: Sequence[str]) -> list[str]:
    """`sweep` takes a file or an action, which argparse cannot tell apart; so "sweep status" is one command."""
    is_action = len(arguments) > 1 and arguments[0] == "sweep" and arguments[1] in _ACTIONS
    return [" ".join(arguments[:2]), *arguments[2:]] if is_action else list(arguments)


def _show(request: Request, found: Sweep) -> int:
    failures = [
        {
            "cause": each.cause,
            "points": len(each.results),
            "smallest": each.smallest["point"],
            "is_least": each.is_least,
            "rule": each.rule,
        }
        for each in found.failures
    ]
    summary = {
        "points": found.total,
        "missing": found.missing,
        "tasks": found.jobs,
        "verdicts": found.counts,
        "failures": failures,
    }
    print(json.dumps(summary, indent=2) if request.json else found)
    return found.exit_code


def _ran(request: Request, found: Sweep, is_on_cluster: bool) -> int:
    """To have submitted is a success."""
    code = _show(request, found)
    if is_on_cluster and not request.wait and (found.jobs or found.missing):
        return 0
    if not request.json and not found.missing:
        print(f"\nThe reports are in {found.folder}: report.html, results.csv, junit.xml and results.jsonl")
    return code


def _sweep(request: Request) -> int:
    slurm: Any = {name: value for name in Slurm.__annotations__ if (value := getattr(request, name)) is not None}
    if slurm and not request.slurm:
        raise InputError(f"--{next(iter(slurm))} needs --slurm")
    found = sweep(
        request.file,
        request.over,
        request.output,
        where=request.where,
        shape=shape_of(request),
        budget=request.budget,
        workers=request.workers,
        slurm=slurm if request.slurm else None,
        wait=request.wait,
        retry_unknown=request.retry_unknown,
        **options_of(request),
    )
    return _ran(request, found, request.slurm)


def _runner(request: Request) -> Runner:
    return Runner(request.folder, Plan.load(request.folder))


def _resume(request: Request) -> int:
    is_on_cluster = Plan.load(request.folder).slurm is not None
    return _ran(request, _runner(request).run(request.wait, request.retry_unknown), is_on_cluster)


def _report(request: Request) -> int:
    write_reports(found := _runner(request).status())
    return _show(request, found)


def _cancel(request: Request) -> int:
    count = cancel(request.folder)
    print(f"Cancelled {count} tasks. What is finished is kept; to go on: kerneq sweep resume {request.folder}")
    return 0


def _task(request: Request) -> int:
    _runner(request).run_task(request.batch, request.number)
    return 0


def add_commands(commands: Any) -> None:
    start = add_command(commands, "sweep", _sweep, "Check many shapes, here or on a Slurm cluster")
    start.epilog = "On a folder that holds a sweep: kerneq sweep status|resume|cancel|report DIR"
    add = start.add_argument
    add("file", metavar="FILE", help="a check file, or FILE.py:function")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="for the results and the reports")
    add("--over", action="append", required=True, metavar="NAME=VALUES", help="such as N=1..4096; may be repeated")
    add("--where", action="append", default=[], metavar="CONDITION", help='such as "N %% 4 == 0"; may be repeated')
    add("--budget", type=int, metavar="N", help="check only N points, chosen from the kernels' own sizes")
    add("--workers", type=int, metavar="N", help="processes [one for each GPU, or else for each core]")
    add_check_options(start)
    add = start.add_argument_group("on a cluster; the first five after --slurm are for each task").add_argument
    add("--slurm", action="store_true", help="submit job arrays")
    add("--clusters", metavar="NAMES")
    add("--partition", metavar="NAME")
    add("--time", metavar="LIMIT")
    add("--mem", "--memory", metavar="SIZE")
    add("--cpus", type=int, metavar="N")
    add("--gpus", metavar="[TYPE:]N")
    add("--tasks", type=int, metavar="N", help="to divide the points among [one for 25 points, and at most 100]")
    add("--sbatch", action="append", metavar="ARGUMENT", help="one more for sbatch, as in --sbatch=--account=lab")

    status = add_command(
        commands, "sweep status", lambda request: _show(request, _runner(request).status()), "Show how far a sweep is"
    )
    resume = add_command(commands, "sweep resume", _resume, "Do what a sweep still lacks")
    report = add_command(commands, "sweep report", _report, "Write the reports of what is finished")
    stop = add_command(commands, "sweep cancel", _cancel, "End a sweep's tasks on Slurm")
    task = add_command(commands, "sweep task", _task, "What Slurm runs")
    for command in (status, resume, report, stop, task):
        command.add_argument("folder", type=Path, metavar="DIR")
    task.add_argument("batch")
    task.add_argument("number", type=int)
    for command in (start, resume):
        command.add_argument("--wait", action="store_true", help="for Slurm's tasks, and then write the reports")
        command.add_argument("--retry-unknown", action="store_true", help="also do again what was `unknown`")
    for command in (start, status, resume, report):
        command.add_argument("--json", action="store_true", help="print the summary as one JSON object")
