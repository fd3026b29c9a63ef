"""Compiles the sources of a `load_inline`, once."""

import hashlib
import math
import os
import re
import shutil
import signal
import subprocess
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from ..capture.devices import Device
from ..errors import InputError, Line, Undecided
from ..options import Session

_HERE = Path(__file__).parent
_TORCH = Path(torch.__file__).parent
_FOR_THE_ASSEMBLER = re.compile(
    r"(-gencode|--generate-code|-arch|--gpu-architecture|-code|-Xptxas|--ptxas-options|-std|--std)(=.*)?"
)


@dataclass(frozen=True)
class Sources:
    cpp: str
    cuda: str
    functions: tuple[str, ...]
    flags: tuple[str, ...]
    line: Line


@dataclass(frozen=True)
class Built:
    name: str
    library: Path
    ptx: str


def _nvcc(line: Line) -> str:
    homes = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    names = [os.environ.get("KERNEQ_NVCC") or "nvcc", *(f"{home}/bin/nvcc" for home in homes if home)]
    for found in filter(None, map(shutil.which, names)):
        return found
    raise InputError(f"{line}: load_inline needs nvcc, which is not on PATH; install the CUDA Toolkit")


def _located(text: str, line: Line) -> str:
    """Where the text stands in the Python file, messages and reports name the lines of that."""
    try:
        python = Path(line.file).read_text(encoding="utf-8")
    except (OSError, UnicodeError):
        return text
    start = python.find(text.partition("\\")[0][:200]) if text else -1
    file = line.file.replace("\\", "\\\\").replace('"', '\\"')
    return text if start < 0 else f'#line {python.count(chr(10), 0, start) + 1} "{file}"\n{text}'


def _on_meta(text: str) -> str:
    text = re.sub(
        r"#\s*include\s*<(ATen/cuda/(CUDAContext|Exceptions)|c10/cuda/CUDA(Guard|Stream|Exception))\.h>", "", text
    )
    text = re.sub(r"(\.type\(\))?\.is_cuda\(\)", ".is_meta()", text)
    return re.sub(r"\bDeviceType::CUDA\b", "DeviceType::Meta", re.sub(r"\bkCUDA\b", "kMeta", text))


def _without_assembler_flags(flags: Sequence[str]) -> list[str]:
    kept, rest = [], iter(flags)
    for flag in rest:
        if (found := _FOR_THE_ASSEMBLER.fullmatch(flag)) is None:
            kept.append(flag)
        elif found[2] is None:
            next(rest, None)
    return kept


def _files(sources: Sources) -> dict[str, str]:
    bindings = "".join(f'm.def("{name}", torch::wrap_pybind_function({name}));\n' for name in sources.functions)
    module = f"\nPYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{\n{bindings}}}\n" * bool(bindings)
    prelude = '#include "prelude.h"\n'
    return {
        "kernels.cu": prelude + _on_meta(_located(sources.cuda, sources.line)) + "\n",
        "main.cpp": f"#include <torch/extension.h>\n{prelude}{_on_meta(_located(sources.cpp, sources.line))}{module}",
        **{name: (_HERE / name).read_text(encoding="utf-8") for name in ("prelude.h", "runtime.cc")},
    }


def _run(commands: Sequence[Sequence[str]], folder: str, session: Session, line: Line) -> str:
    """Side by side; gives their output."""
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        children = [subprocess.Popen(c, cwd=folder, stdout=log, stderr=log, start_new_session=True) for c in commands]
        try:
            codes = [child.wait(None if math.isinf(left := session.seconds_left()) else left) for child in children]
        except subprocess.TimeoutExpired:
            raise Undecided(f"{line}: the time limit was reached while compiling") from None
        finally:
            for child in children:
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)
                    child.wait()
        log.seek(0)
        output = log.read()
    if any(codes):
        errors = [row for row in output.splitlines() if "error" in row or "fatal" in row]
        raise InputError(f"{line}: the sources of load_inline do not compile:\n" + "\n".join(errors[:10] or [output]))
    return output


def build(sources: Sources, device: Device, session: Session) -> Built:
    nvcc, files = _nvcc(sources.line), _files(sources)
    flags = [f"-arch=compute_{device.capability}", *_without_assembler_flags(sources.flags)]
    tools = [torch.__version__, sysconfig.get_config_var("SOABI"), os.path.realpath(nvcc), os.stat(nvcc).st_mtime]
    # Headers of the user's own may change unseen, so a build that may have some is not used again.
    has_headers = any(flag.startswith("-I") for flag in flags) or re.search(r'include\s*"/', sources.cuda + sources.cpp)
    key = repr([files, flags, tools, os.urandom(8) if has_headers else ""])
    name = "kerneq_" + hashlib.sha256(key.encode()).hexdigest()[:24]
    kept = session.cache() / "inline" / name
    if not (kept / "module.so").exists():
        session.show("compiling load_inline's sources")
        kept.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=kept.parent) as folder:
            for file, text in files.items():
                Path(folder, file).write_text(text, encoding="utf-8")
            _compile(nvcc, name, flags, folder, session, sources.line)
            kept.mkdir(exist_ok=True)
            for file in ("kernels.ptx", "module.so"):
                Path(folder, file).replace(kept / file)
    return Built(name, kept / "module.so", (kept / "kernels.ptx").read_text(encoding="utf-8", errors="replace"))


def _compile(nvcc: str, name: str, flags: Sequence[str], folder: str, session: Session, line: Line) -> None:
    includes = [_TORCH / "include", _TORCH / "include/torch/csrc/api/include", sysconfig.get_path("include")]
    common = [nvcc, "-std=c++20", "-w", f"-DTORCH_EXTENSION_NAME={name}", *(f"-I{each}" for each in includes), "-c"]
    common += ["-Xcompiler", "-fPIC"]
    # As PyTorch builds its extensions.
    halves = ("HALF_OPERATORS", "HALF_CONVERSIONS", "HALF2_OPERATORS", "BFLOAT16_CONVERSIONS")
    device = [*flags, *(f"-D__CUDA_NO_{each}__" for each in halves), "--expt-relaxed-constexpr", "-lineinfo", "--keep"]
    _run([[*common, *device, "kernels.cu"], [*common, "main.cpp", "runtime.cc"]], folder, session, line)
    libraries = [f"-L{_TORCH / 'lib'}", "-lc10", "-ltorch_cpu", "-ltorch", "-ltorch_python"]
    link = ["g++", "-shared", "-Wl,-Bsymbolic", "-o", "module.so", "kernels.o", "main.o", "runtime.o", *libraries]
    _run([link], folder, session, line)
    # With no GPU these would fail in silence, or do nothing.
    missing = _run([["nm", "-DuC", "module.so"]], folder, session, line)
    if found := re.search(r" U (cu(?:da|blas|dnn|fft|rand|solver|sparse|[A-Z])\w*|__cuda\w+|\w+::cuda::\w+)", missing):
        raise Undecided(f"{line}: the sources of load_inline call {found[1]}, which is not modelled")
