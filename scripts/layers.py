#!/usr/bin/env python3
"""Checks that no C++ include runs upwards or in a circle. The order of the stages is that of CMakeLists.txt."""

import argparse
import re
import sys
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

SOURCES = (".h", ".cpp", ".cc", ".cu", ".cuh")


def layers(root: Path) -> list[Path]:
    """From the lowest up."""
    [stages] = re.findall(r"foreach\(stage ([\w\s]+)\)", (root / "CMakeLists.txt").read_text())
    return [root / "include", root / "device", *(root / "host" / name for name in stages.split()), root / "python"]


def includes(file: Path, root: Path) -> Iterator[tuple[int, Path]]:
    """Those of our own files, each with its line."""
    for number, line in enumerate(file.read_text().splitlines(), 1):
        if named := re.match(r'\s*#\s*include\s*["<](.+?)[">]', line):
            places = (folder / named[1] for folder in (file.parent, root / "host", root / "include", root / "device"))
            if found := next((place for place in places if place.is_file()), None):
                yield number, found.resolve()


def faults(root: Path) -> Iterator[str]:
    order = layers(root)
    yield from (f"host/{each.name} is no stage" for each in root.glob("host/*/") if each not in order)
    height = {file: i for i, layer in enumerate(order) for file in layer.rglob("*") if file.suffix in SOURCES}
    graph = TopologicalSorter[Path]()
    for file in sorted(height):
        for number, included in includes(file, root):
            graph.add(file, included)
            if height.get(included, len(order)) > height[file]:
                yield f"{file.relative_to(root)}:{number}: {included.relative_to(root)} is of a later stage"
    try:
        graph.prepare()
    except CycleError as error:
        yield "a circle of includes: " + ", ".join(str(file.relative_to(root)) for file in error.args[1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", nargs="?", type=Path, default=Path(__file__).parents[1])
    found = list(faults(parser.parse_args().root.resolve()))
    print("\n".join(found) or "layers: no include runs upwards or in a circle")
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
