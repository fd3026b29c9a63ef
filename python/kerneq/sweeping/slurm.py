"""Runs the points of a sweep as Slurm job arrays.

Jobs are found again by their names, so a sweep that is killed right after submitting loses track of none. The clusters
to look on are written down before that, since the environment that chose them may be gone.
"""

import hashlib
import json
import os
import re
import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import write_whole
from .journal import FORMAT
from .slurm_commands import Commands, Refusal, Silence
from .space import Point

_PASSED_ON = {"partition": "--partition", "time": "--time", "mem": "--mem", "cpus": "--cpus-per-task"}
_USUAL_TASKS = 100
_LEAST_POINTS = 25
_USUAL_ARRAY = 1001
_ENDING_SECONDS = 60
_ARRIVING_SECONDS = 15.0
_MOST_ATTEMPTS = 3
_ENDED = {
    "BOOT_FAIL",
    "CANCELLED",
    "COMPLETED",
    "DEADLINE",
    "FAILED",
    "NODE_FAIL",
    "OUT_OF_MEMORY",
    "PREEMPTED",
    "REVOKED",
    "TIMEOUT",
}
"""A job in any other state, such as SUSPENDED or REQUEUE_HOLD, may still run."""
_CLUSTERS_OPTION = re.compile(r"(?:^|\0)(?:--clusters?[=\0]|-[HhkOQsvW]*M\0?)([^\0]*)")


def clusters_of(settings: Mapping[str, Any]) -> str:
    """As sbatch would choose them: by its last argument that does, and else by the environment."""
    named = _CLUSTERS_OPTION.findall("\0".join(settings.get("sbatch", ())))
    choices = *named[-1:], settings.get("clusters"), os.environ.get("SBATCH_CLUSTERS"), os.environ.get("SLURM_CLUSTERS")
    return next(filter(None, choices), "").strip()


def _log_pattern(folder: Path, array: str) -> str:
    """Slurm expands % in the whole path of a log, and nothing at all in one with a backslash (sbatch(1))."""
    if "\\" in str(folder):
        return f"{folder}/{array}.log".replace("\\", "\\\\")
    return str(folder).replace("%", "%%") + "/%A_%a.log"


@dataclass(frozen=True)
class Task:
    cluster: str = field(compare=False)
    """The same cluster may be asked by its name and as this machine's own."""
    job: str
    batch: str
    number: int
    """Of its share of the batch's points."""


