"""How the cost of a check grows with its launch, for families of kernels."""

from math import log10

from .programs import Case, Programs
from .results import NoFigure, Row, Sample, Status
from .suite import SHORTEST_TIMEOUT, cube, elementwise, matrix

FAMILIES = {
    "elementwise": [elementwise(1 << bits) for bits in range(12, 31, 3)],
    "softmax": [Case("softmax/huge", matrix(4 << 2 * step, 64 << step)) for step in range(7)],
    "sgemm": [Case("sgemm/huge", cube(16 << step)) for step in range(8)],
    "attention": [Case("attention/huge", {"HEADS": 1 << step, "N": 16 << step}) for step in range(6)],
}


def measure_growth(family: str, programs: Programs) -> tuple[Row, list[Sample]]:
    """Checks ever larger launches until one takes too long. The row says how many decades of work they span."""
    row = Row(f"growth/{family}", f"sizes covered by the {family} series", "decades", more_is_better=True)
    samples: list[Sample] = []
    try:
        for case in FAMILIES[family][: 2 if programs.quick else None]:
            samples.append(programs.check(case, SHORTEST_TIMEOUT))
    except NoFigure as reason:
        row.status, row.note = reason.status, f"size {len(samples) + 1} of {len(FAMILIES[family])}: {reason}"
    if samples and row.status != Status.FAILED:
        row.limit = None if programs.quick else 3
        row.judge(log10(samples[-1].stats["thread_instructions"] / samples[0].stats["thread_instructions"]))
    return row, samples
