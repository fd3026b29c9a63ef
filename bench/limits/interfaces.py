"""Runs a folder's check file through each interface, in a process that is watched from outside."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

PROGRAM = os.environ.get("KERNEQ") or str(Path(__file__).parents[2] / "build" / "kerneq")
_NO_END = str(2**60)
_IN_PYTHON = f"""import json, kerneq, sys
limit = {{"timeout": float(sys.argv[2])}} if sys.argv[1] == "--timeout" else {{"max_memory": sys.argv[2]}}
report = kerneq.check_file("check.toml", max_steps={_NO_END}, **limit)
print(json.dumps(report.data))
sys.exit(report.exit_code)
"""
_SWEEP = ["sweep", "check.toml", "--over", "N=1", "--output", "swept", "--workers", "1"]

INTERFACES: Mapping[str, Sequence[str]] = {
    "command": [PROGRAM, "check", "check.toml", "--json", "--max-steps", _NO_END],
    "Python": [sys.executable, "-c", _IN_PYTHON],
    "sweep": [PROGRAM, *_SWEEP, "--max-steps", _NO_END],
}


@dataclass(frozen=True)
class Run:
    code: int
    report: str
    seconds: float
    peak_bytes: int
    """Of all its processes together, with each shared page counted once."""
    left: list[str]
    """The processes and the temporary files that outlasted it."""


def processes_of(folder: Path) -> list[psutil.Process]:
    """Whatever their parents and their sessions are by now."""
    return [each for each in psutil.process_iter(["cwd"]) if Path(each.info["cwd"] or "/").is_relative_to(folder)]


def _bytes_of(root: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error, OSError):
        for process in (root, *root.children(recursive=True)):
            rows = Path(f"/proc/{process.pid}/smaps_rollup").read_text().splitlines()
            total += sum(int(row.split()[1]) << 10 for row in rows if row.startswith("Pss_Anon"))
    return total


def run(
    interface: str,
    folder: Path,
    limit: Sequence[str],
    environment: Mapping[str, str],
    meanwhile: Callable[[psutil.Popen], object] = lambda _: None,
    patience: float = 300,
) -> Run:
    """`limit` is an option and its value."""
    (folder / "tmp").mkdir(exist_ok=True)
    variables = {**os.environ, "TMPDIR": str(folder / "tmp"), "KERNEQ_PYTHON": sys.executable, **environment}
    start, peak = time.monotonic(), 0
    with (folder / "output").open("w") as output:
        process = psutil.Popen([*INTERFACES[interface], *limit], cwd=folder, env=variables, stdout=output)
    while process.poll() is None:
        if time.monotonic() - start > patience:
            process.kill()
        peak = max(peak, _bytes_of(process))
        meanwhile(process)
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            process.wait(0.01)
    seconds = time.monotonic() - start
    # PyTorch keeps a folder there for good.
    files = [each for each in (folder / "tmp").iterdir() if not each.name.startswith("torchinductor_")]
    left = [str(each) for each in (*processes_of(folder), *files)]
    report = (folder / "output").read_text()
    if interface != "sweep" and report:
        data = json.loads(report)
        report = f"{data['verdict']}: {data.get('reason')}"
    return Run(process.returncode, report, seconds, peak, left)
