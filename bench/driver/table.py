"""Results as Markdown tables, padded so that they also read well on a terminal."""

import re

from .results import Peer, Results, Row, Sample

PREFIXES = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")]
FRACTIONS_OF_A_SECOND = [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")]
TIMES = "\N{MULTIPLICATION SIGN}"


def digits(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def quantity(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    if unit == "x":
        return digits(value) + TIMES
    if unit == "s":
        scale, name = next((entry for entry in FRACTIONS_OF_A_SECOND if abs(value) >= entry[0]), (1e-9, "ns"))
        return f"{digits(value / scale)} {name}"
    scale, prefix = next((entry for entry in PREFIXES if value >= entry[0]), (1, ""))
    return " ".join(filter(None, [digits(value / scale), prefix, unit]))


def memory(size: int | None) -> str:
    if size is None:
        return ""
    return f"{size / 2**30:.3g} GiB" if size >= 2**30 else f"{size / 2**20:.0f} MiB"


def against(row: Row, peer: Peer) -> str:
    over = "over " if peer.unfinished else ""
    text = f"{peer.name}: {over}{quantity(peer.value, row.unit)}"
    if not row.value:
        return text
    speedup = row.value / peer.value if row.more_is_better else peer.value / row.value
    return f"{text} (speed-up {over}{quantity(float(f'{speedup:.2g}'), 'x')})"


def row_cells(row: Row) -> list[str]:
    limit = "" if row.limit is None else f"{'≥' if row.more_is_better else '≤'} {quantity(row.limit, row.unit)}"
    peak = memory(row.peak_bytes) + (f" of {memory(row.memory_limit)}" if row.peak_bytes and row.memory_limit else "")
    notes = "; ".join(filter(None, [row.note, *(against(row, peer) for peer in row.peers)]))
    work = re.sub(r"(?<=\d)x(?=\d)", TIMES, row.work)
    ratio = "" if row.ratio is None else digits(row.ratio)
    return [work, quantity(row.value, row.unit), limit, ratio, peak, row.status, notes]


def sample_cells(family: str, sample: Sample) -> list[str]:
    shape = " ".join(f"{name}={value}" for name, value in sample.shape.items())
    rates = [quantity(rate) for rate in sample.throughput().values()]
    stages = [quantity(sample.stages()[stage], "s") for stage in ("execute", "decide")]
    return [family, shape, quantity(sample.seconds, "s"), *stages, *rates, memory(sample.peak_bytes)]


def markdown(header: list[str], rows: list[list[str]]) -> str:
    lines = [[" ".join(cell.replace("|", "\\|").split()) for cell in row] for row in [header, *rows]]
    # The last column is left ragged, since one long note would pad every line.
    widths = [*(max(map(len, column)) for column in list(zip(*lines, strict=True))[:-1]), 0]
    lines.insert(1, ["-" * max(3, width) for width in widths])
    return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def tables(results: Results) -> str:
    parts = [f"Measured on {results.machine}."]
    if results.quick:
        parts.append("A quick run: sizes are far below those named, and no limit applies.")
    header = ["work", "measured", "limit", "ratio", "peak memory", "result", "notes"]
    parts.append(markdown(header, [row_cells(row) for row in results.rows]))
    if largest := [sample_cells(family, samples[-1]) for family, samples in results.growth.items() if samples]:
        rates = ["cells/s", "thread-instr/s", "modular mul/s"]
        parts.append("Throughput at the largest size of each series:")
        parts.append(markdown(["family", "shape", "time", "execute", "decide", *rates, "peak memory"], largest))
    return "\n\n".join(parts)


def with_figures(page: str, figures: str, section: str = "measured") -> str:
    """The page, with what lies between the section's two markers replaced."""
    opening, closing = f"<!-- {section}: begin -->", f"<!-- {section}: end -->"
    before, begin, rest = page.partition(opening)
    _, end, after = rest.partition(closing)
    if not begin or not end:
        raise ValueError(f"the page needs {opening} and then {closing}")
    return f"{before}{opening}\n\n{figures}\n\n{closing}{after}"
