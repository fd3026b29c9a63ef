"""What is swept: a check file, or a Python function that makes a check for each point."""

import inspect
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Protocol

from .. import _native
from ..api import check_file, device, has_python
from ..errors import InputError
from ..loading import load_module
from ..options import Options, Session, defaults
from ..report import Report, sizes_of
from . import sources
from .space import Axis, Point

Result = dict[str, Any]
"""A check's JSON report."""

C_TYPES = {
    "f64": "double",
    "f32": "float",
    "f16": "__half",
    "bf16": "__nv_bfloat16",
    "e4m3": "__nv_fp8_e4m3",
    "e5m2": "__nv_fp8_e5m2",
    "bool": "bool",
    **{f"{kind[0]}{bits}": f"{kind}{bits}_t" for kind in ("int", "uint") for bits in (8, 16, 32, 64)},
}
_OTHER_SPELLINGS = {"f16": "half", "bf16": "nv_bfloat16", "i32": "int"}


class Target(Protocol):
    name: str
    """By which another process finds it."""
    is_in_files: bool
    """Whether its digest stays the same while its sources do."""

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        """A survey also has the kernels' `sizes`."""

    def spec_at(self, point: Point) -> _native.Spec | None:
        """None if that is not known without running. Raises `InputError` where the point is impossible."""

    def digest(self, settings: object) -> str: ...


def _surveyed(report: Report, survey: bool) -> Result:
    return report.data | ({"sizes": sizes_of(report._native)} if survey else {})


def _watched(point: Point, survey: bool) -> list[int]:
    return [value for value in point.values() if survey and isinstance(value, int)]


class FileTarget:
    def __init__(self, file: Path, shape: Mapping[str, int]) -> None:
        self.name = str(file.absolute())
        self.is_in_files = True
        self._file, self._shape = file.absolute(), dict(shape)
        self._usual = _native.load_spec(file, self._shape)
        self._launches = [*self._usual.reference, *self._usual.candidate]
        self._has_python = has_python(self._launches)
        self._first_types: dict[str, str] = {}

    def accept(self, axis: Axis) -> None:
        """Raises `InputError` unless the axis means something for this file."""
        types = {tensor.name: tensor.type for tensor in self._usual.tensors}
        owner, _, aspect = axis.name.partition(".")
        are_types = bool(axis.words) and set(axis.words) <= C_TYPES.keys()
        defines = {name for launch in self._launches for name in launch.defines}
        if axis.name in self._usual.shape or axis.name == "arch":
            is_good = bool(axis.words) == (axis.name not in self._usual.shape)
        elif self._has_python:
            raise InputError(
                f"{self._file}: with a side in Python, only [shape] and arch can be swept, and not {axis.name}"
            )
        elif aspect:
            is_good = owner in types and (are_types if aspect == "type" else aspect == "offset" and not axis.words)
            is_good |= owner == "define"
        elif are_types and axis.words[0] not in types.values():
            raise InputError(
                f"{self._file}: --over {axis} changes the tensors of type {axis.words[0]}, and there are none"
            )
        else:
            is_good = are_types or (axis.name in defines and not axis.words)
        if not is_good:
            known = ", ".join([*self._usual.shape, *sorted(defines - self._usual.shape.keys()), "arch"])
            raise InputError(
                f"{self._file}: --over {axis} is nothing that can be swept; there are {known}, "
                "TENSOR.offset, TENSOR.type, define.NAME, and a macro that takes types"
            )
        if are_types and not aspect:
            self._first_types[axis.name] = axis.words[0]

    def _shape_at(self, point: Point) -> dict[str, int]:
        return self._shape | {name: int(value) for name, value in point.items() if name in self._usual.shape}

    def spec_at(self, point: Point) -> _native.Spec:
        spec = _native.load_spec(self._file, self._shape_at(point))
        others = {name: value for name, value in point.items() if name not in self._usual.shape}
        if others and not self._has_python:
            sides = spec.reference, spec.candidate
            for name, value in others.items():
                for launch in (*sides[0], *sides[1]):
                    self._change_launch(launch, name, value)
            spec.reference, spec.candidate = sides
            for name, value in others.items():
                self._change_tensors(spec, name, value)
        return spec

    def _change_launch(self, launch: _native.Launch, name: str, value: int | str) -> None:
        is_compiled = launch.source.suffix.lower() == ".cu"
        if name == "arch":
            launch.arch = str(value)
        elif name in launch.defines:
            launch.defines = launch.defines | {name: int(value)}
        elif is_compiled and (name in self._first_types or name.startswith("define.")):
            macro, text = name.removeprefix("define."), C_TYPES[str(value)] if name in self._first_types else value
            launch.defines = {key: number for key, number in launch.defines.items() if key != macro}
            launch.flags = [*(flag for flag in launch.flags if not flag.startswith(f"-D{macro}=")), f"-D{macro}={text}"]
        if (first := self._first_types.get(name)) is not None and value != first:
            spelling = rf"(?<=[<, ])({C_TYPES[first]}|{_OTHER_SPELLINGS.get(first, C_TYPES[first])})\b"
            launch.kernel = re.sub(spelling, C_TYPES[str(value)], launch.kernel)
            launch.function = re.sub(spelling, C_TYPES[str(value)], launch.function)

    def _change_tensors(self, spec: _native.Spec, name: str, value: int | str) -> None:
        for position, tensor in enumerate(self._usual.tensors):
            if name == f"{tensor.name}.offset":
                spec.set_offset(position, int(value))
            elif name == f"{tensor.name}.type" or (self._first_types.get(name) == tensor.type and not tensor.by_value):
                spec.set_type(position, str(value))

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        with defaults(options, _watched(point, survey)):
            if self._has_python:
                with device(str(point["arch"])) if "arch" in point else nullcontext():
                    return _surveyed(check_file(self._file, self._shape_at(point)), survey)
            spec = self.spec_at(point)
            report = Session({}).check(spec)
        result: Result = json.loads(report.json(spec))
        return result | ({"sizes": sizes_of(report)} if survey else {})

    def digest(self, settings: object) -> str:
        folders = [
            each for launch in self._launches for each in sources.include_folders(launch.flags, self._file.parent)
        ]
        files = [self._file, *(launch.source for launch in self._launches)]
        return sources.digest(
            files, folders, [settings, sorted(self._shape.items()), sorted(self._first_types.items())]
        )


