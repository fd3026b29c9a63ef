"""Kills a sweep at random moments, and resumes it."""

import json
import os
import random
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any


def command(*arguments: object) -> list[str]:
    return [sys.executable, "-m", "kerneq", "sweep", *map(str, arguments)]


def findings(folder: Path) -> list[Any]:
    """Every line of the results, without what it cost."""
    lines = [json.loads(row) for row in (folder / "results.jsonl").read_text().splitlines()]
    return sorted(json.dumps(line | {"stats": None}, sort_keys=True) for line in lines)


def disturbed(arguments: Sequence[object], kills: int, longest: float) -> int:
    """Returns how many of the kills found the sweep still running. On Slurm, its tasks are killed or requeued too."""
    rng, hits = random.Random(0), 0
    for _ in range(kills):
        sweep = subprocess.Popen(command(*arguments), stdout=subprocess.DEVNULL, start_new_session=True)
        time.sleep(rng.uniform(0.1, longest))
        hits += sweep.poll() is None
        if sweep.returncode is None:
            (os.killpg if rng.random() < 0.5 else os.kill)(sweep.pid, signal.SIGKILL)
        sweep.wait()
        if "--slurm" in arguments:
            listing = ["squeue", "--me", "-h", "-t", "running", "-o", "%i"]
            for job in subprocess.run(listing, capture_output=True, text=True, check=True).stdout.split()[:1]:
                action = rng.choice([["scancel", "--full", "--signal=KILL"], ["scontrol", "requeue"]])
                subprocess.run([*action, job], capture_output=True, check=False)
    subprocess.run(command(*arguments), stdout=subprocess.DEVNULL, check=False)
    return hits
