"""Writes captured programs as a check file, with the PTX that it needs."""

import bisect
import hashlib
import itertools
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import tomli_w
import torch

from .errors import InputError, Line, Undecided
from .interface import Interface, fresh_name
from .listing import Listing
from .program import (
    Argument,
    Buffer,
    Pointer,
    Step,
    Struct,
    TensorMap,
    is_address,
    row_major,
    stored_pointer,
    type_name,
)

_Part = tuple[str, Line | None]
"""One table as TOML, and the line of Python that it comes from."""


def _contents(buffer: Buffer, name_of: Callable[[Pointer], str], is_flat: bool) -> dict[str, Any]:
    if buffer.contents is None:
        return {}
    elements = buffer.contents if is_flat else buffer.contents.as_strided(buffer.shape, buffer.strides)
    values = elements.flatten().tolist()
    if buffer.dtype.itemsize == 8 and any(isinstance(value, int) and value >= 1 << 63 for value in values):
        raise Undecided(f"{buffer.line}: a tensor with values of 2^63 or more is not modelled")
    if buffer.dtype in (torch.int64, torch.uint64):
        values = [name_of(stored_pointer(value)) if is_address(value) else value for value in values]
    # By their text, since 0 equals -0.
    return {"fill": values[0]} if len(set(map(repr, values))) == 1 else {"values": values}


class CheckFile:
    def __init__(
        self, interface: Interface, programs: Mapping[str, Sequence[Step]], aliases: Mapping[Buffer, Buffer]
    ) -> None:
        """`aliases` has the scratch buffers that are results under another name."""
        self._files: dict[str | Listing, str] = {}
        """The name for each PTX."""
        self._names = {buffer: name for name, buffer in interface.declared.items() if buffer.elements}
        self._names |= {source: self._names[result] for source, result in aliases.items()}
        self._taken = {*self._names.values(), *(name for table in interface.preamble.values() for name in table)}
        self._uses: Counter[str] = Counter()
        self._scratch: list[Buffer] = []
        self._launches = [(side, self._launch(step), step.line) for side, steps in programs.items() for step in steps]
        self._declarations: list[_Part] = [(tomli_w.dumps(interface.preamble), None)] if interface.preamble else []
        # A table of pointers may add to the scratch buffers.
        for buffer in itertools.chain(interface.declared.values(), self._scratch):
            if buffer.elements:
                table = {"tensors": {self._names[buffer]: self._tensor(buffer)}}
                self._declarations.append((tomli_w.dumps(table), buffer.line))
        self._written: dict[str, list[_Part]] = {}

    def _tensor(self, buffer: Buffer) -> dict[str, Any]:
        if buffer.declaration is not None:
            is_given = buffer.declaration.keys() & {"fill", "values"}
            return buffer.declaration | ({} if is_given else _contents(buffer, self._address, is_flat=False))
        shape = buffer.shape if buffer.shape and buffer.strides == row_major(buffer.shape) else [buffer.elements]
        return {"type": type_name(buffer.dtype), "shape": shape, "role": "scratch"} | _contents(
            buffer, self._address, is_flat=True
        )

    def _address(self, pointer: Pointer) -> str:
        buffer = pointer.buffer
        if buffer.elements == 0:
            return "null"
        if buffer not in self._names:
            if buffer.declaration is not None:
                raise Undecided(f"{buffer.line}: the input {buffer.name} of an earlier check was kept, and used again")
            self._uses[wish := buffer.name or "temporary"] += 1
            self._names[buffer] = fresh_name(wish, self._taken, self._uses[wish])
            self._taken.add(self._names[buffer])
            self._scratch.append(buffer)
        element, odd_bytes = divmod(pointer.offset, buffer.dtype.itemsize)
        if odd_bytes:
            raise Undecided(f"{buffer.line}: a pointer into the middle of an element is not modelled")
        return self._names[buffer] + (f" + {element}" if element else "")

    def _argument(self, argument: Argument) -> Any:
        if isinstance(argument, Pointer):
            return self._address(argument)
        if isinstance(argument, TensorMap):
            return {"tensor_map": self._address(argument.base), **argument.layout}
        if isinstance(argument, Struct):
            return {"struct": [{kind: self._argument(value), "offset": at} for at, kind, value in argument.members]}
        return "null" if argument is None else argument

    def _file(self, ptx: str | Listing, kernel: str) -> str:
        if (name := self._files.get(ptx)) is None:
            mark = hashlib.sha256(ptx.encode()).hexdigest()[:12] if isinstance(ptx, str) else len(self._files)
            name = self._files[ptx] = f"{kernel[:60]}-{mark}.ptx"
        return name

    def _launch(self, step: Step) -> dict[str, Any]:
        source = str(step.source) if isinstance(step.source, Path) else self._file(step.source, step.kernel)
        args = [self._argument(argument) for argument in step.args]
        table = {"source": source, "kernel": step.kernel, "grid": step.grid, "block": step.block, "args": args}
        return {key: value for key, value in (table | dict(step.settings)).items() if value}

    def _parts(self, folder: str) -> list[_Part]:
        def written(side: str, table: dict[str, Any]) -> str:
            moved = {"source": str(Path(folder, table["source"]))} if table["source"] in captured else {}
            # Asked for an array of tables, the library may write it inline, as a key of the table before it.
            return tomli_w.dumps({side: table | moved}).replace(f"[{side}]", f"[[{side}]]", 1)

        if folder not in self._written:
            captured = set(self._files.values())
            launches = [(written(side, table), line) for side, table, line in self._launches]
            self._written[folder] = [*self._declarations, *launches]
        return self._written[folder]

    def text(self, folder: str = "") -> str:
        """With its PTX in that folder."""
        return "\n".join(text for text, _ in self._parts(folder))

    def listings(self) -> dict[str, Listing]:
        """By the name of their source."""
        return {name: ptx for ptx, name in self._files.items() if isinstance(ptx, Listing)}

    def write_sources(self, folder: Path, *, and_listings: bool) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for ptx, name in self._files.items():
            if isinstance(ptx, str) or and_listings:
                (folder / name).write_text(ptx if isinstance(ptx, str) else ptx.text(), encoding="utf-8")

    def save(self, file: Path) -> None:
        folder = file.with_name(f"{file.stem}-ptx")
        try:
            self.write_sources(folder, and_listings=True)
            file.write_text(self.text(folder.name), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{file}: cannot be written: {error.strerror}") from None

    def __getstate__(self) -> dict[str, Any]:
        """Buffers are needed only to make the text, and cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name not in ("_names", "_scratch")}

    def in_users_terms(self, message: str, file: Path) -> str:
        """With the lines of Python in place of the lines of this file, which was read under that name."""

        @cache
        def ends() -> list[int]:
            return list(itertools.accumulate(text.count("\n") + 1 for text, _ in self._parts("")))

        def origin(found: re.Match[str]) -> str:
            return str(self._parts("")[bisect.bisect_left(ends(), int(found[1]))][1] or found[0])

        return re.sub(re.escape(str(file)) + r":(\d+)", origin, message)
