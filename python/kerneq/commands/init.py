"""`kerneq init`."""

from pathlib import Path
from typing import Any

from ..drafting import draft
from ..errors import InputError
from ..files import write_whole
from .options import Request, add_command


def _init(request: Request) -> int:
    if str(request.output) == "-":
        print(draft(request.source, Path.cwd(), request.reference, request.candidate), end="")
        return 0
    file = request.output or request.source.with_suffix(".toml")
    text = draft(request.source, file.absolute().parent, request.reference, request.candidate)
    if file.exists():
        raise InputError(f"{file}: it is there already; remove it, or name another with -o")
    write_whole(file, text)
    print(f"Wrote {file}. Correct its shapes, roles, grids and blocks, and then run: kerneq check {file}")
    return 0


def add_commands(commands: Any) -> None:
    add = add_command(commands, "init", _init, "Draft a check file from the kernels of a source").add_argument
    add("source", type=Path, metavar="SOURCE", help="a .cu or .ptx file")
    add("-o", "--output", type=Path, metavar="F.toml", help='where to write it, or "-" to print it [beside the source]')
    add("--reference", metavar="KERNEL", help='[one with a name such as "naive", or else the first]')
    add("--candidate", metavar="KERNEL", help="[the first other one]")
