"""Finds the problem of each solution, by the names of their files."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError

_NUMBERED = re.compile(r"(level_?(?P<level>\d+)_)?(problem_?|(?=\d+$))(?P<number>\d+)(_|$)")
"""Such as 12, problem_12, or level_1_problem_12_sample_0_kernel, as KernelBench's scripts name a solution."""


class Pair(NamedTuple):
    problems: Sequence[Path]
    """Those that the solution's name fits. It can be checked only if there is one."""
    solution: Path | None


def python_files(path: Path) -> list[Path]:
    """The file itself, or those in the folder and below it, with 2_Gemm.py before 10_Conv.py."""
    if not path.exists():
        raise InputError(f"{path}: there is no such file or folder")
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in path.rglob("*.py")
        if not file.is_dir() and not any(part.startswith((".", "__")) for part in file.relative_to(path).parts)
    ]
    if not found:
        raise InputError(f"{path}: it has no .py file")
    return sorted(found, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _level(file: Path) -> int | None:
    """From the nearest folder with a name such as level2."""
    found = (re.fullmatch(r"level_?(\d+)", part) for part in reversed(file.absolute().parent.parts))
    return next((int(each[1]) for each in found if each), None)


def _number(problem: Path) -> int | None:
    found = re.match(r"(\d+)(_|$)", problem.stem)
    return int(found[1]) if found else None


def _named_by(solution: Path, problems: Sequence[Path]) -> list[Path]:
    """Those that fit in the first way in which any does."""
    numbered = _NUMBERED.match(solution.stem)
    level = int(numbered["level"]) if numbered and numbered["level"] else _level(solution)
    near = [each for each in problems if level is None or _level(each) in (level, None)]
    return (
        [each for each in near if each.stem in (solution.stem, solution.absolute().parent.name)]
        or [each for each in near if solution.stem.startswith(f"{each.stem}_")]
        or [each for each in near if numbered and _number(each) == int(numbered["number"])]
    )


def _is_for_another(solution: Path, problem: Path) -> bool:
    are_numbered = _NUMBERED.match(solution.stem) and "problem" in solution.stem and _number(problem) is not None
    return bool(are_numbered) and not _named_by(solution, [problem])


def _outside(own: Path, other: Path) -> list[Path]:
    """Where one path lies within the other, its files are of its own kind alone."""
    is_nested = own.is_dir() and other.resolve().is_relative_to(own.resolve())
    kept = [file for file in python_files(own) if not (is_nested and file.resolve().is_relative_to(other.resolve()))]
    if not kept:
        raise InputError(f"{own}: it has no .py file outside {other}")
    return kept


def pairs(problems: Path, solutions: Path | None) -> list[Pair]:
    """One for each solution. With no solutions, one for each problem."""
    if solutions is None:
        return [Pair([task], None) for task in python_files(problems)]
    tasks, answers = _outside(problems, solutions), _outside(solutions, problems)
    if problems.is_dir():
        return [Pair(_named_by(answer, tasks), answer) for answer in answers]
    return [Pair([] if _is_for_another(answer, problems) else tasks, answer) for answer in answers]
