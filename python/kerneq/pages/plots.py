"""Lays out the map of verdicts and the plots of throughput, in pixels. `templates/plots.html` draws them."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..headlines import key_of

Result = Mapping[str, Any]

COLOURS = {
    "unsafe": "#8e1b8f",
    "inequivalent": "#d55e00",
    "unstable": "#e58fb8",
    "unknown": "#e6b800",
    "equivalent": "#0a8f6a",
    "safe": "#56b4e9",
}
"""The gravest first. They differ in lightness too, for readers who see few colours."""

_WRAP = 64
LETTER = 8
"""At least the width of a label's letter, in pixels."""
_MOST_COLUMNS = 256
_MOST_ROWS = 128
_MOST_MAPS = 24
_MOST_DOTS = 1500


class Label(NamedTuple):
    text: str
    x: float
    y: float
    anchor: str = "start"


@dataclass
class Drawing:
    caption: str
    width: float
    height: float
    labels: list[Label]
    marks: list[tuple[float, float, Result]]
    square: tuple[float, float] = (0, 0)
    """The width and the height of a map's marks."""
    lines: Sequence[tuple[float, float, float, float]] = ()


def _map(
    caption: str, results: Sequence[Result], across: str, down: str | None, values: Mapping[str, list[object]]
) -> Drawing:
    """One axis alone is wrapped into rows. Where points share a square, it shows the gravest."""
    ranks = {name: {value: rank for rank, value in enumerate(own)} for name, own in values.items()}
    count = len(values[across])
    columns = min(count, _WRAP if down is None else _MOST_COLUMNS)
    lines = -(-count // _WRAP) if down is None else len(values[down])
    rows = min(lines, _MOST_ROWS)
    squares: dict[tuple[int, int], Result] = {}
    for result in sorted(results, key=lambda each: list(COLOURS).index(each["verdict"])):
        rank = ranks[across][result["point"][across]]
        line, column = (
            divmod(rank, _WRAP) if down is None else (ranks[down][result["point"][down]], rank * columns // count)
        )
        squares.setdefault((column, line * rows // lines), result)
    longest = {name: max(len(f"{name}={value}") for value in own) for name, own in values.items()}
    left, pitch = 12 + LETTER * longest[down or across], 24 + LETTER * longest[across]
    width, height = min(24.0, 832 / columns), max(5.0, min(24.0, 832 / columns, 640 / rows))
    marks = [(left + column * width, 18 + row * height, each) for (column, row), each in squares.items()]
    labels = []
    for row in range(0, rows, math.ceil(14 / height)):
        line = -(-row * lines // rows)
        name, value = (across, values[across][line * _WRAP]) if down is None else (down, values[down][line])
        labels.append(Label(f"{name}={value}", left - 6, 18 + row * height + min(height, 12), "end"))
    for column in range(0, columns, math.ceil(pitch / width)) if down is not None or rows == 1 else ():
        labels.append(Label(f"{across}={values[across][-(-column * count // columns)]}", left + column * width, 12))
    square = width * 0.92, height * 0.92
    return Drawing(caption, left + columns * width + pitch, 24 + rows * height, labels, marks, square)


def verdict_maps(results: Sequence[Result]) -> list[Drawing]:
    """Over the two axes with the most values, with a map for each setting of the others."""
    values = {name: sorted({each["point"][name] for each in results}) for name in results[0]["point"]}
    across, *rest = sorted(values, key=lambda name: -len(values[name]))
    is_plane = bool(rest) and (len(values[rest[0]]) > 4 or len(values[across]) <= _WRAP)
    down = rest.pop(0) if is_plane else None
    facets: dict[str, list[Result]] = {}
    for result in results:
        facets.setdefault(key_of({name: result["point"][name] for name in rest}), []).append(result)
    if len(facets) > _MOST_MAPS:
        facets = {f"the gravest verdict over {', '.join(rest)}": list(results)}
    return [_map(name, own, across, down, values) for name, own in facets.items()]


def _scatter(dots: Sequence[tuple[float, float, Result]], x_title: str, y_title: str) -> Drawing:
    """Both scales are logarithmic."""
    left, top, width, height = 56, 8, 380, 220

    def scale(numbers: Sequence[float], length: int) -> tuple[range, Callable[[float], float]]:
        low = math.floor(math.log10(min(numbers)))
        high = max(math.ceil(math.log10(max(numbers))), low + 1)
        return range(low, high + 1), lambda number: (math.log10(number) - low) / (high - low) * length

    (x_powers, x_of), (y_powers, y_of) = scale([dot[0] for dot in dots], width), scale([dot[1] for dot in dots], height)
    lines: list[tuple[float, float, float, float]] = []
    labels = [Label(x_title, left + width / 2, top + height + 30, "middle")]
    for power in x_powers:
        x = left + x_of(10.0**power)
        lines.append((x, top, x, top + height))
        labels.append(Label(f"{10.0**power:g}", x, top + height + 14, "middle"))
    for power in y_powers:
        y = top + height - y_of(10.0**power)
        lines.append((left, y, left + width, y))
        labels.append(Label(f"{10.0**power:g}", left - 6, y + 4, "end"))
    marks = [(left + x_of(x), top + height - y_of(y), each) for x, y, each in dots]
    return Drawing(y_title, left + width + 24, top + height + 36, labels, marks, lines=lines)


def throughput(results: Sequence[Result]) -> list[Drawing]:
    def seconds(result: Result) -> float:
        times = result["stats"]["seconds"]
        return float(max(times["total"] - times["compile"] - times.get("capture", 0), 1e-6))

    timed = [each for each in results if each["stats"]["thread_instructions"] > 0]
    dots = [
        (each["stats"]["thread_instructions"], seconds(each), each) for each in timed[:: len(timed) // _MOST_DOTS + 1]
    ]
    if not dots:
        return []
    rates = [(work, work / time, each) for work, time, each in dots]
    work = "thread-instructions in the launch"
    return [_scatter(dots, work, "seconds, without compiling"), _scatter(rates, work, "thread-instructions a second")]
