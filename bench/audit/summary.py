"""The audit's figures, and the limits that they must keep."""

from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from statistics import median

from .running import LARGE, PACKAGES, Result

LEAST_DEFINITE = 0.97
MOST_MEDIAN_SECONDS = 5
MOST_LARGE_SECONDS = 60
ALARMS = ("inequivalent", "unstable", "unsafe")


def _of(results: Sequence[Result], *libraries: str) -> list[Result]:
    return [result for result in results if result.name.partition("/")[0] in libraries]


def _operation(result: Result) -> str:
    return result.name.rsplit("/", 2)[0]


def _is_definite(result: Result) -> bool:
    return result.verdict in ("equivalent", *ALARMS)


def _row(title: str, results: Sequence[Result]) -> str:
    counts = Counter(result.verdict for result in results)
    operations = set(map(_operation, results))
    settled = operations - {_operation(result) for result in results if not _is_definite(result)}
    cells = [
        f"{len(operations)} ({len(settled)})",
        f"{len(results)} ({sum('/backward/' in result.name for result in results)})",
        counts["equivalent"],
        sum(counts[alarm] for alarm in ALARMS),
        f"{sum(map(_is_definite, results)) / len(results):.1%}",
        f"{median(result.seconds for result in results):.2f} s",
    ]
    return f"| {title} | {' | '.join(map(str, cells))} |"


def summary(results: Sequence[Result]) -> str:
    rows = [
        "| library | operations (all checks definite) | checks (backward) | equivalent | alarms | definite | median |",
        "|" + " --- |" * 7,
    ]
    rows += [_row(f"{name} {version(name)}", own) for key, name in PACKAGES.items() if (own := _of(results, key))]
    if small := _of(results, *PACKAGES):
        rows.append(_row("all", small))
    if undecided := sorted({_operation(result) for result in small if not _is_definite(result)}):
        rows += ["", "Without a verdict in some check: " + ", ".join(f"`{name}`" for name in undecided) + "."]
    rows += ["", "| full size | verdict | time |", "| --- | --- | --- |"]
    rows += [f"| {each.name.split('/')[1]} | {each.verdict} | {each.seconds:.1f} s |" for each in _of(results, LARGE)]
    return "\n".join([*rows, "", f"Measured with PyTorch {version('torch')} and Triton {version('triton')}."])


def failures(results: Sequence[Result], page: Path) -> list[str]:
    """An alarm is a failure of ours until the page has it among the confirmed ones."""
    confirmed = page.read_text().partition("## Alarms")[2]
    small, large = _of(results, *PACKAGES), _of(results, LARGE)
    found = [f"not confirmed: {r.name}" for r in small if r.verdict in ALARMS and f"`{_operation(r)}`" not in confirmed]
    found += [f"missed: {r.name}" for r in large if r.verdict != "equivalent" or r.seconds > MOST_LARGE_SECONDS]
    if small and sum(map(_is_definite, small)) < LEAST_DEFINITE * len(small):
        found.append(f"missed: fewer than {LEAST_DEFINITE:.0%} of the checks have a verdict")
    if small and median(result.seconds for result in small) > MOST_MEDIAN_SECONDS:
        found.append(f"missed: the median is over {MOST_MEDIAN_SECONDS} s")
    return found
