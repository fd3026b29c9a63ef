"""Prepares the sources of a `load_inline` as PyTorch would, and has host/capture compile them."""

import re
import sysconfig
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import torch

from .. import _native
from ..capture.devices import Device
from ..errors import InputError, Line
from ..limits import run_apart
from ..options import Session
from . import thin

MODULE_NAME = "extension"

_TORCH = Path(torch.__file__).parent
_PRELUDE = Path(__file__).with_name("prelude.h")
_GENERATED = r"generated-by-kerneq\.cu"
"""The file in which host/lower gives a text to nvcc."""
_OURS_TO_CHOOSE = re.compile(r"(-gencode|--generate-code|-arch|--gpu-architecture|-code|--gpu-code|-std|--std)(=.*)?")
_PYTORCHS_CUDA_FLAGS = (
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "--expt-relaxed-constexpr",
)


@dataclass(frozen=True)
class Sources:
    cpp: str
    cuda: str
    functions: Sequence[str]
    cpp_flags: Sequence[str]
    cuda_flags: Sequence[str]
    includes: Sequence[Path]
    has_implicit_headers: bool
    line: Line


@dataclass(frozen=True)
class Built:
    ptx: str
    library: bytes
    kernels: bytes
    """What the stand-in is told of them."""
    plan: _native.ExtensionSources
    options: _native.Options
    line: Line

    def kernels_with_registers(self, position: int) -> bytes:
        return run_apart(lambda: _native.kernels_with_registers(self.plan, self.ptx, position, self.options))


def location(line: Line) -> _native.Location:
    return _native.Location(Path(line.file), line.number)


def quoted(file: str) -> str:
    """As a string of PTX."""
    return '"' + file.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ") + '"'


def _first_line(text: str, file: str) -> int | None:
    """Where the text stands in the Python file, if it does."""
    try:
        python = Path(file).read_text(encoding="utf-8")
    except (OSError, UnicodeError):
        return None
    start = python.find(text.partition("\\")[0][:200])
    return None if start < 0 else python.count("\n", 0, start) + 1


def _on_meta(text: str) -> str:
    text = re.sub(
        r"#\s*include\s*<(ATen/cuda/(CUDAContext|CUDAContextLight|Exceptions)|c10/cuda/CUDA(Guard|Stream|Exception))\.h>",
        "",
        text,
    )
    text = re.sub(r"(\.type\(\))?\.is_cuda\(\)", ".is_meta()", text)
    return re.sub(r"\bDeviceType::CUDA\b", "DeviceType::Meta", re.sub(r"\bkCUDA\b", "kMeta", text))


def _unit(sources: Sources, header: str, text: str, thin_header: str | None) -> str:
    """With the numbers that its lines have in the Python file, or else counted from its own start."""
    implicit = thin_header or f"#include <{header}>\n" * sources.has_implicit_headers
    implicit += "#define KERNEQ_WITH_CUBLAS\n" * ("cublas" in text.lower())
    first = _first_line(text, sources.line.file) or 1
    own = thin.REPLACED.sub("", text) if thin_header else text
    return f"{implicit}{_PRELUDE.read_text(encoding='utf-8')}#line {first}\n{_on_meta(own)}"


def _without_targets(flags: Sequence[str]) -> list[str]:
    kept, rest = [], iter(flags)
    for flag in rest:
        if (found := _OURS_TO_CHOOSE.fullmatch(flag)) is None:
            kept.append(flag)
        elif found[2] is None:
            next(rest, None)
    return kept


def _for_preprocessor(flags: Sequence[str]) -> list[str]:
    """Of the flags for g++, those that say what the source is."""
    kept, rest = [], iter(flags)
    for flag in rest:
        if flag in ("-D", "-U", "-I", "-isystem", "-include"):
            kept += [flag, next(rest, "")]
        elif flag.startswith(("-D", "-U", "-I")):
            kept.append(flag)
    # nvcc would take a comma for that of a list.
    return [word.replace(",", "\\,") for word in kept]


def _planned(sources: Sources, device: Device, thin_header: str | None = None) -> _native.ExtensionSources:
    bindings = "".join(f'm.def("{name}", torch::wrap_pybind_function({name}));\n' for name in sources.functions)
    module = f"\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{bindings}}}\n" * bool(bindings)
    system = _TORCH / "include", _TORCH / "include/torch/csrc/api/include", sysconfig.get_path("include")
    common = ["-std=c++20", f"-DTORCH_EXTENSION_NAME={MODULE_NAME}"]
    common += [f"-I{folder}" for folder in (*sources.includes, *system)]
    is_specific = any(f"_{device.capability}a" in flag for flag in sources.cuda_flags)

    plan = _native.ExtensionSources()
    plan.cuda = _unit(sources, "torch/types.h", sources.cuda, thin_header)
    plan.cpp = _unit(sources, "torch/extension.h", sources.cpp, thin_header) + module
    plan.cuda_flags = [*common, *_PYTORCHS_CUDA_FLAGS, *_without_targets(sources.cuda_flags)]
    plan.cpp_flags = [*common, *_for_preprocessor(sources.cpp_flags)]
    plan.framework = _TORCH
    libraries = () if thin_header else ("c10", "torch_cpu", "torch", "torch_python")
    plan.libraries = [_TORCH / f"lib/lib{name}.so" for name in libraries]
    plan.arch = f"sm_{device.capability}" + "a" * is_specific
    plan.where = location(sources.line)
    return plan


def _in_users_terms(error: InputError, sources: Sources) -> InputError:
    """Only a compiler's errors are kept. The lines that it quotes beside them are not the user's."""
    head, _, output = str(error).partition("\n")
    if "could not compile" not in head:
        return error
    is_located = all(_first_line(text, sources.line.file) for text in (sources.cpp, sources.cuda))
    file = sources.line.file if is_located else "load_inline"
    errors = [row for row in output.splitlines() if re.search(r"\b(error|fatal)\b.*:", row)]
    told = re.sub(rf"(?m)^/.*{_GENERATED}", lambda _: file, "\n".join(errors[:10]) or output)
    return InputError(f"{sources.line}: the sources of load_inline do not compile:\n{told}")


def build(sources: Sources, device: Device, session: Session) -> Built:
    """Only PyTorch's own headers may say that a source does not compile."""
    texts = [_on_meta(sources.cpp), _on_meta(sources.cuda)]
    uses_pytorch = sources.has_implicit_headers or any(map(thin.REPLACED.search, texts))
    if uses_pytorch and all(map(thin.suits, texts)):
        with suppress(InputError):
            return _built(sources, _planned(sources, device, thin.header_for(texts)), session.limits.options)
    try:
        return _built(sources, _planned(sources, device), session.limits.options)
    except InputError as error:
        raise _in_users_terms(error, sources) from None


def _built(sources: Sources, plan: _native.ExtensionSources, options: _native.Options) -> Built:
    made, library, kernels = run_apart(lambda: _native.build_extension(plan, options), "compiling load_inline")
    name = quoted(sources.line.file if _first_line(sources.cuda, sources.line.file) else "cuda_sources")
    ptx = re.sub(rf'"[^\n]*{_GENERATED}"', lambda _: name, made.decode(errors="replace"))
    return Built(ptx, library, kernels, plan, options, sources.line)
