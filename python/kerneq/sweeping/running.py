"""A sweep in its folder: runs what is missing, here or on a cluster, and reports."""

import errno
import os
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from .. import _native
from ..errors import InputError
from ..files import DiskFull, locked, write_whole
from ..options import Session
from .causes import Group, Line, cause_of, grouped, size_of
from .choosing import Chooser
from .journal import Appender, Journal
from .outcome import Sweep
from .plan import Plan, Subject
from .pool import Pool
from .rules import rule
from .shrinking import Shrinker
from .signals import unwinding
from .slurm import Cluster, Task
from .slurm_commands import Refusal
from .space import Point, key_of
from .tables import as_csv, as_junit
from .targets import Result, Target

Progress = Callable[[int, int], object]

_MOST_SHRUNK = 12
_MOST_FRUITLESS_ROUNDS = 3
_POLL_SECONDS = (0.2, 15.0)
_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
_REPORTS = {"results.csv": as_csv, "junit.xml": as_junit, "report.html": Sweep.page}


class Bar:
    def __init__(self) -> None:
        self._start = self._drawn = time.monotonic()
        self._first: int | None = None

    def __call__(self, done: int, total: int) -> None:
        now = time.monotonic()
        self._first = done if self._first is None else self._first
        if not sys.stderr.isatty() or (now < self._drawn + 0.1 and done < total):
            return
        self._drawn, filled = now, 30 * done // total
        left = (
            f", {(now - self._start) * (total - done) / (done - self._first):.0f} s left" if done > self._first else ""
        )
        line = f"[{'#' * filled:.<30}] {done:,} of {total:,}{left}" if done < total else ""
        print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)


