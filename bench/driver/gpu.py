"""The benchmarks that need a GPU."""

import json
import shutil
from dataclasses import dataclass

from . import ROOT
from .programs import Programs, spawn
from .results import NoFigure, Row, Status
from .suite import HUGE_LAUNCHES, Benchmark, Speedup, WholeCheck


@dataclass
class ShareOfPeak:
    """The limit that binds is the one that the evaluator is nearer to."""

    row: Row

    def measure(self, programs: Programs) -> float:
        arithmetic = programs.rate("evaluator_cuda") / programs.rate("evaluator_cuda_bare_kernel")
        moved, bandwidth = (programs.rate(f"evaluator_cuda{name}", "bytes_per_second") for name in ("", "_bandwidth"))
        self.row.note = f"{arithmetic:.2f} of a bare multiply kernel, {moved / bandwidth:.2f} of the memory bandwidth"
        return max(arithmetic, moved / bandwidth)


@dataclass
class CudaCheck:
    """A whole check's time on all cores, over its time with the GPU as well."""

    row: Row
    check: WholeCheck

    def measure(self, programs: Programs) -> float:
        cpu, cuda = (
            programs.check(self.check.sized(programs), self.check.timeout, options=[f"--backend={backend}"])
            for backend in ("cpu", "cuda")
        )
        self.row.peak_bytes, self.row.stats = cuda.peak_bytes, cuda.stats
        self.row.note = f"{cuda.seconds:.3g} s against {cpu.seconds:.3g} s"
        return cpu.seconds / cuda.seconds


@dataclass
class Sanitizer:
    """Builds device/ by itself, so that the build under test need not have tests, and counts the clean ones."""

    row: Row

    def measure(self, programs: Programs) -> float:
        sanitizer = shutil.which("compute-sanitizer")
        if sanitizer is None:
            raise NoFigure(Status.SKIPPED, "there is no compute-sanitizer on PATH")
        folder = str(programs.build / "device-alone")
        self.succeed(["cmake", "-S", str(ROOT / "device"), "-B", folder])
        self.succeed(["cmake", "--build", folder])
        listed = json.loads(self.succeed(["ctest", "--test-dir", folder, "--show-only=json-v1", "-R", "Gpu"]))["tests"]
        for test in listed:
            self.succeed([sanitizer, "--error-exitcode", "1", *test["command"]])
        return len(listed)

    @staticmethod
    def succeed(command: list[str]) -> str:
        done = spawn([*command])
        if done.code != 0:
            raise NoFigure(Status.FAILED, f"`{' '.join(command)}` gave exit code {done.code}")
        return done.output


def gpu_benchmarks() -> list[Benchmark]:
    cores = Row("cuda/cores", "CUDA evaluator against all cores", "x", more_is_better=True)
    checks = [
        CudaCheck(Row(f"cuda/{launch.name}", f"{launch.work}, CUDA against CPU", "x", None, True), launch.right())
        for launch in HUGE_LAUNCHES
        if launch.name in ("sgemm", "attention", "causal")
    ]
    return [
        ShareOfPeak(Row("cuda/peak", "CUDA evaluator against the device's peak", "x", 0.5, True)),
        Speedup(cores, "evaluator_cuda", "evaluator_all_cores"),
        Sanitizer(Row("cuda/sanitizer", "device tests clean under compute-sanitizer", "tests", None, True)),
        *checks,
    ]


def skipped_row() -> Row:
    work = "CUDA evaluator, whole checks on CUDA, compute-sanitizer"
    return Row("cuda", work, "", status=Status.SKIPPED, note="no GPU can be used")
