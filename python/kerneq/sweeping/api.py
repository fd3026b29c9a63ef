"""`kerneq.sweep`."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypedDict, Unpack

from ..errors import InputError
from ..options import Options, Session, folder_for_queries
from ..report import Report
from .outcome import Sweep
from .plan import Plan
from .running import Progress, Runner
from .slurm import clusters_of
from .space import Value, axis_text
from .targets import FunctionTarget, target_named


class Slurm(TypedDict, total=False):
    """As `sbatch` takes them. Those from `time` to `gpus` are for each task."""

    clusters: str
    """Their names, with commas between them, or "all"."""
    partition: str
    time: str
    mem: str
    cpus: int
    gpus: int | str
    tasks: int
    """To divide the points among."""
    sbatch: Sequence[str]
    """Further arguments."""


def _settled(slurm: Slurm) -> dict[str, Any]:
    """With the clusters that the environment names, since the sweep may be resumed in another."""
    for name in slurm.keys() - Slurm.__annotations__.keys():
        raise TypeError(f'slurm takes {", ".join(Slurm.__annotations__)}, and not "{name}"')
    further = slurm.get("sbatch", ())
    if isinstance(further, str) or not all(isinstance(each, str) for each in further):
        raise InputError(f'sbatch must be a list of arguments, such as ["--account=lab"], and not {further!r}')
    if not isinstance(slurm.get("clusters") or "", str):
        raise InputError(f"clusters must be names with commas between them, and not {slurm['clusters']!r}")
    return {**slurm, "clusters": clusters} if (clusters := clusters_of(slurm)) else dict(slurm)


def sweep(
    target: str | os.PathLike[str] | Callable[..., Report],
    over: Mapping[str, Iterable[Value] | Value] | Sequence[str],
    out: str | os.PathLike[str],
    *,
    where: str | Sequence[str] = (),
    shape: Mapping[str, int] | None = None,
    budget: int | None = None,
    workers: int | None = None,
    slurm: Slurm | None = None,
    wait: bool = True,
    retry_unknown: bool = False,
    on_point: Progress | None = None,
    **options: Unpack[Options],
) -> Sweep:
    """Checks every point that `out` has no result for, and writes the reports there.

    The target is a check file, or a function that takes a point as keywords and returns what `kerneq.check` does.
    `over` is such as `{"N": range(1, 4097), "arch": ["sm_80", "sm_90"]}`. With a `budget`, that many points are chosen
    from it. With `slurm`, even an empty one, they run on the cluster. `on_point` gets the numbers of points done and in
    all.
    """
    Session(options)
    for name, number in (("budget", budget), ("workers", workers), ("tasks", (slurm or {}).get("tasks"))):
        if number is not None and not (isinstance(number, int) and number > 0):
            raise InputError(f"{name} must be a positive integer, and not {number!r}")
    cluster = None if slurm is None else _settled(slurm)
    here = Path.cwd()
    found = FunctionTarget(target, here) if callable(target) else target_named(os.fspath(target), shape or {}, here)
    if isinstance(found, FunctionTarget):
        if shape:
            raise InputError(f"{found.name} is a function, which has no [shape] to set; sweep that name over one value")
        if slurm is not None and not (found.is_in_files and found.name.rpartition(":")[2].isidentifier()):
            raise InputError("Slurm's tasks can find only a plain function at the top level of a file")
    kept: dict[str, Any] = {name: value for name, value in options.items() if name != "progress"}
    if "cache" in kept:
        kept["cache"] = str(Path(kept["cache"]).absolute())
    if "explain" in kept:
        kept["explain"] = str(folder_for_queries(options) or "")
    axes = (
        [axis_text(*pair) for pair in over.items()]
        if isinstance(over, Mapping)
        else [over]
        if isinstance(over, str)
        else list(over)
    )
    conditions = [where] if isinstance(where, str) else list(where)
    plan = Plan(found.name, axes, conditions, dict(shape or {}), budget, workers, kept, cluster)
    plan.directory = str(here)
    with suppress(InputError):
        earlier = Plan.load(Path(out))
        if (earlier.over, earlier.where, earlier.budget) == (axes, conditions, budget):
            plan.chosen, plan.sizes, plan.digest = earlier.chosen, earlier.sizes, earlier.digest
    return Runner(Path(out), plan, found, on_point).run(wait, retry_unknown)
