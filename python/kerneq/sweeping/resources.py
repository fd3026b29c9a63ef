"""The cores, memory and GPUs that a sweep may use: the least that the machine, its cgroups and its Slurm job allow.

Slurm need not enforce what it has granted, so a job may see cores and GPUs that are another job's.
"""

import itertools
import math
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_ROOT = Path("/")


def _count(variable: str) -> int:
    """0 if it is not set. Of a list such as "72(x2),36", the first."""
    found = re.match(r"\d+", os.environ.get(variable, ""), re.ASCII)
    return int(found[0]) if found else 0


def is_in_a_job() -> bool:
    return "SLURM_JOB_ID" in os.environ or "SLURM_JOBID" in os.environ


def _granted_cores() -> int:
    """The tasks that `srun` starts share the job's CPUs, while a batch script has them all."""
    of_a_task, of_the_job = _count("SLURM_CPUS_PER_TASK"), _count("SLURM_CPUS_ON_NODE")
    if "SLURM_STEP_ID" in os.environ and of_a_task:
        return of_a_task
    return of_the_job or of_a_task or _count("SLURM_JOB_CPUS_PER_NODE")


def _granted_gpus() -> list[str]:
    listed = os.environ.get("SLURM_STEP_GPUS") or os.environ.get("SLURM_JOB_GPUS")
    return listed.split(",") if listed else list(map(str, range(_count("SLURM_GPUS_ON_NODE"))))


def _cgroups(controller: str) -> Iterator[Path]:
    """This process's folders, of either version, and those above them, whose limits hold for it too."""
    with suppress(OSError):
        for row in (_ROOT / "proc/self/cgroup").read_text(errors="surrogateescape").splitlines():
            _, controllers, name = row.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(name.lstrip("/"))
                yield from (_ROOT / "sys/fs/cgroup" / controllers / each for each in (own, *own.parents))


def _numbers(*files: Path) -> list[int]:
    """None of them where a file is missing, or says that there is no limit."""
    try:
        numbers = [int(word) for file in files for word in file.read_text().split()]
    except (OSError, ValueError):
        return []
    return numbers if all(number > 0 for number in numbers) else []


def cores() -> int:
    limits = [len(os.sched_getaffinity(0)), _granted_cores()]
    for folder in _cgroups("cpu"):
        quota = _numbers(folder / "cpu.max") or _numbers(folder / "cpu.cfs_quota_us", folder / "cpu.cfs_period_us")
        limits += [math.ceil(quota[0] / quota[1])] if len(quota) == 2 else []
    return min(filter(None, limits))


def memory() -> int:
    """In bytes. Slurm's variables are in MiB, and 0 there stands for all of a node."""
    granted = (
        _count("SLURM_MEM_PER_NODE"),
        _count("SLURM_MEM_PER_CPU") * (_granted_cores() or 1),
        _count("SLURM_MEM_PER_GPU") * (len(_granted_gpus()) or len(gpus()) or 1),
    )
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(each << 20 for each in granted)]
    for folder in _cgroups("memory"):
        limits += _numbers(folder / "memory.max") + _numbers(folder / "memory.limit_in_bytes")
    return min(filter(None, limits))


def gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them. They are found without starting CUDA, which would not survive a fork."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        # CUDA reads the list up to its first entry that is no device, such as -1 or NoDevFiles.
        return list(itertools.takewhile(re.compile(r"\d+$|(GPU|MIG)-").match, map(str.strip, visible.split(","))))
    usable = sum(os.access(device, os.R_OK | os.W_OK) for device in _ROOT.glob("dev/nvidia[0-9]*"))
    granted = _granted_gpus()
    # Where a cgroup hides the other devices, CUDA numbers the job's own from 0.
    return granted if (granted or is_in_a_job()) and len(granted) != usable else list(map(str, range(usable)))
