"""What is swept: a check file, or a Python function that makes a check for each point."""

import inspect
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import chdir, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol

from .. import _native
from ..api import check_file, device, has_python
from ..errors import InputError
from ..loading import load_module
from ..options import Options, Session, defaults
from ..report import Report, sizes_of
from .sources import Sources, include_folders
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

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        """A survey also has the kernels' `sizes`."""

    def spec_at(self, point: Point) -> _native.Spec | None:
        """None if that is not known without running. Raises `InputError` where the point is impossible."""

    def sources(self, settings: object) -> Sources: ...


def _surveyed(report: Report, survey: bool) -> Result:
    return report.data | ({"sizes": sizes_of(report._native)} if survey else {})


def _watched(point: Point, survey: bool) -> list[int]:
    return [value for value in point.values() if survey and isinstance(value, int)]


def _is_macro(name: str, source: Path) -> bool:
    """Defining the name of a template's parameter would break the template, and CUDA's headers use single letters."""
    return len(name) > 1 and not re.search(rf"\b(typename|class)\s+{name}\b", source.read_text(errors="replace"))


class FileTarget:
    def __init__(self, file: Path, shape: Mapping[str, int]) -> None:
        self.name = str(file.absolute())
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
            is_good &= aspect != "offset" or all(each.start >= 0 for each in axis.ranges)
            is_good |= owner == "define" and any(each.source.suffix.lower() == ".cu" for each in self._launches)
        elif are_types and axis.words[0] not in types.values():
            raise InputError(
                f"{self._file}: --over {axis} changes the tensors of type {axis.words[0]}, and there are none"
            )
        else:
            is_good = not axis.words if axis.name in defines else are_types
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
        elif is_compiled and (
            name.startswith("define.") or (name in self._first_types and _is_macro(name, launch.source))
        ):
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

    def sources(self, settings: object) -> Sources:
        folders = [each for launch in self._launches for each in include_folders(launch.flags, self._file.parent)]
        files = [self._file, *(launch.source for launch in self._launches)]
        return Sources(files, folders, [settings, sorted(self._shape.items()), sorted(self._first_types.items())])


def _described(value: object, files: list[Path], seen: set[int]) -> str | None:
    """The same text in every process, or None where there is none. The files that the value names are added."""
    if isinstance(value, str | Path) and Path(value).suffix in (".cu", ".cuh", ".ptx", ".toml", ".py"):
        files.append(Path(value))
    if value is None or isinstance(value, int | float | str | Path | range):
        return repr(value)
    if inspect.ismodule(value) or id(value) in seen:
        return ""
    seen.add(id(value))
    if isinstance(value, list | tuple | dict):
        members = [*value, *value.values()] if isinstance(value, dict) else value
        parts = [_described(each, files, seen) for each in members]
        return None if None in parts else repr(parts)
    if not inspect.isfunction(value):
        return None
    files.append(Path(value.__code__.co_filename))
    held = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    for cell in value.__closure__ or ():
        with suppress(ValueError):
            held.append(cell.cell_contents)
    parts = [_described(each, files, seen) for each in held]
    # A global that is not plain data is taken to follow from its file, and so are the functions of other files.
    named = [value.__globals__.get(name) for name in value.__code__.co_names]
    near = [each for each in named if getattr(each, "__globals__", value.__globals__) is value.__globals__]
    shared = [_described(each, files, seen) for each in near]
    return None if None in parts else repr([value.__qualname__, value.__code__.co_firstlineno, parts, shared])


class FunctionTarget:
    def __init__(self, function: Callable[..., Report], directory: Path) -> None:
        """It runs in that directory, wherever the sweep is resumed."""
        self._function, self._directory = function, directory
        own = inspect.unwrap(function)
        file = directory / own.__code__.co_filename if inspect.isfunction(own) else None
        self.name = f"{file}:{getattr(own, '__qualname__', '<callable>')}"
        self._files: list[Path] = []
        state = _described(function, self._files, set()) if file is not None and file.is_file() else None
        self.is_in_files = state is not None
        """Whether all that it depends on can be seen. If not, no earlier result is trusted."""
        self._state = state or os.urandom(16).hex()

    def spec_at(self, point: Point) -> None:
        return None

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        with chdir(self._directory), defaults(options, _watched(point, survey)):
            try:
                report = self._function(**point)
            except AssertionError as error:
                report = getattr(error, "report", None)  # type: ignore[assignment]
                if report is None:
                    raise
        if not isinstance(report, Report):
            raise InputError(f"{self.name} must return what kerneq.check does, and not {type(report).__name__}")
        if report.verdict in ("bounded", "within", "exceeded"):
            raise InputError(f"{self.name} must return what kerneq.check does, and not a bound")
        return _surveyed(report, survey)

    def sources(self, settings: object) -> Sources:
        return Sources([self._directory / file for file in self._files], [self._directory], [settings, self._state])


def target_named(name: str, shape: Mapping[str, int], directory: Path) -> Target:
    """A check file, or "FILE.py:function"."""
    file, _, function = name.rpartition(":")
    if not file.endswith(".py"):
        return FileTarget(Path(name), shape)
    if not function.isidentifier():
        raise InputError(f"{name} cannot be found again by name; sweep a function at the top level of a file")
    with chdir(directory):
        found = getattr(load_module(Path(file)), function, None)
    if not callable(found):
        raise InputError(f'{file}: there is no function "{function}"')
    return FunctionTarget(found, directory)
