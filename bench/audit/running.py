"""Runs the checks of one operation, in a worker process."""

import importlib
import multiprocessing
import os
import traceback
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import triton

import kerneq

from .operation import SHAPES, Operation, Pass

PACKAGES = {"liger": "liger-kernel", "fla": "fla-core", "gems": "flag-gems"}
LARGE = "large"


@dataclass(frozen=True)
class Result:
    name: str
    """The library, the operation, the pass and the shape, with slashes between."""
    verdict: str
    headline: str
    seconds: float
    """Without Triton's compiler."""
    assumptions: list[str]
    text: str = ""
    replay: str = ""


def operations(library: str) -> Mapping[str, Operation]:
    os.environ["GEMS_VENDOR"] = "nvidia"
    warnings.simplefilter("ignore")
    with kerneq.device("A100"):
        found: Mapping[str, Operation] = importlib.import_module(f"{__package__}.{library}").OPERATIONS
    return found


def names(library: str) -> list[str]:
    shapes = ["full"] if library == LARGE else SHAPES
    passes = [(name, each) for name, operation in operations(library).items() for each in operation]
    return [f"{library}/{name}/{each}/{shape}" for name, each in passes for shape in shapes]


def run(name: str, options: Mapping[str, Any]) -> Result:
    library, operation, which, shape = name.split("/")
    check: Pass = operations(library)[operation][which]
    # Shared, since a check with a timeout runs in a fork.
    compiling = multiprocessing.RawValue("d")

    def count(*, times: Any, **_: Any) -> None:
        compiling.value += times.total / 1e6

    triton.knobs.compilation.listener = count
    inputs = check.inputs(*SHAPES.get(shape, (0, 0)))
    try:
        report = kerneq.check(check.reference, check.candidate, *inputs, progress=None, **check.options, **options)
    except Exception as error:
        return Result(
            name, "error", f"{type(error).__name__}: {error}".partition("\n")[0], 0, [], traceback.format_exc()
        )
    seconds = report.stats["seconds"]["total"] - compiling.value
    replay = report.replay_test() if report.exit_code == 1 else ""
    return Result(
        name, report.verdict, report.text.partition("\n")[0], seconds, report.assumptions, report.text, replay
    )
