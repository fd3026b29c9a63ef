"""The benchmarks that need no GPU, with their limits. Each kind fills in a row."""

from dataclasses import dataclass
from typing import Protocol

from .programs import Case, OutOfTime, Programs
from .results import NoFigure, Peer, Row, Status

GIB = 1 << 30
SHORTEST_TIMEOUT = 10

Shape = dict[str, int]


class Benchmark(Protocol):
    row: Row

    def measure(self, programs: Programs) -> float: ...


def fill_row(benchmark: Benchmark, programs: Programs) -> Row:
    row = benchmark.row
    if programs.quick:
        row.limit, row.memory_limit, row.peers = None, None, ()
    try:
        row.judge(benchmark.measure(programs))
    except NoFigure as reason:
        row.status, row.note = reason.status, str(reason)
    return row


@dataclass
class Execution:
    row: Row

    def measure(self, programs: Programs) -> float:
        return programs.rate("execution/32" if programs.quick else "execution/256")


@dataclass
class Speedup:
    """One Google Benchmark's rate over another's."""

    row: Row
    subject: str
    yardstick: str

    def measure(self, programs: Programs) -> float:
        subject, yardstick = programs.rate(self.subject), programs.rate(self.yardstick)
        label = programs.benchmark(self.subject).get("label", "CUDA")
        self.row.note = f"{label}: {subject / 1e9:.3g} against {yardstick / 1e9:.3g} G multiply-adds/s"
        return subject / yardstick


@dataclass
class WholeCheck:
    row: Row
    case: Case
    quick_shape: Shape
    runs: int = 1

    def sized(self, programs: Programs) -> Case:
        return Case(self.case.name, self.quick_shape) if programs.quick else self.case

    @property
    def timeout(self) -> float:
        """Long enough to show the size of a near miss."""
        return max(SHORTEST_TIMEOUT, 2 * (self.row.limit or 0))

    def measure(self, programs: Programs) -> float:
        try:
            sample = programs.check(self.sized(programs), self.timeout, self.runs)
        except OutOfTime as stop:
            if self.row.limit is not None and stop.seconds > self.row.limit:
                stop.status = Status.MISSED
            raise
        self.row.peak_bytes, self.row.stats = sample.peak_bytes, sample.stats
        self.row.note = f"{sample.stats['ctas_run']:,} of {sample.stats['ctas']:,} CTAs run"
        return sample.seconds


def elementwise(elements: int) -> Case:
    """The grid grows with the tensor, so that a CTA's work stays the same."""
    return Case("elementwise/huge", {"N": elements, "CTAS": max(1, elements >> 14)})


@dataclass
class FurtherCta:
    """The slope of a whole check's time between two grids, so footprints are included."""

    row: Row

    def measure(self, programs: Programs) -> float:
        sizes = (1 << 14, 1 << 18) if programs.quick else (1 << 26, 1 << 30)
        small, large = (programs.check(elementwise(size), SHORTEST_TIMEOUT, runs=3) for size in sizes)
        ctas: int = large.stats["ctas"] - small.stats["ctas"]
        self.row.note = f"over {ctas:,} further CTAs"
        return (large.seconds - small.seconds) / ctas


def cube(side: int) -> Shape:
    return {"M": side, "N": side, "K": side}


def matrix(rows: int, columns: int) -> Shape:
    return {"ROWS": rows, "COLS": columns}


def inner_loops() -> list[Benchmark]:
    volta = (Peer("Volta", 2e6),)
    execution = Row("execution", "execution, tiled SGEMM 256³, every CTA run", "instr/s", 100e6, True, peers=volta)
    scalar = Row("evaluator/scalar", "CPU evaluator against its scalar path", "x", 8, True)
    bare = Row("evaluator/bare", "CPU evaluator against a bare loop", "x", 0.5, True)
    causal = Row("evaluator/causal", "CPU evaluator on causal rows, against a bare loop", "x", 0.5, True)
    return [
        Execution(execution),
        Speedup(scalar, "evaluator_simd", "evaluator_scalar"),
        Speedup(bare, "evaluator_simd", "evaluator_bare_loop"),
        Speedup(causal, "evaluator_causal", "evaluator_bare_loop"),
    ]


def small_checks() -> list[WholeCheck]:
    peers = (Peer("Volta", 0.03), Peer("Racer", 600, unfinished=True))
    tiny = Row("small/softmax-4", "softmax 4x64, naive against online", "s", 0.01, peers=peers)
    volta = (Peer("Volta", 79, unfinished=True),)
    wide = Row("small/softmax-64", "softmax 64x1024, naive against online", "s", 1, peers=volta)
    sgemm = Row("small/sgemm", "SGEMM 256³, naive against tiled", "s", 3, memory_limit=GIB)
    return [
        WholeCheck(tiny, Case("softmax/online", matrix(4, 64)), matrix(2, 8), runs=11),
        WholeCheck(wide, Case("softmax/online", matrix(64, 1024)), matrix(8, 32), runs=3),
        WholeCheck(sgemm, Case("sgemm/tiled", cube(256)), cube(32), runs=3),
    ]


@dataclass(frozen=True)
class HugeLaunch:
    """A check file at its own shape, and its twin with a fault in one CTA, which is allowed twice the time."""

    name: str
    work: str
    limit: float
    case: str
    quick_shape: Shape
    quick_fault: Shape

    def right(self) -> WholeCheck:
        row = Row(f"huge/{self.name}", self.work, "s", self.limit, memory_limit=4 * GIB)
        return WholeCheck(row, Case(self.case), self.quick_shape)

    def faulty(self) -> WholeCheck:
        row = Row(f"huge/{self.name}/fault", f"{self.work}, one faulty CTA", "s", 2 * self.limit, memory_limit=4 * GIB)
        return WholeCheck(row, Case(f"{self.case}_one_cta"), self.quick_shape | self.quick_fault)


FEW_HEADS = {"HEADS": 2, "N": 64, "D": 4}
SECOND_HEAD = {"BAD_HEAD": 1, "BAD_TILE": 0}
HUGE_LAUNCHES = [
    HugeLaunch("elementwise", "elementwise 2³⁰", 2, "elementwise/huge", {"N": 16384, "CTAS": 4}, {"BAD_CTA": 2}),
    HugeLaunch("rmsnorm", "RMSNorm 16384x4096", 3, "norm/huge_rmsnorm", matrix(8, 64), {"BAD_ROW": 5}),
    HugeLaunch("softmax", "softmax 16384x4096", 3, "softmax/huge", matrix(8, 64), {"BAD_ROW": 5}),
    HugeLaunch("sgemm", "SGEMM 4096³", 10, "sgemm/huge", {"M": 64, "N": 128, "K": 8}, {"BAD_X": 1, "BAD_Y": 0}),
    HugeLaunch("ragged", "SGEMM 4095x4097x4093", 30, "sgemm/huge_ragged", {"M": 63, "N": 65, "K": 13}, {}),
    HugeLaunch("attention", "attention 32x2048x64", 60, "attention/huge", FEW_HEADS, SECOND_HEAD),
    HugeLaunch("causal", "causal attention 32x2048x64", 120, "attention/huge_causal", FEW_HEADS, SECOND_HEAD),
]


def short_benchmarks() -> list[Benchmark]:
    further = FurtherCta(Row("further-cta", "each further CTA of a known kind", "s", 200e-9))
    return [*inner_loops(), *small_checks(), further]


def long_benchmarks() -> list[Benchmark]:
    return [check for launch in HUGE_LAUNCHES for check in (launch.right(), launch.faulty())]