class Cluster:
    """Or several, among which Slurm chooses for each array."""

    def __init__(self, folder: Path, settings: Mapping[str, Any]) -> None:
        self._root, self._settings = folder.resolve(), settings
        self._folder = self._root / "slurm"
        self._prefix = f"kerneq-{hashlib.sha256(bytes(self._root)).hexdigest()[:12]}-"
        self._chosen = clusters_of(settings)
        self._commands = Commands()
        self._answering: set[str] = set()
        """The clusters that squeue has named."""

    def _used(self) -> list[str]:
        """The clusters that may have tasks of this folder, or may get some."""
        file = self._folder / "clusters"
        earlier = file.read_text(encoding="utf-8").splitlines() if file.exists() else []
        return sorted({*earlier, *self._chosen.split(",")})

    def _listing(self, waits: bool) -> dict[Task, str]:
        """With their states. Those that have just ended are there too."""
        found = {}
        for asked in self._used():
            cluster, arguments = asked, ["--me", "--all", "--array", "--states=all", "-o", "%F %K %j %T"]
            for row in self._commands.insist("squeue", asked, *arguments, waits=waits).splitlines():
                if row.startswith("CLUSTER: "):
                    self._answering.add(cluster := row.removeprefix("CLUSTER: ").strip())
                elif ours := re.fullmatch(rf"(\d+) (\d+) {self._prefix}(\w+)-(\d+) ?(\w*)", row.strip()):
                    job, index, batch, first, state = ours.groups()
                    found[Task(cluster, job, batch, int(first) + int(index))] = state
        return found

    def tasks(self, waits: bool = False) -> list[Task]:
        """Those that have not ended. Raises `Refusal` if squeue goes on failing."""
        return [task for task, state in self._listing(waits).items() if state not in _ENDED]

    def batch(self, name: str) -> dict[str, Any]:
        """Has the digest of the `sources`, and the `points` of each task."""
        found: dict[str, Any] = json.loads((self._folder / f"{name}.json").read_text(encoding="utf-8"))
        return found

    def points_of(self, tasks: Sequence[Task], digest: str) -> list[Point]:
        # Tasks outlive a folder that is removed and made again.
        names = {task.batch for task in tasks}
        batches = {name: self.batch(name) for name in names if (self._folder / f"{name}.json").exists()}
        current = [task for task in tasks if batches.get(task.batch, {}).get("sources") == digest]
        return [point for task in current for point in batches[task.batch]["points"][task.number]]

    def cancel(self) -> int:
        """Waits for the tasks to end, since `resume` leaves their points to them until then."""
        tasks = self.tasks()
        # Each cluster numbers its jobs by itself, and scancel takes only one.
        for cluster in {task.cluster for task in tasks}:
            jobs = {task.job for task in tasks if task.cluster == cluster}
            self._commands.insist("scancel", cluster, "--quiet", *jobs)
        deadline = time.monotonic() + _ENDING_SECONDS
        while set(tasks) & set(self.tasks()) and time.monotonic() < deadline:
            time.sleep(0.5)
        return len(tasks)

    def submit(self, points: Sequence[Point], digest: str, beside: Sequence[Task], waits: bool) -> None:
        """`beside` has the folder's tasks that have not ended."""
        most = self._largest_array(waits)
        clusters = {*self._chosen.split(","), *(task.cluster for task in beside)}
        write_whole(self._folder / "clusters", "".join(f"{cluster}\n" for cluster in sorted(clusters)))
        count = min(self._settings.get("tasks") or min(_USUAL_TASKS, -(-len(points) // _LEAST_POINTS)), len(points))
        name = f"{time.time_ns():x}"
        # Each task gets some of every size.
        shares = [points[number::count] for number in range(count)]
        write_whole(self._folder / f"{name}.json", json.dumps({"format": FORMAT, "sources": digest, "points": shares}))
        package = shlex.quote(str(Path(__file__).parents[2]))
        write_whole(
            self._folder / "task.sh",
            f'#!/bin/sh\nexport PYTHONPATH={package}"${{PYTHONPATH:+:$PYTHONPATH}}"\n'
            f'exec {shlex.quote(sys.executable)} -P -m kerneq sweep task .. "$1" $(($2 + SLURM_ARRAY_TASK_ID))\n',
        )
        for first in range(0, count, most):
            self._submit_array(name, first, min(most, count - first), waits)

    def _arguments(self, batch: str, first: int, count: int) -> list[str]:
        """Of two that disagree, sbatch takes the later."""
        settings = self._settings
        usual = [f"{flag}={settings[key]}" for key, flag in _PASSED_ON.items() if settings.get(key) not in (None, "")]
        usual += [f"--gres=gpu:{settings['gpus']}"] if settings.get("gpus") else []
        usual += [] if "SBATCH_NO_REQUEUE" in os.environ else ["--requeue"]
        usual += ["--open-mode=append", f"--output={_log_pattern(self._folder, f'{batch}-{first}')}"]
        own = [f"--array=0-{count - 1}", f"--job-name={self._prefix}{batch}-{first}", f"--chdir={self._folder}"]
        return [*usual, *settings.get("sbatch", ()), *own, str(self._folder / "task.sh"), batch, str(first)]

    def _submit_array(self, batch: str, first: int, count: int, waits: bool) -> None:
        """An sbatch that gets no answer may have submitted all the same, so the queue is asked before it runs again."""
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            try:
                self._commands.run("sbatch", self._chosen, *self._arguments(batch, first, count))
                return
            except Refusal as error:
                is_silent = isinstance(error, Silence)
                if self._arrives(batch, range(first, first + count), _ARRIVING_SECONDS * is_silent, waits):
                    return
                if not is_silent or attempt == _MOST_ATTEMPTS:
                    raise

    def _arrives(self, batch: str, numbers: range, seconds: float, waits: bool) -> bool:
        deadline = time.monotonic() + seconds
        while not any(task.batch == batch and task.number in numbers for task in self._listing(waits)):
            if time.monotonic() >= deadline:
                return False
            time.sleep(seconds / 5)
        return True

    def _largest_array(self, waits: bool) -> int:
        """That each of the clusters takes. scontrol asks one at a time."""
        named = self._chosen.split(",")
        clusters = self._answering if "all" in named else named
        configs = (self._commands.insist("scontrol", each, "show", "config", waits=waits) for each in clusters)
        limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", "\n".join(configs))
        most = min(map(int, limits), default=_USUAL_ARRAY)
        if most == 0:
            raise InputError("this cluster has job arrays switched off (MaxArraySize is 0)")
        return most
