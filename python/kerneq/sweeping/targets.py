"""What is swept: a check file, or a Python function that makes a check for each point."""

import inspect
import json
import operator
import os
import tomllib
from collections.abc import Callable, Mapping
from contextlib import chdir, nullcontext, suppress
from pathlib import Path
from typing import Any, Protocol

from .. import _native
from ..api import device, has_python, run_file
from ..errors import InputError
from ..loading import load_module
from ..options import Options, Session, defaults
from ..report import Report, sizes_of
from .calling import held_call
from .launches import (
    SPELLINGS,
    define,
    fixes_arch,
    is_compiled,
    may_take_macro,
    refuse_own_definition,
    refuse_redefinitions,
    retyped,
    takes_type_macro,
)
from .sources import Sources, include_folders
from .space import Axis, Point

Result = dict[str, Any]
"""A check's JSON report."""


class Target(Protocol):
    name: str
    """By which another process finds it."""

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        """A survey also has the kernels' `sizes`."""

    def spec_at(self, point: Point) -> _native.Spec | None:
        """None if that is not known without running. Raises `InputError` where the point is impossible."""

    def shape_at(self, point: Point) -> Mapping[str, int]:
        """For conditions, which may ask at millions of points."""

    def sources(self, settings: object) -> Sources: ...


def _surveyed(report: Report, survey: bool) -> Result:
    return report.data | ({"sizes": sizes_of(report._native)} if survey else {})


def _watched(point: Point, survey: bool) -> list[int]:
    return [value for value in point.values() if survey and isinstance(value, int)]


