"""Finds the stores of the user's kernels behind a result that PyTorch's operations wrote last."""

import re
from collections.abc import Collection, Sequence

from .errors import Line
from .program import Buffer, Pointer, Step

_STORE = re.compile(r"\b(?:st|atom|red)\.\S*global\S*\s[^\[]*\[\s*(%\w+)")


def _lines_of_stores(ptx: str, parameters: Collection[int]) -> list[Line]:
    """Those whose address is computed from one of these parameters."""
    files = dict(re.findall(r'^\s*\.file\s+(\d+)\s+"(.*?)"', ptx, re.MULTILINE))
    addresses: set[str] = set()
    lines: dict[Line, None] = {}
    line = None
    # Twice, for an address that a loop carries.
    for row in ptx.splitlines() * 2:
        registers = re.findall(r"%\w+", row)
        if place := re.match(r"\s*\.loc\s+(\d+)\s+(\d+)", row):
            line = Line(files[place[1]], int(place[2])) if place[1] in files else None
        elif store := _STORE.search(row):
            lines |= {line: None} if line and store[1] in addresses else {}
        elif parameter := re.search(r"ld\.param.*_param_(\d+)\]", row):
            addresses.update(registers if int(parameter[1]) in parameters else ())
        elif "[" not in row and not addresses.isdisjoint(registers[1:]):
            addresses.add(registers[0])
    return list(lines)


def stores_behind(result: Buffer, steps: Sequence[Step]) -> list[Line]:
    """Empty if a kernel of the user's may have written the result itself."""
    followed = {result}
    lines: list[Line] = []
    for step in reversed(steps):
        if followed.isdisjoint(step.changes()):
            continue
        if not step.is_users:
            followed.update(step.buffers())
        elif followed == {result}:
            break
        elif isinstance(step.source, str):
            given = [at for at, each in enumerate(step.args) if isinstance(each, Pointer) and each.buffer in followed]
            lines += _lines_of_stores(step.source, given)
    return list(dict.fromkeys(lines))
