"""Spares most sources of `load_inline` PyTorch's headers, which take a minute to compile.

thin.h has the common part of the C++ interface, and hands each question and each operation back to Python. The
operations that a source names are cut out of PyTorch's own headers, so they keep their overloads and their defaults.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

import torch

from ..capture.recording import give_up
from ..internals import call_by_position, without_function_modes

_HEADER = Path(__file__).with_name("thin.h")
_INCLUDE = Path(torch.__file__).parent / "include"

REPLACED = re.compile(r"#\s*include\s*[<\"](torch/(extension|types|torch)|ATen/(ATen|Dispatch))\.h[>\"]")
_OUT_OF_REACH = re.compile(
    r"#\s*include\s*[<\"](torch|ATen|c10|pybind11)/"
    r"|#\s*(el)?if.*\b(TORCH|C10|AT|PYBIND11)_"  # It would be answered wrongly, and in silence.
    r"|<thread>|<future>|pragma\s+omp"  # Only one thread holds Python's lock.
)

_DEFINITION = re.compile(
    r"^// (?P<operation>aten::[\w.]+)\(.*\n"
    r"inline (?P<result>.+?) (?P<owner>Tensor::)?(?P<name>\w+)(?P<parameters>\(.*) \{\n"
    r" +return at::_ops::\w+::call\((?P<arguments>.*)\);$",
    re.MULTILINE,
)
_KNOWN_NAMES = {
    *("Tensor", "TensorList", "ITensorListRef", "TensorOptions", "IntArrayRef", "OptionalIntArrayRef", "Scalar"),
    *("ScalarType", "Layout", "Device", "MemoryFormat", "Contiguous", "optional", "nullopt", "string_view"),
}
_KNOWN_RESULT = re.compile(r"(const )?at::Tensor( &)?|::std::(tuple|vector)<(at::Tensor,?)+>|void|bool|int64_t")
_WRITTEN_BY_HAND = frozenset({"item"})


def suits(text: str) -> bool:
    """If so, the compiler still has the last word."""
    return not _OUT_OF_REACH.search(REPLACED.sub("", text))


def _definitions(header: str, name: str | None = None) -> Iterator[re.Match[str]]:
    """Those that need no other types than thin.h has."""
    for found in _DEFINITION.finditer(header):
        names = re.findall(r"(?<=::)\w+\b(?!::)", found["parameters"])
        if name in (None, found["name"]) and _KNOWN_RESULT.fullmatch(found["result"]) and set(names) <= _KNOWN_NAMES:
            yield found


def _result(found: re.Match[str]) -> str:
    """An operation in place returns another object for the same tensor."""
    return found["result"].removeprefix("const ").removesuffix(" &")


def _defined(found: re.Match[str]) -> str:
    head = f"inline {_result(found)} {found['owner'] or ''}{found['name']}{found['parameters']}"
    arguments = f'"{found["operation"]}", {found["arguments"]}'.removesuffix(", ")
    return f"{head} {{ return kerneq_thin::ask<{_result(found)}>({arguments}); }}\n"


@cache
def _text_of(header: str) -> str:
    file = _INCLUDE / header
    return file.read_text(encoding="utf-8") if file.is_file() else ""


def _declared(found: re.Match[str]) -> str | None:
    """Only the declaration of a method has its defaults."""
    for line in re.findall(rf"(?m)^  \S.* {found['name']}(\(.*\) const);$", _text_of("ATen/core/TensorBody.h")):
        if re.sub(r'=(\{[^}]*\}|"[^"]*"|[^,)]*)', "", line) == found["parameters"]:
            return f"{_result(found)} {found['name']}{line};"
    return None


def header_for(texts: Iterable[str]) -> str:
    """The same for all sources of a module, since they share its classes."""
    text = "\n".join(texts)
    called = set(re.findall(r"(?:\.|->)\s*(\w+)\s*\(", text)) - _WRITTEN_BY_HAND
    offered = (found for found in _definitions(_text_of("ATen/core/TensorBody.h")) if found["name"] in called)
    methods = {declaration: found for found in offered if (declaration := _declared(found))}
    functions = [
        found
        for name in sorted(set(re.findall(r"\b(?:torch|at)::(\w+)\s*\(", text)))
        for found in _definitions(_text_of(f"ATen/ops/{name.removesuffix('_out').removesuffix('_')}.h"), name)
    ]
    accessors = "#define KERNEQ_WITH_ACCESSORS\n" * ("accessor" in text.lower())
    return (
        f"{accessors}#define KERNEQ_TENSOR_METHODS {' '.join(methods)}\n{_HEADER.read_text(encoding='utf-8')}"
        f"namespace at {{\n{''.join(map(_defined, [*methods.values(), *functions]))}}}\n"
    )


_SCALAR_TYPES = {
    **dict(enumerate([torch.uint8, torch.int8, torch.short, torch.int, torch.long, torch.half, torch.float])),
    **{7: torch.double, 11: torch.bool, 15: torch.bfloat16, 23: torch.float8_e5m2, 24: torch.float8_e4m3fn},
}
"""By their numbers in C++."""
_MEMORY_FORMATS = torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d


def _scalar_type(tensor: torch.Tensor) -> int:
    for number, dtype in _SCALAR_TYPES.items():
        if tensor.dtype == dtype:
            return number
    give_up(f"a tensor of {tensor.dtype} in load_inline is not modelled")


_QUESTIONS: dict[str, Callable[..., Any]] = {
    "scalar_type": _scalar_type,
    "is_on_cpu": lambda tensor: tensor.device.type == "cpu",
    "is_laid_out": lambda tensor, layout: tensor.is_contiguous(memory_format=_MEMORY_FORMATS[layout]),
    "integer": lambda tensor: int(tensor.item()),
}
"""Any other is a method of the tensor."""


def answer(question: str, *args: Any) -> Any:
    """What the C++ would get from PyTorch itself, which knows nothing of Python's modes for functions."""
    with without_function_modes():
        if question.startswith("aten::"):
            name, _, overload = question.removeprefix("aten::").partition(".")
            return call_by_position(getattr(getattr(torch.ops.aten, name), overload or "default"), args)
        if args[0] is None:
            raise RuntimeError("the tensor is undefined")
        return _QUESTIONS[question](*args) if question in _QUESTIONS else getattr(args[0], question)(*args[1:])