class Runner:
    def __init__(
        self, folder: Path, plan: Plan, target: Target | None = None, progress: Progress | None = None
    ) -> None:
        self._folder, self._plan = folder, plan
        self._subject = Subject(plan, target)
        self._open_journals(self._subject.digest)
        self._cluster = Cluster(folder, plan.slurm or {})
        self._progress = progress or Bar()

    def _open_journals(self, digest: str) -> None:
        cache = Session(self._subject.options).cache()
        self._journal = Journal(self._folder, "results", digest, cache)
        self._trials = Journal(self._folder, "shrinking", digest, cache)

    def _pool(self) -> Pool:
        return Pool(self._subject.target, self._subject.options, self._plan.workers)

    def _missing(self, points: Sequence[Point]) -> list[Point]:
        return [point for point in points if key_of(point) not in self._journal.results]

    def _checked(self, pool: Pool, points: Sequence[Point]) -> Iterator[tuple[Point, Result]]:
        """Stops where a result would be of other sources, or says more of the disk than of the point."""
        for point, result in pool.run(points):
            if result.get("error") and any(text in result["reason"] for text in _NO_ROOM):
                raise DiskFull(f"{result['reason']}; no finished result is lost, so make room and run this again")
            if self._subject.sources.have_changed():
                raise InputError(f"{self._plan.target}: a source changed during the sweep; run it again")
            yield point, result

    @unwinding()
    def run(self, wait: bool = True, retry_unknown: bool = False) -> Sweep:
        with locked(self._folder / ".running", f"{self._folder}: another sweep is running in this folder"):
            is_on_cluster = self._plan.slurm is not None or (self._folder / "slurm").is_dir()
            if self._plan.slurm is None and is_on_cluster and shutil.which("squeue") and self._cluster.tasks():
                raise InputError(f"{self._folder}: it has tasks on Slurm; wait, or run kerneq sweep cancel first")
            points = self._settle_points()
            tasks = self._gather(wait, retry_unknown)
            self._trials.tidy(retry_unknown=retry_unknown)
            # Reports of an earlier run must not stand for this one if it is stopped.
            for name in _REPORTS if self._missing(points) else ():
                (self._folder / name).unlink(missing_ok=True)
            if self._plan.slurm is None:
                self._run_here(points)
            elif not self._run_on_cluster(points, tasks, wait):
                return self.status()
            return self._finish(points)

    def _settle_points(self) -> list[Point]:
        plan = self._plan
        if plan.budget is not None and (plan.chosen is None or plan.digest != self._subject.digest):
            with self._pool() as pool:
                chooser = Chooser(self._subject, pool)
                plan.chosen, plan.sizes = chooser.choose(plan.budget), chooser.sizes
        plan.digest, plan.release = self._subject.digest, _native.version
        self._open_journals(plan.digest)
        if not (points := self._subject.points()):
            raise InputError(f"no point meets --where {' and '.join(plan.where)}")
        plan.save(self._folder)
        return points

    def _gather(self, waits: bool, retry_unknown: bool = False) -> list[Task]:
        """Returns the tasks that have not ended. A part is listed before they are, so one with no task is finished."""
        parts = sorted(self._journal.parts.glob("*.jsonl"))
        tasks = [] if self._plan.slurm is None else self._cluster.tasks(waits)
        live = {f"{task.batch}-{task.number}" for task in tasks}
        self._journal.tidy([part for part in parts if part.stem.rpartition("-")[0] not in live], retry_unknown)
        self._journal.read()
        return tasks

    def _run_here(self, points: Sequence[Point]) -> None:
        missing = self._missing(points)
        with self._pool() as pool:
            for done, (point, result) in enumerate(self._checked(pool, missing), len(points) - len(missing) + 1):
                self._journal.add(point, result)
                self._progress(done, len(points))

    def _run_on_cluster(self, points: Sequence[Point], tasks: list[Task], wait: bool) -> bool:
        """Returns whether every point is done. While it waits, it submits again what pre-empted tasks have left."""
        fruitless, before, pause = 0, -1, _POLL_SECONDS[0]
        cancelled = self._folder / "slurm" / "cancelled"
        cancelled.unlink(missing_ok=True)
        while not cancelled.exists():
            missing = self._missing(points)
            self._progress(len(points) - len(missing), len(points))
            if not missing and not tasks:
                return True
            taken = set(map(key_of, self._cluster.points_of(tasks, self._subject.digest)))
            if (before < 0 or not tasks) and (left := [point for point in missing if key_of(point) not in taken]):
                fruitless = fruitless + 1 if len(missing) == before else 0
                if fruitless == _MOST_FRUITLESS_ROUNDS:
                    raise InputError(f"Slurm's tasks end without results; their logs are in {self._folder / 'slurm'}")
                self._cluster.submit(left, self._subject.digest, tasks, wait)
                before = len(missing)
                # `cancel` may have come while this was submitting.
                if cancelled.exists():
                    self._cluster.cancel()
            if not wait:
                break
            time.sleep(pause := min(pause * 1.1, _POLL_SECONDS[1]))
            tasks = self._poll(points, cancelled)
        return False

    def _poll(self, points: Sequence[Point], cancelled: Path) -> list[Task]:
        """A queue that cannot be seen is not empty. It is waited for, unless there is nothing left to wait for."""
        while True:
            try:
                return self._gather(waits=False)
            except Refusal:
                self._journal.read()
                self._progress(len(points) - len(missing := self._missing(points)), len(points))
                if not missing or cancelled.exists():
                    return []
                time.sleep(_POLL_SECONDS[1])

    @unwinding()
    def run_task(self, batch: str, number: int) -> None:
        """A task that is requeued starts again here, and skips what it has done."""
        share = self._cluster.batch(batch)
        if share["sources"] != self._subject.digest:
            raise InputError(f"{self._plan.target}: a source has changed since this task was submitted")
        self._journal.read()
        part = self._journal.parts / f"{batch}-{number}-{os.urandom(6).hex()}.jsonl"
        appender = Appender(part)
        # Nodes share the compilations through the one folder that they are known to share.
        options: Any = {"cache": self._folder.resolve() / "cache"} | self._plan.options
        with Pool(self._subject.target, options, self._plan.workers) as pool:
            for point, result in self._checked(pool, self._missing(share["points"][number])):
                appender.append([self._journal.stamped(point, result)])
        # The folder may have gone on to other sources or options, whose results this task must not supersede.
        self._journal.tidy([part], is_current=lambda: Plan.load(self._folder).digest == self._subject.digest)

    @unwinding()
    def status(self) -> Sweep:
        """Runs nothing, and changes nothing. What another release stored is shown as it is, though `run` repeats it."""
        other_release = self._plan.release if self._plan.release != _native.version else None
        if other_release:
            self._open_journals(self._plan.digest)
        jobs = len(self._cluster.tasks()) if self._plan.slurm is not None else 0
        self._journal.read()
        self._trials.read()
        sweep = self._outcome(self._subject.points())
        sweep.jobs, sweep.outdated = jobs, len(self._journal.outdated - self._journal.results.keys())
        sweep.other_release = other_release
        self._shrink(sweep.failures, None)
        return sweep

    def _outcome(self, points: Sequence[Point]) -> Sweep:
        results: list[Line] = [line for point in points if (line := self._journal.results.get(key_of(point)))]
        return Sweep(self._folder, Path(self._plan.target).name, len(points), results, grouped(results))

    def _explain(self, groups: Sequence[Group]) -> None:
        names = {axis.name for axis in self._subject.space.axes}
        tried = [
            line for line in (self._trials.results | self._journal.results).values() if line["point"].keys() == names
        ]
        tried = [line for line in tried if self._subject.space.admits(line["point"])]
        passing = [line["point"] for line in tried if line["verdict"] in ("equivalent", "safe")]
        spec = self._subject.spec_at(groups[0].smallest["point"]) if groups else None
        launches = [] if spec is None else [*spec.reference, *spec.candidate]
        sizes = [*self._plan.sizes, *(size for each in launches for size in (*each.block, *each.defines.values()))]
        for group in groups[:_MOST_SHRUNK]:
            own = [line for line in tried if cause_of(line) == group.cause]
            if not group.is_least:
                group.smallest = min(own, key=lambda line: size_of(line["point"]))
            found = rule([line["point"] for line in own], passing, sizes)
            group.rule = None if found == "always" and len(own) < len(tried) else found

    def _shrink(self, groups: Sequence[Group], pool: Pool | None) -> None:
        """With no pool, it goes only by the points that were tried before."""

        def known(point: Point) -> Line | None:
            return self._journal.results.get(key_of(point)) or self._trials.results.get(key_of(point))

        def results(wanted: Sequence[Point]) -> list[Line]:
            new = list({key_of(point): point for point in wanted if not known(point)}.values())
            for point, result in () if pool is None else self._checked(pool, new):
                self._trials.add(point, result)
            return [line for point in wanted if (line := known(point))]

        shrinker = Shrinker(self._subject, results, lambda point: key_of(point) in self._journal.results)
        for group in groups[:_MOST_SHRUNK]:
            shrinker.shrink(group)
        self._explain(groups)

    def _finish(self, points: Sequence[Point]) -> Sweep:
        sweep = self._outcome(points)
        with self._pool() as pool:
            self._shrink(sweep.failures, pool)
        write_reports(sweep)
        return sweep


def write_reports(sweep: Sweep) -> None:
    for name, render in _REPORTS.items():
        write_whole(sweep.folder / name, render(sweep))


@unwinding()
def cancel(folder: Path) -> int:
    """Needs no source to be as it was. It also tells a sweep that is waiting not to submit again."""
    if (settings := Plan.load(folder).slurm) is None:
        raise InputError(f"{folder}: this sweep is not on Slurm; Ctrl-C stops one that runs here")
    write_whole(folder / "slurm" / "cancelled", "")
    return Cluster(folder, settings).cancel()
