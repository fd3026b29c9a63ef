"""The benchmarks that need a GPU."""

import shutil
from dataclasses import dataclass

from .programs import Case, Programs, spawn
from .results import NoFigure, Row, Status
from .suite import FEW_HEADS, HUGE_LAUNCHES, Benchmark, Speedup, WholeCheck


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
    """Counts the tests that compare the GPU with the CPU, if all are clean."""

    row: Row

    def measure(self, programs: Programs) -> float:
        sanitizer = shutil.which("compute-sanitizer")
        tests = programs.build / "tests/device_ptx/device_ptx_tests"
        if sanitizer is None or not tests.exists():
            raise NoFigure(Status.SKIPPED, "this needs compute-sanitizer on PATH, and a build with the tests")
        done = spawn([sanitizer, "--error-exitcode", "1", "--leak-check", "full", tests, "--gtest_filter=*/cuda"])
        if done.code != 0:
            raise NoFigure(Status.FAILED, f"compute-sanitizer gave exit code {done.code}")
        return done.output.count("[       OK ]")


def gpu_benchmarks() -> list[Benchmark]:
    peak = Row("cuda/peak", "CUDA evaluator against a bare multiply kernel", "x", 0.5, True)
    cores = Row("cuda/cores", "CUDA evaluator against all cores", "x", more_is_better=True)
    long = Row("cuda/causal-32768", "causal attention 1x32768x64, CUDA against CPU", "x", 10, True)
    case = Case("attention/huge_causal", {"HEADS": 1, "N": 32768})
    checks = [
        CudaCheck(Row(f"cuda/{launch.name}", f"{launch.work}, CUDA against CPU", "x", None, True), launch.right())
        for launch in HUGE_LAUNCHES
        if launch.name in ("sgemm", "attention", "causal")
    ]
    return [
        Speedup(peak, "evaluator_cuda", "evaluator_cuda_bare_kernel"),
        Speedup(cores, "evaluator_cuda", "evaluator_all_cores"),
        Sanitizer(Row("cuda/sanitizer", "device tests clean under compute-sanitizer", "tests", None, True)),
        CudaCheck(long, WholeCheck(Row(long.name, long.work, "s", 90), case, FEW_HEADS)),
        *checks,
    ]


def skipped_row() -> Row:
    work = "CUDA evaluator, whole checks on CUDA, compute-sanitizer"
    return Row("cuda", work, "", status=Status.SKIPPED, note="no GPU can be used")
