"""Check files in which a table names a Python function."""

import re
import tomllib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from . import _native
from .across import Variants, triton_variants
from .capture.devices import Device, device_named
from .capture.machine import chosen_device, seeing
from .capture.recording import Recording
from .checking import Checker, Problem
from .errors import InputError, Line, placed_at
from .functions import flattened
from .interface import Interface, Mismatch
from .internals import unrecorded
from .loading import load_module
from .options import Session
from .program import DTYPES, Buffer, Pointer, Step, leaves_in, pointer_to, row_major
from .report import Report

Table = Mapping[str, Any]

_PARAMETERS = {"f16": "b16", "bf16": "b16", "e4m3": "b8", "e5m2": "b8", "bool": "u8"}


def _is_python(launch: _native.Launch) -> bool:
    return launch.source.suffix.lower() == ".py"


class _Sides:
    def __init__(self, file: Path, spec: _native.Spec, arch: str | None = None) -> None:
        self._file, self._spec = file, spec
        self._document = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        self.interface = Interface()
        self.interface.preamble = {"shape": spec.shape, "scalars": self._document.get("scalars", {})}
        self._buffers = {tensor.name: self._declare(tensor) for tensor in spec.tensors if not tensor.by_value}
        for buffer in self._buffers.values():
            if self._holds_addresses(buffer):
                buffer.contents, buffer.pointees = None, set(self._buffers.values())
        self._modules: dict[Path, Any] = {}
        chosen = {"arch": arch} if arch else {}
        self.tables = {
            side: [(table | chosen, launch) for table, launch in zip(self._document[side], launches, strict=True)]
            for side, launches in (("reference", spec.reference), ("candidate", spec.candidate))
            if launches
        }

    def _declare(self, tensor: _native.Tensor) -> Buffer:
        shape, dtype = tuple(tensor.shape), DTYPES[tensor.type]
        buffer = Buffer(dtype, shape, tuple(tensor.strides) or row_major(shape), Line(str(self._file), tensor.line))
        declaration = dict(self._document["tensors"][tensor.name])
        buffer.name, buffer.declaration = tensor.name, declaration | {"role": declaration["role"].lower()}
        if len(tensor.values) == 1:
            buffer.contents = torch.tensor(tensor.values, dtype=dtype).expand(buffer.elements)
        elif tensor.values and not tensor.strides:
            buffer.contents = torch.tensor(tensor.values, dtype=dtype)
        self.interface.declared[tensor.name] = buffer
        return buffer

    def _holds_addresses(self, buffer: Buffer) -> bool:
        given = [(buffer.declaration or {}).get(key) for key in ("fill", "values")]
        names = (re.split(r"\W", each.strip())[0] for each in leaves_in(given) if isinstance(each, str))
        return not self._buffers.keys().isdisjoint(names)

    def device(self) -> Device:
        tables = [pair for pairs in self.tables.values() for pair in pairs if _is_python(pair[1]) and "arch" in pair[0]]
        devices = []
        for table, launch in tables:
            try:
                devices.append(device_named(table["arch"]))
            except InputError as error:
                raise InputError(f"{self._line(launch)}: {error}") from None
            if devices[-1] != devices[0]:
                raise InputError(f"{self._line(launch)}: all Python functions of a check must have one arch")
        return devices[0] if devices else chosen_device()

    def _line(self, launch: _native.Launch) -> Line:
        return Line(str(self._file), launch.line)

    def function(self, launch: _native.Launch) -> Callable[..., Any]:
        if launch.source not in self._modules:
            self._modules[launch.source] = load_module(launch.source, self._line(launch))
        function = getattr(self._modules[launch.source], launch.function, None)
        if not callable(function):
            raise InputError(f'{self._line(launch)}: there is no function "{launch.function}" in {launch.source.name}')
        return function  # type: ignore[no-any-return]

    def run(self, side: str, recording: Recording) -> None:
        for table, launch in self.tables[side]:
            if _is_python(launch):
                self._call(table, launch, recording)
                continue
            # The table goes on as it was written, and may change any tensor.
            settings = {"args": [], **table, "source": str(launch.source.absolute())}
            pointers = tuple(map(Pointer, self._buffers.values()))
            recording.emit([Step(launch.source, "", (), (), pointers, self._line(launch), settings)])

    def _call(self, table: Table, launch: _native.Launch, recording: Recording) -> None:
        with unrecorded():
            written = zip(table.get("args", ()), launch.args, strict=True)
            args = [
                raw if isinstance(raw, bool) else self._argument(value, launch, recording) for raw, value in written
            ]
        with torch.no_grad():
            returned = self.function(launch)(*args)
            names: Sequence[str] = table.get("results", ())
            values = [] if returned is None else list(flattened(returned).values())
            if not names and all(any(value is argument for argument in args) for value in values):
                return
            if len(names) != len(values) or not all(isinstance(value, torch.Tensor) for value in values):
                count = f"{launch.function} returns {len(values)} values, and results names {len(names)} tensors"
                raise InputError(f"{self._line(launch)}: {count}")
            for name, value in zip(names, values, strict=True):
                self._store(name, value, launch)

    def _store(self, name: str, value: torch.Tensor, launch: _native.Launch) -> None:
        self.interface.results[name] = self._buffers[name]
        try:
            self.interface.result(name, value if value.dim() else value[None], self._line(launch))
        except Mismatch:
            gives = f"{launch.function} returns {value.dtype} of shape {list(value.shape)}"
            raise InputError(f"{self._line(launch)}: {gives}, which {name} cannot hold") from None
        finally:
            del self.interface.results[name]
        with placed_at(self._line(launch)):
            unrecorded()(self._buffers[name].stand_in)().copy_(value)

    def _argument(self, value: Any, launch: _native.Launch, recording: Recording) -> Any:
        if not isinstance(value, tuple):
            return value
        declared = self._spec.tensors[value[0]]
        if not declared.by_value:
            return self._buffers[declared.name].stand_in()
        holder = recording.allocate(torch.empty((), dtype=DTYPES[declared.type], device="meta"))
        kind = _PARAMETERS.get(declared.type, declared.type.replace("i", "s"))
        ptx = (
            ".version 8.0\n.target sm_80\n.address_size 64\n"
            f".visible .entry scalar(.param .u64 to, .param .{kind} value)\n{{\n"
            f"  .reg .u64 %to;\n  .reg .{kind} %value;\n  ld.param.u64 %to, [to];\n"
            f"  ld.param.{kind} %value, [value];\n  st.global.{kind} [%to], %value;\n  ret;\n}}\n"
        )
        args, writes = (pointer_to(holder), declared.name), frozenset([pointer_to(holder).buffer])
        recording.emit([Step(ptx, "scalar", (1,), (1,), args, self._line(launch), writes=writes)])
        return holder


def variants_of_python(file: Path, spec: _native.Spec, session: Session) -> Variants:
    own = _Sides(file, spec).device()

    def compare(settings: Mapping[str, Any], arch: str | None) -> Report:
        return check_with_python(file, spec, session, (settings, device_named(arch) if arch else own))

    return triton_variants(compare, f"sm_{own.capability}")


def check_with_python(
    file: Path,
    spec: _native.Spec,
    session: Session,
    variant: tuple[Mapping[str, Any], Device] | None = None,
    arch: str | None = None,
) -> Report:
    """With a variant, the candidate is its own reference."""
    sides = _Sides(file, spec, arch)
    device = sides.device()
    if variant is not None:
        sides.tables = dict.fromkeys(("reference", "candidate"), sides.tables["candidate"])
    with seeing(device):
        for launch in filter(_is_python, (*spec.reference, *spec.candidate)):
            sides.function(launch)
    bodies = {side: partial(sides.run, side) for side in sides.tables}
    line = Line(str(file), spec.candidate[0].line)
    require_launch = all(table.get("require_launch", True) for table, _ in sides.tables["candidate"])
    return Checker(Problem(sides.interface, bodies, device, line, require_launch, file.parent, variant), session).run()