class FileTarget:
    def __init__(self, file: Path, shape: Mapping[str, int]) -> None:
        self.name = str(file.absolute())
        self._file, self._shape = file.absolute(), dict(shape)
        self._usual = _native.load_spec(file, self._shape)
        entries = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("shape", {})
        self._derived = {
            name: _native.Expression(entry, list(entries))
            for name, entry in entries.items()
            if isinstance(entry, str) and name not in self._shape
        }
        """The entries of [shape] that may follow from swept ones, in the file's order."""
        self._usual_shape = self._usual.shape
        self._launches = [*self._usual.reference, *self._usual.candidate]
        self._has_python = has_python(self._launches)
        self._first_types: dict[str, str] = {}
        self._type_macros: set[tuple[int, str]] = set()
        """The position of a launch, and an axis of types that is a macro for it."""

    def accept(self, axis: Axis) -> None:
        """Raises `InputError` unless the axis means something for this file."""
        types = {tensor.name: tensor.type for tensor in self._usual.tensors}
        owner, _, aspect = axis.name.partition(".")
        are_types = bool(axis.words) and set(axis.words) <= SPELLINGS.keys()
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
            is_good |= owner == "define" and any(map(is_compiled, self._launches))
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
        for launch in filter(fixes_arch, self._launches if axis.name == "arch" else ()):
            raise InputError(f"{self._file}:{launch.line}: its flags may name an architecture, so arch cannot be swept")
        if are_types and not aspect:
            self._accept_types(axis)
        self._accept_macro(axis)

    def _accept_macro(self, axis: Axis) -> None:
        macro = axis.name.removeprefix("define.")
        given = [
            launch
            for position, launch in enumerate(self._launches)
            if macro != axis.name or macro in launch.defines or (position, macro) in self._type_macros
        ]
        is_only_a_macro = given and axis.name not in self._usual.shape
        if is_only_a_macro and not any(may_take_macro(launch, macro, self._file.parent) for launch in given):
            raise InputError(f"{self._file}: --over {axis} would change nothing, since no source has {macro}")
        for launch in filter(is_compiled, given):
            refuse_own_definition(launch, macro)

    def _accept_types(self, axis: Axis) -> None:
        """Every launch that is given a tensor of the first type must change with it."""
        first = axis.words[0]
        if any(name != axis.name and other == first for name, other in self._first_types.items()):
            raise InputError(
                f"{self._file}: two axes start with {first}, and each would change all tensors of that type"
            )
        self._first_types[axis.name] = first
        changed = {at for at, tensor in enumerate(self._usual.tensors) if tensor.type == first and not tensor.by_value}
        for position, launch in enumerate(self._launches):
            name = launch.kernel or launch.function
            is_named = any(retyped(name, {first: other}) != name for other in SPELLINGS)
            if takes_type_macro(launch, axis.name, self._file.parent):
                self._type_macros.add((position, axis.name))
            elif not is_named and any(isinstance(each, tuple) and each[0] in changed for each in launch.args):
                raise InputError(
                    f"{self._file}:{launch.line}: --over {axis} would not change {name}: name it with "
                    f"{SPELLINGS[first][0]} as a template argument, or use a macro of two or more letters"
                )

    def _swept_shape(self, point: Point) -> dict[str, int]:
        return {name: int(value) for name, value in point.items() if name in self._usual_shape}

    def shape_at(self, point: Point) -> Mapping[str, int]:
        """The file's own where an entry has no value, so that the point goes on to say why."""
        shape = self._usual_shape | self._swept_shape(point)
        try:
            for name, expression in self._derived.items():
                if name not in point:
                    shape[name] = expression.integer(shape, operator.getitem)
        except _native.BadExpression:
            return self._usual_shape
        return shape

    def spec_at(self, point: Point) -> _native.Spec:
        spec = _native.load_spec(self._file, self._shape | self._swept_shape(point))
        others = {name: value for name, value in point.items() if name not in self._usual.shape}
        if others and not self._has_python:
            sides = spec.reference, spec.candidate
            for position, launch in enumerate((*sides[0], *sides[1])):
                self._change_launch(launch, position, others)
            spec.reference, spec.candidate = sides
            for name, value in others.items():
                self._change_tensors(spec, name, value)
        return spec

    def _change_launch(self, launch: _native.Launch, position: int, point: Point) -> None:
        # A warning may be all that tells of a macro that is defined again.
        launch.flags = [flag for flag in launch.flags if flag not in ("-w", "--disable-warnings")]
        for name, value in point.items():
            if name == "arch":
                launch.arch = str(value)
            elif (position, name) in self._type_macros:
                define(launch, name, SPELLINGS[str(value)][0])
            elif name in launch.defines:
                launch.defines = launch.defines | {name: int(value)}
            elif is_compiled(launch) and name.startswith("define."):
                define(launch, name.removeprefix("define."), value)
        types = {first: str(point[name]) for name, first in self._first_types.items()}
        launch.kernel, launch.function = retyped(launch.kernel, types), retyped(launch.function, types)

    def _change_tensors(self, spec: _native.Spec, name: str, value: int | str) -> None:
        for position, tensor in enumerate(self._usual.tensors):
            if name == f"{tensor.name}.offset":
                spec.set_offset(position, int(value))
            elif name == f"{tensor.name}.type" or (self._first_types.get(name) == tensor.type and not tensor.by_value):
                spec.set_type(position, str(value))

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        with defaults(options, _watched(point, survey)):
            spec = self.spec_at(point)
            if self._has_python:
                arch = str(point["arch"]) if "arch" in point else None
                with device(arch) if arch else nullcontext():
                    result = _surveyed(run_file(self._file, spec, Session({}), arch), survey)
            else:
                report = Session({}).check(spec)
                result = json.loads(report.json(spec)) | ({"sizes": sizes_of(report)} if survey else {})
        refuse_redefinitions(result.get("warnings", ()), (name.removeprefix("define.") for name in point))
        return result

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

    def shape_at(self, point: Point) -> Mapping[str, int]:
        return {}

    def run(self, point: Point, options: Options, survey: bool = False) -> Result:
        """The limits are of the whole call, whatever the function does beside its checks."""
        return held_call(options, lambda: self._call(point, options, survey))

    def _call(self, point: Point, options: Options, survey: bool) -> Result:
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
