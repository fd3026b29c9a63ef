"""Lays out the picture of the cells that differ, in pixels. `templates/cells.html` draws it."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .plots import LETTER, Label

BLOCKS = {
    "#": ("#cf222e", "all differ"),
    "+": ("#f4a3a8", "some differ"),
    ".": ("#dde3ea", "none differs"),
    "?": ("#ffffff", "not looked at"),
}
"""The colour and the meaning of each mark of a report's `picture`."""

_MOST_ROWS = 32
_MOST_COLUMNS = 64
_TOP = 18


class Box(NamedTuple):
    x: float
    y: float
    width: float
    height: float


@dataclass
class Grid:
    frame: Box
    width: float
    runs: list[tuple[Box, str]] = field(default_factory=list)
    """Of like blocks in a row, with their mark."""
    labels: list[Label] = field(default_factory=list)
    witness: Box | None = None
    cells_in_block: tuple[int, int] = (1, 1)


def _row_name(row: int, extents: Sequence[int]) -> str:
    index = [row // math.prod(extents[axis + 1 :]) % extent for axis, extent in enumerate(extents)]
    return f"[{', '.join(map(str, index))}, :]" if index else ""


def grid_of(cells: Mapping[str, Any], witness: Mapping[str, Any]) -> Grid:
    """The last axis runs across. A stored report may lack the shape, and then has no axes."""
    picture: Sequence[str] = cells["picture"]
    *outer, across = cells.get("shape") or [1]
    down, columns = math.prod(outer), len(picture[0])
    tall, wide = -(-down // _MOST_ROWS), -(-across // _MOST_COLUMNS)
    side = min(24, 832 // columns, 448 // len(picture))
    left = 8 + LETTER * len(_row_name(down - 1, outer))
    pitch = 12 + LETTER * len(str(across))
    grid = Grid(Box(left, _TOP, columns * side, len(picture) * side), left + columns * side + pitch)
    for y, row in enumerate(picture):
        for mark, run in itertools.groupby(range(columns), row.__getitem__):
            xs = list(run)
            grid.runs.append((Box(left + xs[0] * side, _TOP + y * side, len(xs) * side, side), mark))
    if "shape" not in cells:
        return grid

    grid.cells_in_block = tall, wide
    for x in range(0, columns, 1 << math.ceil(math.log2(max(pitch / side, 1)))):
        grid.labels.append(Label(str(x * wide), left + x * side + 1, _TOP - 5))
    for y in range(0, len(picture), 1 if side >= 16 else 2):
        grid.labels.append(Label(_row_name(y * tall, outer), left - 6, _TOP + y * side + min(side, 15) - 2, "end"))
    if witness.get("tensor") == cells["tensor"] and len(witness["index"]) == len(cells["shape"]):
        *leading, last = witness["index"] or [0]
        number = sum(at * math.prod(outer[axis + 1 :]) for axis, at in enumerate(leading))
        grid.witness = Box(left + last // wide * side, _TOP + number // tall * side, side, side)
    return grid
