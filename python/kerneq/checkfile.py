"""Writes captured programs as a check file, with the PTX that it needs."""

import hashlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .errors import InputError, Line, Undecided
from .interface import Interface, fresh_name
from .program import Argument, Buffer, Pointer, Step, Struct, TensorMap, row_major, type_name


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else _toml(name)


def _toml(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{ " + ", ".join(f"{_key(key)} = {_toml(entry)}" for key, entry in value.items()) + " }"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(_toml, value)) + "]"
    if isinstance(value, float):
        return repr(float(value))
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def _contents(buffer: Buffer, is_flat: bool) -> dict[str, Any]:
    if buffer.contents is None:
        return {}
    elements = buffer.contents if is_flat else buffer.contents.as_strided(buffer.shape, buffer.strides)
    values = elements.flatten().tolist()
    if buffer.dtype.itemsize == 8 and any(isinstance(value, int) and value >= 1 << 63 for value in values):
        raise Undecided(f"{buffer.line}: a tensor with values of 2^63 or more is not modelled")
    # By their text, since 0 equals -0.
    return {"fill": values[0]} if len(set(map(repr, values))) == 1 else {"values": values}


class CheckFile:
    def __init__(
        self, interface: Interface, programs: Mapping[str, Sequence[Step]], aliases: Mapping[Buffer, Buffer]
    ) -> None:
        """`aliases` has the scratch buffers that are results under another name."""
        self.sources: dict[str, str] = {}
        """PTX, by the name of its file."""
        self._lines: list[tuple[str, Line | None]] = []
        self._names = {buffer: name for name, buffer in interface.declared.items() if buffer.elements}
        self._names |= {source: self._names[result] for source, result in aliases.items()}
        self._reserved = [name for table in interface.preamble.values() for name in table]
        self._scratch: list[Buffer] = []
        launches = [(side, step, self._launch(step)) for side, steps in programs.items() for step in steps]

        for title, table in interface.preamble.items():
            self._table(f"[{title}]", table, None)
        self._lines.append(("[tensors]", None))
        for buffer in (*interface.declared.values(), *self._scratch):
            if buffer.elements:
                self._lines.append((f"{self._names[buffer]} = {_toml(self._tensor(buffer))}", buffer.line))
        self._lines.append(("", None))
        for side, step, table in launches:
            self._table(f"[[{side}]]", table, step.line)

    def _table(self, title: str, entries: Mapping[str, Any], origin: Line | None) -> None:
        rows = [title, *(f"{_key(key)} = {_toml(value)}" for key, value in entries.items()), ""]
        self._lines += [(row, origin) for row in rows]

    def _tensor(self, buffer: Buffer) -> dict[str, Any]:
        if buffer.declaration is not None:
            is_given = buffer.declaration.keys() & {"fill", "values"}
            return buffer.declaration | ({} if is_given else _contents(buffer, is_flat=False))
        shape = buffer.shape if buffer.shape and buffer.strides == row_major(buffer.shape) else [buffer.elements]
        return {"type": type_name(buffer.dtype), "shape": shape, "role": "scratch"} | _contents(buffer, is_flat=True)

    def _address(self, pointer: Pointer) -> str:
        buffer = pointer.buffer
        if buffer.elements == 0:
            return "null"
        if buffer not in self._names:
            if buffer.declaration is not None:
                raise Undecided(f"{buffer.line}: the input {buffer.name} of an earlier check was kept, and used again")
            self._names[buffer] = fresh_name(buffer.name or "temporary", [*self._names.values(), *self._reserved])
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

    def _launch(self, step: Step) -> dict[str, Any]:
        if isinstance(step.source, Path):
            source = str(step.source)
        else:
            source = f"{step.kernel[:60]}-{hashlib.sha256(step.source.encode()).hexdigest()[:12]}.ptx"
            self.sources[source] = step.source
        args = [self._argument(argument) for argument in step.args]
        table = {"source": source, "kernel": step.kernel, "grid": step.grid, "block": step.block, "args": args}
        return {key: value for key, value in (table | dict(step.settings)).items() if value}

    def text(self, folder: str = "") -> str:
        """With its PTX in that folder."""
        renamed = {f"source = {_toml(name)}": f"source = {_toml(str(Path(folder, name)))}" for name in self.sources}
        return "\n".join(renamed.get(row, row) for row, _ in self._lines)

    def write_sources(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, ptx in self.sources.items():
            (folder / name).write_text(ptx, encoding="utf-8")

    def save(self, file: Path) -> None:
        folder = file.with_name(f"{file.stem}-ptx")
        try:
            self.write_sources(folder)
            file.write_text(self.text(folder.name), encoding="utf-8")
        except OSError as error:
            raise InputError(f"{file}: cannot be written: {error.strerror}") from None

    def __getstate__(self) -> dict[str, Any]:
        """Buffers are needed only to make the text, and cannot be pickled."""
        return {name: value for name, value in vars(self).items() if name not in ("_names", "_scratch")}

    def in_users_terms(self, message: str, file: Path) -> str:
        """With the lines of Python in place of the lines of this file, which was read under that name."""

        def origin(found: re.Match[str]) -> str:
            return str(self._lines[int(found[1]) - 1][1] or found[0])

        return re.sub(re.escape(str(file)) + r":(\d+)", origin, message)
