"""Runs the two programs that are measured: `kerneq`, and the Google Benchmark program `kerneq_bench`."""

import json
import os
import re
import statistics
import subprocess
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from . import ROOT
from .results import Json, NoFigure, Sample, Status


class OutOfTime(NoFigure):
    def __init__(self, seconds: float) -> None:
        super().__init__(Status.UNFINISHED, f"stopped after {seconds:.3g} s" if seconds else "no time was left")
        self.seconds = seconds


@dataclass(frozen=True)
class Finished:
    code: int
    output: str
    errors: str
    peak_bytes: int
    cpu_seconds: float


def spawn(command: list[str | Path]) -> Finished:
    """Unlike `subprocess.run`, this gives the operating system's count of the process's peak memory and time."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        cpu_seconds = usage.ru_utime + usage.ru_stime
        return Finished(process.returncode, output.read(), errors.read().strip(), usage.ru_maxrss * 1024, cpu_seconds)


def refusal(message: str) -> NoFigure:
    if "needs nvcc" in message:
        return NoFigure(Status.SKIPPED, "there is no nvcc")
    return NoFigure(Status.FAILED, message)


@dataclass(frozen=True)
class Case:
    """A check file of tests/cases, with overrides of its shape."""

    name: str
    shape: dict[str, int] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return ROOT / "tests/cases" / f"{self.name}.toml"

    def require_labelled_verdict(self, report: Json) -> None:
        expected = re.findall(r"^# expect: (.+)$", self.path.read_text(), re.MULTILINE)[0]
        answer = f"unsafe {report['kind']}" if report["verdict"] == "unsafe" else report["verdict"]
        if answer not in expected.split(" | "):
            reason = f": {report['reason']}" if "reason" in report else ""
            raise NoFigure(Status.FAILED, f"{answer}, and not {expected}{reason}")


@dataclass
class Programs:
    build: Path
    threads: int
    quick: bool
    seconds_left: float  # for all checks together
    benchmarks: dict[str, Json] = field(default_factory=dict)

    @property
    def kerneq(self) -> Path:
        return self.build / "kerneq"

    @cached_property
    def gpu_obstacle(self) -> str | None:
        done = spawn([self.kerneq, "check", "--backend=cuda", ROOT / "examples/rotary/wrong-ptx.toml"])
        return done.errors if done.code == 2 else None

    def check(self, case: Case, timeout: float, runs: int = 1, options: list[str] | None = None) -> Sample:
        """The median of `runs` checks, each in a fresh process."""
        command: list[str | Path] = [self.kerneq, "check", "--json", case.path]
        command += [f"--set={name}={value}" for name, value in case.shape.items()]
        command += options or ["--backend=cpu", f"--threads={self.threads}"]
        if self.seconds_left <= 0:
            raise OutOfTime(0)
        # This compiles and then gives up, so that nvcc is in neither the time limit nor the peak memory.
        spawn([*command, "--max-steps=1", "--timeout=60"])
        samples = [self.check_once(case, command, timeout) for _ in range(runs)]
        return sorted(samples, key=lambda sample: sample.seconds)[runs // 2]

    def check_once(self, case: Case, command: list[str | Path], timeout: float) -> Sample:
        timeout = round(min(timeout, max(self.seconds_left, 1)), 3)
        done = spawn([*command, f"--timeout={timeout}"])
        if not done.output:
            raise refusal(f"exit code {done.code}: {done.errors}")
        report = json.loads(done.output)
        times = report["stats"]["seconds"]
        seconds = times["total"] - times["compile"]
        self.seconds_left -= times["total"]
        if report["verdict"] == "unknown" and times["total"] >= timeout:
            raise OutOfTime(seconds)
        case.require_labelled_verdict(report)
        return Sample(case.shape, seconds, done.peak_bytes, report["stats"])

    def rate(self, name: str, counter: str = "items_per_second") -> float:
        return float(self.benchmark(name)[counter])

    def benchmark(self, name: str) -> Json:
        """The median of a few repetitions of one Google Benchmark."""
        if name not in self.benchmarks:
            runs = self.repetitions(name)
            median = statistics.median_low(run["real_time"] for run in runs)
            self.benchmarks[name] = next(run for run in runs if run["real_time"] == median)
        return self.benchmarks[name]

    def repetitions(self, name: str) -> list[Json]:
        program = self.build / "bench/kerneq_bench"
        if not program.exists():
            raise NoFigure(Status.FAILED, f"there is no {program}; build with -DKERNEQ_BENCH=ON")
        count, seconds = (1, 0.01) if self.quick else (3, 0.2)
        options = [f"filter=^{name}(/|$)", "format=json", f"repetitions={count}", f"min_time={seconds}"]
        done = spawn([program, *(f"--benchmark_{option}" for option in options)])
        if done.code != 0 or not done.output:
            raise refusal(f"exit code {done.code}: {done.errors}")
        runs = [run for run in json.loads(done.output)["benchmarks"] if run["run_type"] == "iteration"]
        for run in runs:
            if run.get("error_occurred"):
                raise refusal(run["error_message"])
        return runs
