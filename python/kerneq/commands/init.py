"""`kerneq init`."""

from pathlib import Path

from ..drafting import draft
from ..errors import InputError
from ..files import write_whole
from .request import Request


def init(request: Request) -> int:
    source = Path(request["source"])
    is_printed = request.get("output") == "-"
    file = Path(request.get("output") or source.with_suffix(".toml"))
    text = draft(source, file.absolute().parent, request.get("reference"), request.get("candidate"))
    if is_printed:
        print(text, end="")
        return 0
    if file.exists():
        raise InputError(f"{file}: it is there already; remove it, or name another with -o")
    write_whole(file, text)
    print(f"Wrote {file}. Correct its shapes, roles, grids and blocks, and then run: kerneq check {file}")
    return 0
