"""`kerneq sweep`, and its actions on a folder."""

import json
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ..report import unchecked
from ..sweeping.api import sweep
from ..sweeping.outcome import Sweep, describe
from ..sweeping.plan import Plan
from ..sweeping.running import Runner, cancel, write_reports
from ..sweeping.space import key_of
from .output import Show, save_sarif, working
from .request import Request

_FIRST_STAGE = "checking the first points"


class _Points:
    """Shows how many points are done, and how long the rest may take."""

    def __init__(self, show: Show) -> None:
        self._show = show
        self._first: tuple[int, float] | None = None

    def __call__(self, done: int, total: int) -> None:
        self._first = before, start = self._first or (done, time.monotonic())
        status = f"[{'#' * (30 * done // total):.<30}] {done:,} of {total:,} points"
        if done > before:
            status += f", {(time.monotonic() - start) * (total - done) / (done - before):.0f} s left"
        self._show(status if done < total else "shrinking the failures, and writing the reports")


def start(request: Request) -> int:
    with working(_FIRST_STAGE) as show:
        found = sweep(
            request["file"],
            request["over"],
            request["folder"],
            shape=dict(request.get("set", ())),
            slurm=request.get("cluster", {}) if "slurm" in request else None,
            wait="wait" in request,
            retry_unknown="retry_unknown" in request,
            on_point=_Points(show),
            **request["keywords"],
        )
    return _ran(request, found, "slurm" in request)


def resume(request: Request) -> int:
    with working(_FIRST_STAGE) as show:
        found = _runner(request, _Points(show)).run("wait" in request, "retry_unknown" in request)
    return _ran(request, found, Plan.load(found.folder).slurm is not None)


def status(request: Request) -> int:
    with working("reading the results"):
        found = _runner(request).status()
    return _deliver(request, found)


def report(request: Request) -> int:
    with working("writing the reports"):
        write_reports(found := _runner(request).status())
    return _deliver(request, found)


def stop(request: Request) -> int:
    with working("waiting for the tasks to end"):
        count = cancel(Path(request["folder"]))
    print(f"Cancelled {count} tasks. What is finished is kept; to go on: kerneq sweep resume {request['folder']}")
    return 0


def task(request: Request) -> int:
    _runner(request).run_task(request["batch"], request["number"])
    return 0


def _runner(request: Request, on_point: _Points | None = None) -> Runner:
    folder = Path(request["folder"])
    return Runner(folder, Plan.load(folder), progress=on_point)


def _ran(request: Request, found: Sweep, is_on_cluster: bool) -> int:
    """To have submitted is a success."""
    code = _deliver(request, found)
    if is_on_cluster and "wait" not in request and (found.jobs or found.missing):
        return 0
    if "json" not in request and not found.missing:
        print(f"\nThe reports are in {found.folder}: report.html, results.csv, junit.xml and results.jsonl")
    return code


def _deliver(request: Request, found: Sweep) -> int:
    print(json.dumps(_summary(found), indent=2) if "json" in request else found, flush=True)
    if "sarif" in request:
        plan = Plan.load(found.folder)
        module = plan.target.rpartition(":")[0]
        save_sarif(request["sarif"], _findings(found), module if module.endswith(".py") else plan.target, plan.shape)
    return found.exit_code


def _summary(found: Sweep) -> dict[str, Any]:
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
    return {
        "points": found.total,
        "missing": found.missing,
        "tasks": found.jobs,
        "verdicts": found.counts,
        "failures": failures,
    }


def _findings(found: Sweep) -> Iterator[tuple[Mapping[str, Any], str]]:
    """One report stands for all the points that have its cause."""
    for group in found.failures:
        yield group.smallest, f"{len(group.results):,} of {found.total:,} points fail so; {'; '.join(describe(group))}."
    for result, count in found.unknown_reasons():
        yield result, f"That is so at {count:,} of {found.total:,} points, such as {key_of(result['point'])}."
    if found.missing:
        yield unchecked("unknown", f"{found.missing:,} of {found.total:,} points have no result").data, ""
