"""Runs the points of a sweep as Slurm job arrays.

Jobs are found again by their names, so a sweep that is killed right after submitting loses track of none.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files import write_whole
from .journal import FORMAT
from .space import Point

_PASSED_ON = {"partition": "--partition", "time": "--time", "mem": "--mem", "cpus": "--cpus-per-task"}
_USUAL_TASKS = 100
_LEAST_POINTS = 25
_ENDING_SECONDS = 60


def _slurm(*command: str) -> str:
    # These would change what the commands list, or what they cancel.
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("SQUEUE_", "SCANCEL_"))}
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    except FileNotFoundError:
        raise InputError(f"this needs Slurm, and there is no {command[0]} on PATH") from None
    if done.returncode != 0:
        raise InputError(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


@dataclass(frozen=True)
class Task:
    job: str
    batch: str
    number: int
    """Of its share of the batch's points."""


class Cluster:
    def __init__(self, folder: Path) -> None:
        self._root = folder.resolve()
        self._folder = self._root / "slurm"
        self._prefix = f"kerneq-{hashlib.sha256(bytes(self._root)).hexdigest()[:12]}-"

    def tasks(self) -> list[Task]:
        """Those that are queued or running."""
        listing = _slurm("squeue", "--me", "--all", "--array", "-h", "-o", "%F %K %j")
        ours = re.findall(rf"^(\d+) (\d+) {self._prefix}(\w+)-(\d+)$", listing, re.MULTILINE)
        return [Task(job, batch, int(first) + int(index)) for job, index, batch, first in ours]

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
        if tasks:
            _slurm("scancel", "--quiet", *{task.job for task in tasks})
        deadline = time.monotonic() + _ENDING_SECONDS
        while set(tasks) & set(self.tasks()) and time.monotonic() < deadline:
            time.sleep(0.5)
        return len(tasks)

    def submit(self, points: Sequence[Point], digest: str, settings: Mapping[str, Any]) -> None:
        count = min(settings.get("tasks") or min(_USUAL_TASKS, -(-len(points) // _LEAST_POINTS)), len(points))
        name = f"{time.time_ns():x}"
        # Each task gets some of every size.
        shares = [points[number::count] for number in range(count)]
        write_whole(self._folder / f"{name}.json", json.dumps({"format": FORMAT, "sources": digest, "points": shares}))
        package = shlex.quote(str(Path(__file__).parents[2]))
        write_whole(
            self._folder / "task.sh",
            f"#!/bin/sh\nexport PYTHONPATH={package}${{PYTHONPATH:+:$PYTHONPATH}}\n"
            f'exec {shlex.quote(sys.executable)} -P -m kerneq sweep task .. "$1" $(($2 + SLURM_ARRAY_TASK_ID))\n',
        )
        flags = [f"{flag}={settings[key]}" for key, flag in _PASSED_ON.items() if settings.get(key)]
        flags += [f"--gres=gpu:{settings['gpus']}"] if settings.get("gpus") else []
        flags += ["--requeue", "--open-mode=append", "--output=%A_%a.log", *settings.get("sbatch", ())]
        most = self._largest_array()
        for first in range(0, count, most):
            own = [f"--array=0-{min(most, count - first) - 1}", f"--job-name={self._prefix}{name}-{first}"]
            _slurm("sbatch", *flags, *own, f"--chdir={self._folder}", str(self._folder / "task.sh"), name, str(first))

    def _largest_array(self) -> int:
        limits = re.findall(r"(?:MaxArraySize\s*=\s*|max_array_tasks=)(\d+)", _slurm("scontrol", "show", "config"))
        most = min(map(int, limits), default=1001)
        if most == 0:
            raise InputError("this cluster has job arrays switched off (MaxArraySize is 0)")
        return most
