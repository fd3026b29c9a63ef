"""Checks one solution against its problem."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Unpack
from unittest.mock import patch

import torch
from torch.utils import cpp_extension

from ..api import check_functions
from ..capture.machine import chosen_device, seeing
from ..errors import InputError, Line, Undecided, placed_at
from ..functions import Functions
from ..holding import held
from ..inline import load_inline
from ..loading import assigned, load_module, parse
from ..options import Options, Session
from ..quoting import Quoter
from ..replay import replay_test
from ..report import Report, unchecked
from .isolation import isolated, loading_solution, with_pytorchs_kernels
from .problem import Problem, build, on_cpu
from .shrinking import shrunk


def check_solution(
    problem: str | os.PathLike[str],
    solution: str | os.PathLike[str] | None,
    overrides: Mapping[str, Any] | None = None,
    shrink: int | None = None,
    device: str | None = None,
    **options: Unpack[Options],
) -> Report:
    """Inputs and parameters are symbolic, so a solution that counts on their usual values is refuted.

    With None for the solution, that is `torch.compile` of the problem's own model. `overrides` replace globals in both
    files. `shrink` is a number of elements to halve the other sizes towards.
    """
    session, file = Session(options), None if solution is None else Path(solution)
    work = functools.partial(_check, Path(problem), file, dict(overrides or {}), shrink, device, session)
    return held(session, work, has_own_tensors=True)


def _check(
    problem: Path,
    solution: Path | None,
    changes: dict[str, Any],
    shrink: int | None,
    device: str | None,
    session: Session,
) -> Report:
    profile = chosen_device(device)
    known = {name for statement in parse(problem).body for name in assigned(statement)}
    for name in changes.keys() - known:
        raise InputError(f"{problem}: it sets no global {name}, but {', '.join(sorted(known)) or 'none at all'}")
    if shrink is not None:
        changes = shrunk(problem, changes, shrink)
    notes = [f"the problem's own sizes are changed: {', '.join(f'{k} = {v}' for k, v in changes.items())}"] * bool(
        changes
    )

    inline = functools.partial(load_inline, session, profile)
    try:
        with seeing(profile), patch.object(cpp_extension, "load_inline", inline), isolated():
            task = Problem(problem, changes)
            args = task.inputs()
            with on_cpu():
                reference = task.model(task.module, "Model")
                reference.forward = with_pytorchs_kernels(reference.forward)
                if solution is None:
                    candidate: Any = torch.compile(task.model(task.module, "Model"))
                    candidate.forward = placed_at(Line(str(problem), 1))(candidate.forward)
                else:
                    with loading_solution(task.module):
                        candidate = task.model(load_module(solution, None, changes), "ModelNew")
            sides = {"reference": reference, "candidate": candidate}
            functions = Functions(sides, args, False, Line(str(solution or problem), 1))
            functions.interface.assumptions += notes
            report = check_functions(functions, (), device, solution is not None, session)
            if solution is None and report and not functions.interface.has_compiled_code:
                raise Undecided(
                    "; ".join(["Inductor generates no code for the model", *functions.interface.uncompiled])
                )
    except Undecided as reason:
        return unchecked("unknown", str(reason), notes)
    report.data["overrides"] = changes
    report._replay = functools.partial(replay_test, functions, quoter=_quoted_models(problem, solution, changes))
    return report


def _quoted_models(problem: Path, solution: Path | None, changes: Mapping[str, Any]) -> Quoter:
    quoter = Quoter()
    quoter.bind("Path", Path)
    quoter.bind("load_module", load_module)
    quoter.bind("build", build)
    quoter.bind("torch", torch)
    for name, file in (("problem", problem), ("solution", solution)):
        if file is not None:
            quoter.define(name, f"load_module(Path({str(file.absolute())!r}), None, {changes!r})")
    quoter.define("reference", "build(problem.Model, problem).to(DEVICE)")
    model = "build(solution.ModelNew, problem)" if solution else "torch.compile(build(problem.Model, problem))"
    quoter.define("candidate", f"{model}.to(DEVICE)")
    return quoter
