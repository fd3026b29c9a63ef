"""Runs Slurm's commands, which are slow, hang or fail for a while whenever its controller is busy or restarting."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress

from ..errors import InputError
from .resources import is_in_a_job

_PATIENCE_SECONDS = 10.0
_PATIENCE_IN_A_WAIT_SECONDS = 60.0
_FIRST_TIMEOUT_SECONDS = 20.0
_LONGEST_TIMEOUT_SECONDS = 600.0
# These would change what the commands list or cancel, or on which cluster, or keep sbatch from returning.
_OVERRIDES = re.compile(r"SQUEUE_|SCANCEL_|SCONTROL_|(SLURM|SBATCH)_CLUSTERS$|SBATCH_WAIT$")
# A job inherits those of the job that submits it, wherever Slurm has no value of its own to put there.
_GRANTS = re.compile(r"SLURM_(MEM_PER_|CPUS_|GPUS|JOB_CPUS_|JOB_GPUS|STEP_)|CUDA_VISIBLE_DEVICES$")
_OUT_OF_TOUCH = re.compile(
    r"timed out|unable to contact|temporarily|try again|zero bytes|connection|communication|standby",
    re.IGNORECASE,
)


class Refusal(InputError):
    """The command has failed."""


class Silence(Refusal):
    """The controller did not answer, and may have done what it was asked all the same."""


class _Timeout(Silence):
    """The command was still running."""


class Commands:
    def __init__(self) -> None:
        self._timeout = _FIRST_TIMEOUT_SECONDS

    def run(self, program: str, cluster: str, *arguments: str) -> str:
        """Once. An empty `cluster` is the one that this machine belongs to."""
        words = [program, *([f"--clusters={cluster}"] if cluster else []), *arguments]
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=_environment(),
                errors="replace",
                process_group=0,
            )
        except OSError as error:
            raise InputError(f"this needs Slurm, and there is no {program} on PATH: {error.strerror}") from None
        with process:
            try:
                output, complaint = process.communicate(timeout=self._timeout)
            except subprocess.TimeoutExpired as expired:
                # A command that is only slow will be given long enough in the end.
                self._timeout = min(2 * self._timeout, _LONGEST_TIMEOUT_SECONDS)
                raise _Timeout(f"{program} did not answer in {expired.timeout:g} s") from None
            finally:
                # Sites wrap these commands in scripts.
                if process.returncode is None:
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        # With several clusters, squeue may succeed for some of them only.
        if process.returncode != 0 or "slurm_load_jobs error" in complaint:
            raise (Silence if _OUT_OF_TOUCH.search(complaint) else Refusal)(f"{program} failed: {complaint.strip()}")
        return output

    def insist(self, program: str, cluster: str, *arguments: str, waits: bool = False) -> str:
        """For a command that it does no harm to repeat. A sweep that `waits` never gives up on a slow one."""
        patience = _PATIENCE_IN_A_WAIT_SECONDS if waits else _PATIENCE_SECONDS
        deadline, pause = None, 0.125
        while True:
            try:
                return self.run(program, cluster, *arguments)
            except Refusal as error:
                if deadline is None or (waits and isinstance(error, _Timeout)):
                    deadline = time.monotonic() + patience
                    print(f"kerneq: {error}; trying again", file=sys.stderr)
                if time.monotonic() >= deadline:
                    raise
                time.sleep(pause := min(2 * pause, patience / 8))


def _environment() -> dict[str, str]:
    kept = {
        name: value
        for name, value in os.environ.items()
        if not _OVERRIDES.match(name) and not (is_in_a_job() and _GRANTS.match(name))
    }
    # In a federation, a job may run on a sibling of the cluster that it was given to.
    return kept | {"SQUEUE_FEDERATION": "1"}