class FunctionTarget:
    def __init__(self, function: Callable[..., Report]) -> None:
        self._function = function
        try:
            self._file: Path | None = Path(inspect.getfile(function)).absolute()
        except TypeError:
            self._file = None
        self.is_in_files = self._file is not None and self._file.is_file()
        self._own_name = getattr(function, "__qualname__", "<callable>")
        self.name = f"{self._file}:{self._own_name}"

    def spec_at(self, point: Point) -> None:
        return None

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        with defaults(options, _watched(point, survey)):
            try:
                report = self._function(**point)
            except AssertionError as error:
                report = getattr(error, "report", None)  # type: ignore[assignment]
                if report is None:
                    raise
        if not isinstance(report, Report):
            raise InputError(f"{self.name} must return what kerneq.check does, and not {type(report).__name__}")
        return _surveyed(report, survey)

    def digest(self, settings: object) -> str:
        if self._file is None or not self.is_in_files:
            # What a notebook's cell depends on cannot be seen, so nothing of an earlier call is trusted.
            return os.urandom(16).hex()
        code = getattr(self._function, "__code__", None)
        held = [cell.cell_contents for cell in getattr(self._function, "__closure__", None) or ()]
        plain = [each for each in held if isinstance(each, int | float | str)]
        return sources.digest([self._file], [], [settings, self._own_name, code and code.co_firstlineno, plain])


def target_named(name: str, shape: Mapping[str, int]) -> Target:
    """A check file, or "FILE.py:function"."""
    file, _, function = name.rpartition(":")
    if not file.endswith(".py"):
        return FileTarget(Path(name), shape)
    if not function.isidentifier():
        raise InputError(f"{name} cannot be found again by name; sweep a function at the top level of a file")
    found = getattr(load_module(Path(file)), function, None)
    if not callable(found):
        raise InputError(f'{file}: there is no function "{function}"')
    return FunctionTarget(found)
