"""Checks many solutions at once, each in a fork of a process that has already imported PyTorch and Triton."""

import os
import re
from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from ..capture.machine import chosen_device
from ..errors import InputError, line_of_error
from ..options import Options, Session
from ..sweeping.pool import Pool
from ..sweeping.space import Point
from ..sweeping.targets import Result
from ..warming import warm_up, warm_up_inductor
from .pairing import Pair, pairs
from .single import check_solution

TIMEOUT = 300.0
"""For each solution, so that one which never ends cannot hold up the rest."""

Reports = Generator[dict[str, Any], None, None]


def check_solutions(
    problems: str | os.PathLike[str],
    solutions: str | os.PathLike[str] | None,
    overrides: Mapping[str, Any] | None = None,
    shrink: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    **options: Unpack[Options],
) -> Reports:
    """As `check_solution`, where either path may be a folder. Gives each solution's JSON report as soon as it is done.

    A report also has the keys `problem`, `solution`, `text` and `error`. The last is true where the files themselves
    are at fault, as when a solution does not parse, and the verdict is then `unknown`.
    """
    found = pairs(Path(problems), None if solutions is None else Path(solutions))
    return check_pairs(found, overrides, shrink, device, workers, **options)


def check_pairs(
    found: Sequence[Pair],
    overrides: Mapping[str, Any] | None = None,
    shrink: int | None = None,
    device: str | None = None,
    workers: int | None = None,
    **options: Unpack[Options],
) -> Reports:
    """Bad options are refused at once, and not when the first report is asked for."""
    if workers is not None and (not isinstance(workers, int) or workers < 1):
        raise InputError(f"workers must be a positive integer, and not {workers!r}")
    chosen_device(device)
    session = Session(options | {"progress": None, "timeout": None})
    warm_up(session)
    if any(pair.solution is None for pair in found):
        warm_up_inductor(session)
    usual: Options = {"timeout": TIMEOUT}
    return _reports(found, Pool(_Judge(found, overrides, shrink, device), usual | options, workers, len(found)))


def _reports(found: Sequence[Pair], pool: Pool) -> Reports:
    with pool:
        for point, result in pool.run({"pair": number} for number in range(len(found))):
            problems, solution = found[int(point["pair"])]
            files = {
                "problem": str(problems[0]) if len(problems) == 1 else None,
                "solution": solution and str(solution),
            }
            usual = {"error": False, "text": f"{result['verdict']}: {result.get('reason')}\n"}
            yield files | result | {key: value for key, value in usual.items() if key not in result}


@dataclass(frozen=True)
class _Judge:
    found: Sequence[Pair]
    overrides: Mapping[str, Any] | None
    shrink: int | None
    device: str | None

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        problems, solution = self.found[int(point["pair"])]
        if not problems:
            raise InputError(f"{solution}: its name fits no problem; give it the name of its problem's file")
        if len(problems) > 1:
            both = " and ".join(map(str, problems))
            raise InputError(f"{solution}: its name fits {both}; rename it, or name a folder that has only one of them")
        problem, start = problems[0], _processor_seconds()
        news = ["prepare"]
        options = options | {"progress": news.append}
        try:
            report = check_solution(problem, solution, self.overrides, self.shrink, self.device, **options)
        except Exception:
            raise
        except BaseException as stop:
            raise InputError(f"{line_of_error(stop) or solution or problem}: it raises {stop!r}") from None
        report.data["stats"]["seconds"]["processor"] = _processor_seconds() - start
        if report.verdict == "unknown":
            report.data["stage"] = re.sub(r".*: | \d+%", "", news[-1])
        return report.data | {"text": report.text}


def _processor_seconds() -> float:
    """Of this process, and of those that it has started and waited for."""
    return sum(os.times()[:4])
