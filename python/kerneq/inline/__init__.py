"""A stand-in for `torch.utils.cpp_extension.load_inline`, whose kernels are recorded and not run.

The sources are compiled against PyTorch's real headers, with "CUDA" in host code meaning the `meta` device, and linked
to the stand-in for CUDA's runtime in host/capture, which hands each request to Python.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..capture.devices import Device
from ..errors import user_line
from ..options import Session
from .building import Sources, build
from .extension import Extension

_Texts = str | Sequence[str] | None


def _listed(texts: _Texts | Mapping[str, str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def _words(flags: _Texts) -> list[str]:
    """An entry may hold several flags, but a folder's name may have spaces too."""
    words: list[str] = []
    for flag in _listed(flags):
        words += [flag] if Path(flag.removeprefix("-I")).is_dir() else flag.split()
    return words


def load_inline(
    session: Session,
    device: Device,
    name: str,
    cpp_sources: _Texts,
    cuda_sources: _Texts = None,
    functions: _Texts | Mapping[str, str] = None,
    extra_cflags: _Texts = None,
    extra_cuda_cflags: _Texts = None,
    *,
    extra_include_paths: _Texts = None,
    no_implicit_headers: bool = False,
    **_: Any,
) -> Extension:
    sources = Sources(
        cpp="\n".join(_listed(cpp_sources)),
        cuda="\n".join(_listed(cuda_sources)),
        functions=_listed(functions),
        cpp_flags=_words(extra_cflags),
        cuda_flags=_words(extra_cuda_cflags),
        includes=[Path(folder).absolute() for folder in _listed(extra_include_paths)],
        has_implicit_headers=not no_implicit_headers,
        line=user_line(),
    )
    return Extension(build(sources, device, session), device)
