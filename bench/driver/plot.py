"""The growth series as a picture."""

from collections.abc import Callable
from math import ceil, floor, log10
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator, StrMethodFormatter

from .results import Results, Sample

PANELS: dict[str, Callable[[Sample], float]] = {
    "Seconds for a check": lambda sample: sample.seconds,
    "Thread-instructions a second": lambda sample: sample.throughput()["thread_instructions"],
    "Peak memory, MiB": lambda sample: sample.peak_bytes / 2**20,
}
# Told apart without colour too.
STYLES = [("#0072b2", "o"), ("#d55e00", "s"), ("#009e73", "^"), ("#cc79a7", "D")]


def draw(results: Results, path: Path) -> None:
    figure = Figure(figsize=(10, 3.7), layout="constrained")
    for position, (title, height) in enumerate(PANELS.items(), 1):
        axes = figure.add_subplot(1, len(PANELS), position)
        for index, (family, samples) in enumerate(results.growth.items()):
            colour, marker = STYLES[index % len(STYLES)]
            work = [sample.stats["thread_instructions"] for sample in samples]
            axes.loglog(work, list(map(height, samples)), color=colour, marker=marker, markersize=4, label=family)
        low, high = axes.get_ylim()
        axes.set_ylim(10 ** floor(log10(low)), 10 ** ceil(log10(high)))
        axes.set_title(title, loc="left", fontsize=11)
        axes.set_xlabel("thread-instructions of both programs")
        axes.xaxis.set_major_formatter(EngFormatter())
        axes.yaxis.set_major_formatter(EngFormatter() if high > 1e5 else StrMethodFormatter("{x:g}"))
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_minor_locator(NullLocator())
        axes.grid(color="#e5e5e5")
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(handles=figure.axes[0].get_lines(), loc="outside upper center", ncols=len(STYLES), frameon=False)
    figure.supxlabel(f"{results.machine}. Compile time is left out.", fontsize=9, color="#555555")
    # With no date and a fixed salt, the same results give the same file.
    with matplotlib.rc_context({"svg.hashsalt": "kerneq"}):
        figure.savefig(path, metadata={"Date": None})
