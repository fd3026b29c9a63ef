"""What a sweep is to do, as it is kept in its folder."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .. import _native
from ..errors import InputError
from ..files import write_whole
from ..options import Options
from .journal import FORMAT
from .space import Point, Space
from .targets import FileTarget, Target, target_named

_CHANGE_VERDICTS = (
    "strict",
    "assume_converged_warps",
    "configurations",
    "blame",
    "max_steps",
    "where_defined",
    "reals_only",
)


@dataclass
class Plan:
    target: str
    over: list[str]
    where: list[str] = field(default_factory=list)
    shape: dict[str, int] = field(default_factory=dict)
    budget: int | None = None
    workers: int | None = None
    options: dict[str, Any] = field(default_factory=dict)
    slurm: dict[str, Any] | None = None
    """None to run on this machine."""
    chosen: list[Point] | None = None
    """The points that the budget went to, and the sizes that they were chosen from."""
    sizes: list[int] = field(default_factory=list)
    digest: str = ""
    """Of the sources when those were chosen, and of those that the folder's results are now to be of."""
    directory: str = "."
    """Where a function runs."""
    release: str = _native.version
    """Of kerneq, when it last ran the sweep. The first release did not record that."""

    def save(self, folder: Path) -> None:
        write_whole(folder / "sweep.json", json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n")

    @classmethod
    def load(cls, folder: Path) -> "Plan":
        file = folder / "sweep.json"
        try:
            fields = json.loads(file.read_text(encoding="utf-8"))
            if fields.pop("format") > FORMAT:
                raise InputError(f"{file}: it is from a later kerneq than this one")
            return cls(**{"release": "0.1.0"} | fields)
        except OSError as error:
            raise InputError(f"{folder} holds no sweep: {file.name}: {error.strerror}") from None
        except (json.JSONDecodeError, UnicodeError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{file}:{getattr(error, 'lineno', 1)}: this is not the plan of a sweep") from None


class Subject:
    """A plan with its target and its space at hand."""

    def __init__(self, plan: Plan, target: Target | None = None) -> None:
        self.plan = plan
        self.target = target or target_named(plan.target, plan.shape, Path(plan.directory))
        self.space = Space(plan.over, plan.where, self.target.shape_at)
        self.options: Options = plan.options  # type: ignore[assignment]
        if isinstance(self.target, FileTarget):
            for axis in self.space.axes:
                self.target.accept(axis)
        settings = [_native.version, [plan.options.get(name) or None for name in _CHANGE_VERDICTS]]
        self.sources = self.target.sources(settings)
        self.digest = self.sources.digest

    def spec_at(self, point: Point) -> _native.Spec | None:
        """None also where the point is impossible."""
        try:
            return self.target.spec_at(point)
        except InputError:
            return None

    def points(self) -> list[Point]:
        return self.space.points() if self.plan.budget is None else self.plan.chosen or []
