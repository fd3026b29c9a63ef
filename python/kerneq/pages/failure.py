"""One failure: its witness, its lines of source, and the cells that differ."""

import itertools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..findings import places
from ..sweeping.tables import headline
from .markup import Html, tag

_MOST_ELEMENTS = 24
_BLOCKS = {"#": "#cf222e", "+": "#f4a3a8", ".": "#dde3ea", "?": "#ffffff"}


def _table(rows: list[tuple[Any, Any]], name: str) -> Html:
    return tag("table", [tag("tr", tag("th", label), tag("td", value)) for label, value in rows], class_=name)


def _witness(witness: Mapping[str, Any]) -> Html:
    rows = []
    for name, elements in witness["inputs"].items():
        listed = sorted((int(index), value) for index, value in elements.items() if index != "default")
        rows += [(f"{name}, element {index}", value) for index, value in listed[:_MOST_ELEMENTS]]
        if len(listed) > _MOST_ELEMENTS:
            rows.append((name, f"and {len(listed) - _MOST_ELEMENTS:,} more"))
        if "default" in elements:
            rows.append((f"the rest of {name}", elements["default"]))
    return _table([*rows, ("every other input", f"{witness['default']}, or the nearest within its bounds")], "witness")


def _source(place: Mapping[str, Any]) -> Html:
    file, line = place["file"], place["line"]
    try:
        texts = Path(file).read_text(encoding="utf-8-sig", errors="replace").split("\n")
    except OSError:
        texts = []
    rows = [
        tag("mark" if number == line else "span", f"{number:5}  {texts[number - 1].rstrip()[:200]}\n")
        for number in range(max(line - 2, 1), min(line + 2, len(texts)) + 1)
    ]
    actor = f"{place['action']} by thread {place['thread']} of CTA {place['cta']}, at " if "action" in place else ""
    return tag("figure", tag("figcaption", f"{actor}{file}:{line}"), tag("pre", rows) if rows else "", class_="source")


def _picture(cells: Mapping[str, Any]) -> Html:
    rows = cells["picture"]
    blocks = []
    for y, row in enumerate(rows):
        for mark, run in itertools.groupby(range(len(row)), row.__getitem__):
            xs = list(run)
            blocks.append(tag("rect", x=xs[0], y=y, width=len(xs), height=1, fill=_BLOCKS[mark]))
    size = {"width": 10 * len(rows[0]), "height": 10 * max(len(rows), 2), "preserveAspectRatio": "none"}
    drawing = tag("svg", blocks, viewBox=f"0 0 {len(rows[0])} {len(rows)}", role="img", **size)
    caption = (
        f"{cells['count']:,} of the {cells['total']:,} cells of {cells['tensor']} differ (red; pale where only some do)"
    )
    return tag(
        "figure", tag("figcaption", caption, f": {cells['pattern']}" * bool(cells["pattern"])), drawing, class_="cells"
    )


def details(result: Mapping[str, Any]) -> list[Any]:
    parts: list[Any] = [tag("p", headline(result), f" ({result['memory']})" if result.get("memory") else "")]
    if "witness" in result:
        parts += [tag("h3", "On this input"), _witness(result["witness"])]
    if machine := result.get("witness", {}).get("machine"):
        rows = [(side, machine[side]) for side in ("reference", "candidate")]
        parts += [tag("h3", "Replayed in machine arithmetic"), _table(rows, "expressions")]
    if replay := result.get("replay"):
        parts += [tag("h3", "Replayed in machine arithmetic"), tag("p", replay)]
    if cell := result.get("cell"):
        rows = [(side, cell[side]["expression"]) for side in ("reference", "candidate")]
        parts += [tag("h3", "How that cell is computed"), _table(rows, "expressions")]
    if lines := [_source(place) for place in (*result.get("blame", ()), *places(result))]:
        parts += [tag("h3", "Source"), lines]
    if pictures := [_picture(cells) for cells in result.get("differing_cells", ()) if cells.get("picture")]:
        parts += [tag("h3", "Cells that differ"), pictures]
    return parts
