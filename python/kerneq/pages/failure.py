"""The parts of one failure that take some working out: its witness, its lines of source, and the cells that differ."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

_MOST_ELEMENTS = 24
_BLOCKS = {"#": "#cf222e", "+": "#f4a3a8", ".": "#dde3ea", "?": "#ffffff"}


def witness_rows(witness: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for name, elements in witness["inputs"].items():
        listed = sorted((int(index), value) for index, value in elements.items() if index != "default")
        yield from ((f"{name}, element {index}", value) for index, value in listed[:_MOST_ELEMENTS])
        if len(listed) > _MOST_ELEMENTS:
            yield name, f"and {len(listed) - _MOST_ELEMENTS:,} more"
        if "default" in elements:
            yield f"the rest of {name}", elements["default"]
    yield "every other input", f"{witness['default']}, or the nearest within its bounds"


def lines_around(file: str, line: int) -> list[tuple[int, str]]:
    try:
        texts = Path(file).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError:
        return []
    numbers = range(max(line - 2, 1), min(line + 2, len(texts)) + 1)
    return [(number, texts[number - 1].rstrip()[:200]) for number in numbers]


def blocks_of(picture: Sequence[str]) -> Iterator[tuple[int, int, int, str]]:
    """The column, the row, the length and the colour of each run of like cells."""
    for y, row in enumerate(picture):
        for mark, run in itertools.groupby(range(len(row)), row.__getitem__):
            xs = list(run)
            yield xs[0], y, len(xs), _BLOCKS[mark]
