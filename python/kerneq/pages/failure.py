"""The parts of one failure that take some working out: its witness, its lines of source, and its threads."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

_MOST_ELEMENTS = 24


def witness_rows(witness: Mapping[str, Any]) -> Iterator[tuple[str, object]]:
    for name, elements in witness["inputs"].items():
        listed = sorted((int(index), value) for index, value in elements.items() if index != "default")
        yield from ((f"{name}, element {index}", value) for index, value in listed[:_MOST_ELEMENTS])
        if len(listed) > _MOST_ELEMENTS:
            yield name, f"and {len(listed) - _MOST_ELEMENTS:,} more"
        if "default" in elements:
            yield f"the rest of {name}", elements["default"]
    yield "every other input", f"{witness['default']}, or the nearest within its bounds"


def lines_around(file: str, line: int, reach: int = 2) -> list[tuple[int, str]]:
    try:
        texts = Path(file).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except (OSError, ValueError):
        return []
    numbers = range(max(line - reach, 1), min(line + reach, len(texts)) + 1)
    return [(number, texts[number - 1].rstrip()[:200]) for number in numbers]


def coordinates(point: Sequence[int]) -> str:
    """As the text of a report has them: "5" or "(5, 2)"."""
    x, y, z = point
    return f"({x}, {y}, {z})" if z else f"({x}, {y})" if y else str(x)
