"""Changes to a kernel's PTX, and questions about it."""

import re
from collections.abc import Set


def guarded(ptx: str, kernel: str) -> str | None:
    """The kernel with one more parameter, which points to a byte. It does nothing unless that byte is set."""
    header = re.search(rf"(\.entry\s+{re.escape(kernel)}\s*\()([^)]*)(\)[^{{;]*\{{)", ptx)
    if header is None:
        return None
    parameters = header[2].rstrip() + ("," if header[2].strip() else "") + " .param .u64 kerneq_guard"
    test = (
        " { .reg .u64 %address; .reg .u32 %byte; .reg .pred %off; ld.param.u64 %address, [kerneq_guard];"
        " ld.global.u8 %byte, [%address]; setp.eq.u32 %off, %byte, 0; @%off ret; }"
    )
    return ptx[: header.start()] + header[1] + parameters + header[3] + test + ptx[header.end() :]


def waits_first(ptx: str) -> bool:
    """Whether every thread waits for the launch before it, ahead of any branch, call or use of global memory."""
    body = re.sub(r"//.*", "", ptx[ptx.index("{", ptx.index(".entry")) :])
    first = re.search(r"(@\S+\s+)?griddepcontrol\.wait|\.global\b|\b(bra|brx|call|ret|exit)\b", body)
    return first is not None and first[0] == "griddepcontrol.wait"


def with_true_lines(ptx: str) -> str:
    """LLVM counts the lines of inline assembly as if they were further lines of the Python source."""
    blocks = re.compile(r"// begin inline asm\n.*?// end inline asm", re.DOTALL)
    return blocks.sub(lambda block: re.sub(r"(?m)^\s*\.loc\s.*\n", "", block[0]), ptx)


def loads_without_other(ir: str) -> set[tuple[int, int]]:
    """The lines and columns of the masked loads in Triton's IR that have no `other`."""
    places = dict(re.findall(r"^(#loc\d*) = loc\((.*)\)$", ir, re.MULTILINE))
    found: set[tuple[int, int]] = set()
    for place in re.findall(r"tt\.load %[\w#.]+, %[\w#.]+ .*loc\((#loc\d*)\)", ir):
        while inner := re.search(r"#loc\d*", places[place]):
            place = inner[0]
        found.update((int(line), int(column)) for line, column in re.findall(r":(\d+):(\d+)$", places[place]))
    return found


_DEFAULTS = re.compile(r"(?<=// begin inline asm\n)(?:\s*mov\.u\d+ %\w+, 0x0;\n)+(?=\s*@%p\d+ ld\.global)")
_UNSET = r"{ .reg .b\2 %unset; \1, %unset; }"


def without_defaults(ptx: str, places: Set[tuple[int, int]]) -> str | None:
    """Has the masked loads at these lines and columns start from unset registers, and not 0. None if it finds none."""
    parts = re.split(r"^(\s*\.loc\s+\d+\s+(\d+)\s+(\d+))", ptx, flags=re.MULTILINE)
    text = parts[0]
    for start in range(1, len(parts), 4):
        directive, line, column, code = parts[start : start + 4]
        if (int(line), int(column)) in places:
            code = _DEFAULTS.sub(lambda found: re.sub(r"(mov\.u(\d+) %\w+), 0x0;", _UNSET, found[0]), code)
        text += directive + code
    return None if text == ptx else text
